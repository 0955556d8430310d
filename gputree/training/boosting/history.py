"""The trees and losses of a boosted fit, round by round."""

import numpy as np

from gputree.algorithms.boosting.rounds import Round
from gputree.engine.protocols.boosting import HELD_OUT, IN_BAG, OUT_OF_BAG
from gputree.tree import Tree
from gputree.type_names import FittedAttributes


class History:
    def __init__(
        self, earlier: FittedAttributes, n_kept: int, has_bags: bool, has_held_out: bool
    ) -> None:
        """`earlier` has the losses of the `n_kept` rounds that a warm start keeps."""
        self.trees: list[Tree] = []
        names = ["train_score_"]
        names += ["oob_scores_", "oob_improvement_"] * has_bags
        names += ["validation_score_"] * has_held_out
        # As in scikit-learn, a round that drew no bag has 0 for its out-of-bag figures.
        blank = {name: np.full(n_kept, 0.0 if "oob" in name else np.nan) for name in _NAMES}
        self._series = {
            name: earlier.get(name, blank[name])[:n_kept].tolist()
            for name in _NAMES
            if name in names or (n_kept and name in earlier)
        }
        self._has_bags = has_bags
        # The out-of-bag loss that the next round improves on, if the last one drew a bag.
        self._last_oob_loss = (self._series.get("oob_scores_") or [0.0])[-1] or None

    def add(self, latest: Round) -> None:
        self.trees += latest.trees
        losses = latest.losses.tolist()
        found = dict(zip(_NAMES, (losses[IN_BAG], losses[HELD_OUT], 0.0, 0.0), strict=True))
        if self._has_bags:
            found["oob_scores_"] = losses[OUT_OF_BAG]
            if (before := self._last_oob_loss) is None:
                assert latest.earlier_losses is not None
                before = latest.earlier_losses[OUT_OF_BAG]
            found["oob_improvement_"] = before - found["oob_scores_"]
            self._last_oob_loss = found["oob_scores_"]
        for name, values in self._series.items():
            values.append(found[name])

    def latest(self) -> dict[str, float]:
        """The last round's losses, by the words that a progress bar shows."""
        return {_WORDS[name]: values[-1] for name, values in self._series.items() if name in _WORDS}

    def attributes(self) -> FittedAttributes:
        found: FittedAttributes = {name: np.array(values) for name, values in self._series.items()}
        if "oob_scores_" in found:
            found["oob_score_"] = found["oob_scores_"][-1]
        return found


_NAMES = ("train_score_", "validation_score_", "oob_scores_", "oob_improvement_")
_WORDS = {"train_score_": "loss", "validation_score_": "held out"}
