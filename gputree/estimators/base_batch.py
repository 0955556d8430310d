"""What the estimators that learn batch by batch share."""

from abc import abstractmethod
from collections.abc import Callable

from gputree.estimators.single_tree import DenseTree
from gputree.schema import TableLike
from gputree.schema.extending import accepting_anything
from gputree.schema.values import ColumnError
from gputree.training import inputs
from gputree.type_names import HeldTable


class BatchTree(DenseTree):
    """A batch can be predicted before it is learned, even if it first fills a blank column."""

    @abstractmethod
    def _blank_test(self) -> Callable[[int], bool] | None:
        """Return a test of whether a column has had no value yet; None without learning state."""

    def _encode(self, X: TableLike) -> HeldTable:
        try:
            return super()._encode(X)
        except ColumnError:
            if (is_blank := self._blank_test()) is None:
                raise
        schema = accepting_anything(self.schema_, is_blank)
        return inputs.encode_table(X, schema, type(self).__name__, is_read=self._reads)
