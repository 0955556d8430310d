"""Find a mismatch among the card, driver, CuPy and compiler, and say what to install.

This only explains a failure. Whether the GPU works is settled by running a kernel.
"""

from importlib import metadata

from gputree.backends.cuda.hardware import cards
from gputree.backends.cuda.hardware.cards import Card

Version = tuple[int, int]

MIN_CAPABILITY = 70
MIN_CAPABILITY_FOR_13 = 75
MIN_DRIVER = {12: 525, 13: 580}  # by CUDA's major version
# The first NVRTC for each compute capability that 12.0 does not know.
FIRST_NVRTC = {100: (12, 8), 103: (12, 9), 110: (13, 0), 120: (12, 8), 121: (12, 9)}

CUPY_PACKAGES = {"cupy-cuda12x": 12, "cupy-cuda13x": 13}
# CuPy takes the compiler and its headers from these even where CUDA 12's are installed too.
CUDA_13_PACKAGES = ("nvidia-cuda-nvrtc", "nvidia-cuda-runtime")


def explain(
    symptom: str,
    remedy: str | None = None,
    nvrtc: Version | None = None,
    capability: int | None = None,
) -> str:
    """Describe the mismatch that causes a symptom, if one is found.

    Otherwise, give the symptom with `remedy`, or by default with the command that installs CuPy.
    `nvrtc` and `capability` are those of the compiler and card that CuPy chose, if any.
    """
    card = max(
        cards.listed(),
        key=lambda each: (each.capability == capability, each.capability),
        default=None,
    )
    if card is None:
        unknown = f'{_install(13)} (or ".[cuda12]", for a driver before 580 or a V100).'
        return cards.driver_fault() or f"{symptom}. {remedy or unknown}"
    if card.capability < MIN_CAPABILITY:
        return f"{card.name} has compute capability {card.capability / 10}; 7.0 or later is needed."
    if card.driver < MIN_DRIVER[12]:
        return f"Driver {card.driver} is too old for CUDA 12. Update it to 525 or later."
    return _mismatch(card, nvrtc) or f"{symptom}. {remedy or _install(_cuda_for(card)) + '.'}"


def explain_error(
    failure: str, error: Exception, nvrtc: Version | None = None, capability: int | None = None
) -> str:
    # CuPy insists on a folder for compiled kernels, by default under the home folder.
    is_unwritable = isinstance(error, OSError) and error.filename
    remedy = "Set CUPY_CACHE_DIR to a folder that you can write to." if is_unwritable else None
    return explain(f"{failure} ({' '.join(str(error).split())[:200]})", remedy, nvrtc, capability)


def _mismatch(card: Card, nvrtc: Version | None) -> str | None:
    cupy = _installed(*CUPY_PACKAGES)
    if len(cupy) > 1:
        return f"{' and '.join(cupy)} overwrite each other. {_reinstall(card, cupy)}."
    if limit := _limit_to_12(card):
        if "cupy-cuda13x" in cupy:
            return f"CuPy is built for CUDA 13, but {limit}. {_reinstall(card, cupy)}."
        if nvrtc and nvrtc >= (13, 0):
            return f"CuPy loaded the compiler NVRTC 13, but {limit}. {_reinstall(card, [])}."
    if nvrtc and nvrtc < (first := FIRST_NVRTC.get(card.capability, nvrtc)):
        needed = f"{first[0]}.{first[1]}"
        package = "nvidia-cuda-nvrtc-cu12" if first[0] == 12 else "nvidia-cuda-nvrtc"
        return (
            f"CuPy loaded the compiler NVRTC {nvrtc[0]}.{nvrtc[1]}, but {card.name} needs "
            f'{needed} or later. Run pip install "{package}>={needed}".'
        )
    return None


def _limit_to_12(card: Card) -> str | None:
    if card.capability < MIN_CAPABILITY_FOR_13:
        return f"CUDA 13 does not support {card.name}, whatever nvidia-smi reports"
    if card.driver < MIN_DRIVER[13]:
        return f"driver {card.driver} runs only CUDA 12"
    return None


def _cuda_for(card: Card) -> int:
    """The CUDA version to advise. If both suit, keep the installed one: two CuPys clash."""
    installed = (CUPY_PACKAGES[name] for name in _installed(*CUPY_PACKAGES))
    return 12 if _limit_to_12(card) else max(installed, default=13)


def _reinstall(card: Card, unwanted: list[str]) -> str:
    cuda = _cuda_for(card)
    return _install(cuda, *unwanted, *(_installed(*CUDA_13_PACKAGES) if cuda == 12 else ()))


def _install(cuda: int, *unwanted: str) -> str:
    first = f"pip uninstall -y {' '.join(unwanted)} && " if unwanted else ""
    return f'From the gputree source folder, run {first}pip install ".[cuda{cuda}]"'


def _installed(*packages: str) -> list[str]:
    return [name for name in packages if any(metadata.distributions(name=name))]
