"""The Hoeffding tree, which learns from a stream in bounded memory. See docs/streams.md."""
