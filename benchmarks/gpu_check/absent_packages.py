"""A pytest plugin that skips test files which import a package that the GPU machine lacks."""

from collections.abc import Iterable
from pathlib import Path

import pytest

# Any other failed import is a fault, and stays an error.
MAY_BE_ABSENT = {"hatchling", "pandas", "polars", "python_calamine", "xlsxwriter"}


class SkippableModule(pytest.Module):
    def collect(self) -> Iterable[pytest.Item | pytest.Collector]:
        try:
            return super().collect()
        except self.CollectError as error:
            cause = error.__cause__
            if isinstance(cause, ModuleNotFoundError) and cause.name in MAY_BE_ABSENT:
                pytest.skip(f"{self.nodeid} needs {cause.name}", allow_module_level=True)
            raise


def pytest_pycollect_makemodule(module_path: Path, parent: pytest.Collector) -> pytest.Module:
    return SkippableModule.from_parent(parent, path=module_path)
