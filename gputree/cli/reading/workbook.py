"""Writes a sheet of an xlsx workbook as CSV, so that one reader finds headers and types."""

import csv
from pathlib import Path

from python_calamine import CalamineError, CalamineWorkbook

from gputree.cli.errors import CommandError
from gputree.cli.wording import list_names


def export_sheet(
    path: Path, source: str, sheet: str | None, decimal_comma: bool, destination: Path
) -> list[str]:
    """Export the named sheet or the first, and return the names of all the sheets."""
    try:
        with path.open("rb") as file:
            workbook = CalamineWorkbook.from_filelike(file)
        sheets = workbook.sheet_names
        if sheet is not None and sheet not in sheets:
            raise CommandError(f"{source} has no sheet {sheet!r}; it has {list_names(sheets)}")
        rows = workbook.get_sheet_by_name(sheet or sheets[0], load_merged_cells=False).to_python()
    except CalamineError as error:
        raise CommandError(f"cannot read {source} as an xlsx workbook: {error}") from None
    with destination.open("w", encoding="utf-8", newline="") as text:
        writer = csv.writer(text, delimiter="\t", quoting=csv.QUOTE_ALL)
        writer.writerows([_as_text(cell, decimal_comma) for cell in row] for row in rows)
    return sheets


def _as_text(cell: object, decimal_comma: bool) -> str:
    if isinstance(cell, float):
        # A workbook stores whole numbers as floats too.
        return repr(cell).removesuffix(".0").replace(".", "," if decimal_comma else ".")
    return str(cell)
