"""What the rest of the package may ask about this machine's GPUs and the kernels for them."""

from collections.abc import Sequence

from gputree.backends.cuda.encode import variant_of
from gputree.backends.cuda.hardware import cards
from gputree.backends.cuda.source import Variant, kernels_digest

__all__ = [
    "Variant",
    "describe_devices",
    "describe_software",
    "installed_cards",
    "kernels_digest",
    "variant_of",
]


def describe_devices() -> list[str]:
    """A line for each GPU. This and `describe_software` import CuPy, so they need a usable one."""
    from gputree.backends.cuda.hardware import diagnosis

    return diagnosis.describe_devices()


def describe_software() -> str:
    from gputree.backends.cuda.hardware import diagnosis

    return diagnosis.describe_software()


def installed_cards() -> Sequence[cards.Card]:
    """Those that the driver lists, whether or not they are usable."""
    return cards.listed()
