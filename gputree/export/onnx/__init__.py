"""A fitted model in ONNX. docs/shipping.md describes its inputs and outputs."""

from collections.abc import Sequence
from importlib.util import find_spec
from typing import TYPE_CHECKING

from gputree.export.fitted import FittedModel

if TYPE_CHECKING:
    from onnx import ModelProto


def export_onnx(model: FittedModel, *, feature_names: Sequence[str] | None = None) -> "ModelProto":
    """Return a model that computes in float64, and agrees with `predict` on every row.

    A table of numbers is one input, `X`. Any other has an input for each column, called by its
    name or by `feature_names`.
    """
    if find_spec("onnx") is None:
        raise ImportError('export_onnx needs the extra "onnx": pip install "gputree[onnx]"')
    from gputree.export.onnx.model import build_model

    return build_model(model, feature_names)
