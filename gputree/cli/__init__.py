"""The `gputree` command: its options, and what its commands share."""
