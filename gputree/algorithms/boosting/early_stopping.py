"""scikit-learn's rule for when more rounds no longer help."""


class EarlyStopping:
    def __init__(self, patience: int, tolerance: float) -> None:
        self._patience, self._tolerance = patience, tolerance
        self._losses: list[float] = []

    def should_stop(self, loss: float) -> bool:
        """Whether this held-out loss beats none of the last `patience` by the tolerance."""
        recent = self._losses[-self._patience :]
        self._losses.append(loss)
        return len(recent) == self._patience and not loss + self._tolerance < max(recent)
