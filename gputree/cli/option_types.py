"""Parsers for the values of options."""

import argparse
import math
from collections.abc import Callable
from contextlib import suppress


def at_least(minimum: int) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if not text.isdecimal() or int(text) < minimum:
            raise argparse.ArgumentTypeError(f"{text!r} is not a whole number of {minimum} or more")
        return int(text)

    return parse


def probability_up_to(maximum: float) -> Callable[[str], float]:
    def parse(text: str) -> float:
        with suppress(ValueError):
            if 0 < float(text) <= maximum:
                return float(text)
        raise argparse.ArgumentTypeError(f"{text!r} is not a number above 0 and up to {maximum}")

    return parse


def pruning(text: str) -> str | float:
    """The estimator's `ccp_alpha`."""
    if text in ("1se", "cv"):
        return text
    with suppress(ValueError):
        if 0 <= (alpha := 0.0 if text == "none" else float(text)) < math.inf:
            return alpha
    raise argparse.ArgumentTypeError(f"{text!r} is not 1se, cv, none or a number of 0 or more")
