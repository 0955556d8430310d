"""The error that commands raise for problems the user can fix."""


class CommandError(Exception):
    """Shown as one line on standard error, with no traceback."""
