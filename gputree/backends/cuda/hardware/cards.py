"""The NVIDIA cards of this machine, found without CuPy and without starting CUDA."""

import os
import re
import subprocess
from functools import cache
from pathlib import Path
from typing import NamedTuple

PCI_DEVICES = Path("/sys/bus/pci/devices")
NVIDIA, DISPLAY_CLASS = "0x10de", "0x03"


class Card(NamedTuple):
    name: str
    capability: int  # 75 for compute capability 7.5
    driver: int  # the driver's branch, such as 580


def listed() -> list[Card]:
    """The cards that a working driver reports."""
    rows = re.findall(r"^(.+), (\d+)\.(\d), (\d+)\.", _nvidia_smi(), re.MULTILINE)
    return [Card(name, int(major + minor), int(driver)) for name, major, minor, driver in rows]


def driver_fault() -> str | None:
    """Why a card that is plugged in is not listed, and what to do; None if nothing is wrong."""
    if "version mismatch" in _nvidia_smi():
        return "The NVIDIA driver was updated while its old version was loaded. Reboot."
    if "not a valid field" in _nvidia_smi():  # compute_cap, which every driver for CUDA 12 knows
        return "The NVIDIA driver is too old for CUDA 12. Update it."
    # An unlisted card that does have its driver was hidden on purpose, as from a container.
    if any(_is_card(each) and _driver_of(each) != "nvidia" for each in PCI_DEVICES.glob("*")):
        return "An NVIDIA card is plugged in, but NVIDIA's driver is not running. Install it."
    return None


def are_present() -> bool:
    """Whether there is a card that this process was meant to use."""
    are_hidden = os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")
    return not are_hidden and bool(listed() or driver_fault())


@cache
def _nvidia_smi() -> str:
    query = ["nvidia-smi", "--query-gpu=name,compute_cap,driver_version", "--format=csv,noheader"]
    try:
        found = subprocess.run(query, capture_output=True, text=True, errors="replace", timeout=20)
    except (OSError, subprocess.TimeoutExpired):
        return ""
    return found.stdout + found.stderr


def _is_card(device: Path) -> bool:
    try:
        vendor, kind = ((device / name).read_text() for name in ("vendor", "class"))
    except OSError:  # sandboxes list devices that they do not let be read
        return False
    return vendor.startswith(NVIDIA) and kind.startswith(DISPLAY_CLASS)


def _driver_of(device: Path) -> str:
    return (device / "driver").resolve().name
