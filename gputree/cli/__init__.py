"""The `gputree` command. A command's module is imported only when it runs, so --help is quick."""
