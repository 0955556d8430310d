"""The progress bar of `verbose`."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from gputree.backends.protocol import Level


@contextmanager
def progress_bar(show: bool, n_rows: int, max_depth: int) -> Iterator[Callable[[Level], None]]:
    """Growth ends when the depth or the rows run out; the bar follows whichever is nearer."""
    if not show:
        yield lambda level: None
        return

    from tqdm.auto import tqdm

    layout = "Growing {percentage:3.0f}%|{bar}| {elapsed}{postfix}"
    with tqdm(total=1.0, bar_format=layout) as bar:

        def on_level(level: Level) -> None:
            bar.set_postfix_str(f"depth {level.depth}", refresh=False)
            bar.n = max(level.depth / max_depth, 1 - level.open_rows / n_rows)
            bar.update(0)

        yield on_level
        bar.n = 1.0
