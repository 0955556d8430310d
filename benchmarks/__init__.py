"""Times gputree beside its peers: `python -m benchmarks`, `python -m benchmarks.gpu_check`."""


class UnavailableError(Exception):
    """A package or device is missing. The work is skipped, with this message as the reason."""
