"""The outcomes of an earlier check, for a run of only some steps to add to."""

import json
from pathlib import Path
from typing import Any


def earlier_outcomes(path: Path, environment: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """Return none if there is no such file, or it is another device's."""
    if not path.exists():
        return {}
    record = json.loads(path.read_text())
    before = record["environment"]
    if before["device"] != environment["device"]:
        return {}
    # A kept step must not pass for one measured on today's date and versions.
    label = {} if before == environment else {"environment": before}
    return {name: label | outcome for name, outcome in record["steps"].items()}
