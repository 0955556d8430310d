"""The kernels' files are found, and assemble into texts that need no include path."""

from collections import Counter
from pathlib import PurePosixPath

import numpy as np

from gputree.backends.cuda.source import KERNEL_DIR, Variant, kernel_files, signatures


def test_every_file_is_in_a_small_folder():
    sizes = Counter(PurePosixPath(file).parent.name for file in kernel_files("*.cu*"))
    assert "" not in sizes
    assert max(sizes.values()) <= 20, sizes


def test_every_kernel_gets_a_text_that_holds_its_headers():
    """CuPy is given one text and no include path."""
    variant = Variant(np.dtype(np.float32))
    assert {each.file for each in signatures().values()} == set(kernel_files())
    for name, each in signatures().items():
        source = variant.source(each.file)
        assert f" {name}(" in source
        assert "#include" not in source
        assert "#pragma once" not in source


def test_every_header_is_used():
    texts = "".join((KERNEL_DIR / file).read_text("utf-8") for file in kernel_files("*.cu*"))
    assert [file for file in kernel_files("*.cuh") if f'#include "{file}"' not in texts] == []
