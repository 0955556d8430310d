"""How much room a forest takes."""

import pickle
import tracemalloc
from collections.abc import Callable
from pathlib import Path
from typing import Any


def file_bytes(model: Any, folder: Path) -> int:
    """Of gputree's own file, or else of a pickle."""
    path = folder / "model"
    if hasattr(model, "save"):
        model.save(path)
    else:
        with path.open("wb") as file:
            pickle.dump(model, file, pickle.HIGHEST_PROTOCOL)
    return path.stat().st_size


def retained_bytes(call: Callable[[], Any]) -> int:
    """Host memory that stays taken after the call, such as tables that prediction keeps."""
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()
