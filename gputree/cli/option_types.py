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


def not_negative(text: str) -> float:
    with suppress(ValueError):
        if 0 <= float(text) < math.inf:
            return float(text)
    raise argparse.ArgumentTypeError(f"{text!r} is not a number of 0 or more")


def pruning(text: str) -> str | float:
    """The estimator's `ccp_alpha`."""
    if text in ("1se", "cv"):
        return text
    with suppress(argparse.ArgumentTypeError):
        return 0.0 if text == "none" else not_negative(text)
    raise argparse.ArgumentTypeError(f"{text!r} is not 1se, cv, none or a number of 0 or more")


def feature_count(text: str) -> str | float:
    """The estimator's `max_features`."""
    if text in ("sqrt", "log2"):
        return text
    if text.isdecimal() and int(text):
        return int(text)
    with suppress(ValueError):
        if 0 < (share := 1.0 if text == "all" else float(text)) <= 1:
            return share
    raise argparse.ArgumentTypeError(
        f"{text!r} is not sqrt, log2, all, a whole number of 1 or more, or a share such as 0.3"
    )


def quantiles(text: str) -> list[float]:
    with suppress(ValueError):
        levels = list(dict.fromkeys(map(float, text.split(","))))
        if all(0 <= level <= 1 for level in levels):
            return levels
    raise argparse.ArgumentTypeError(f"{text!r} is not numbers from 0 to 1, such as 0.05,0.95")


def named_cost(text: str) -> tuple[str, float]:
    """What stands before the last `=`, which can be read only once the classes are known."""
    classes, _, cost = text.rpartition("=")
    with suppress(ValueError):
        if classes and math.isfinite(float(cost)):
            return classes, float(cost)
    raise argparse.ArgumentTypeError(
        f"{text!r} is not TRUE=COST or TRUE:PREDICTED=COST, such as bad=5 or bad:good=5"
    )
