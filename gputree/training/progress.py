"""The progress bar of `verbose`."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from gputree.engine.grower import OnLevel
from gputree.engine.protocols.core import Level

type FollowTree = Callable[[], OnLevel]  # gives one more tree its callback for progress


def no_progress() -> OnLevel:
    return lambda level: None


@contextmanager
def progress_bar(show: bool, n_trees: int, max_depth: int) -> Iterator[FollowTree]:
    """Yields a function that starts following one more tree."""
    if not show:
        yield no_progress
        return

    from tqdm.auto import tqdm

    done: dict[object, float] = {}
    with tqdm(total=1.0, bar_format="Growing {percentage:3.0f}%|{bar}| {elapsed}{postfix}") as bar:

        def follow_tree() -> OnLevel:
            tree, root_rows = object(), 0

            def on_level(level: Level) -> None:
                nonlocal root_rows
                root_rows = root_rows or level.open_rows or 1
                # Growth ends when the depth or the rows run out, whichever is nearer.
                done[tree] = max(level.depth / max_depth, 1 - level.open_rows / root_rows)
                bar.set_postfix_str(f"depth {level.depth}", refresh=False)
                bar.n = sum(done.copy().values()) / max(n_trees, len(done))
                bar.update(0)

            return on_level

        yield follow_tree
        bar.n = 1.0


@contextmanager
def each_round(show: bool, n_rounds: int) -> Iterator[Callable[[dict[str, float]], None]]:
    """Yields a function to call after each round of boosting, with the losses to show."""
    if not show:
        yield lambda losses: None
        return

    from tqdm.auto import tqdm

    with tqdm(total=n_rounds, desc="Boosting", unit="round") as bar:

        def on_round(losses: dict[str, float]) -> None:
            text = ", ".join(f"{name} {loss:.4g}" for name, loss in losses.items())
            bar.set_postfix_str(text, refresh=False)
            bar.update()

        yield on_round
