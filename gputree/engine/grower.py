"""The one growth loop: a level of nodes at a time, with a policy for what differs."""

from collections.abc import Callable
from typing import Protocol

from gputree.engine.protocols.core import Level, Workspace

NextLevel = Callable[[], Level | None]
OnLevel = Callable[[Level], None]


class Policy(Protocol):
    """What an algorithm adds to the loop."""

    draws: list[range]  # a node searches the next range of features only if it has no split yet

    def open_level(self, level: Level) -> None: ...

    def propose(self, level: Level, draw: range) -> None:
        """Search the open nodes for splits on these drawn features."""

    def close_level(self, level: Level) -> list[NextLevel]:
        """Split the nodes. Their children make one level, or several if too many to hold."""


def grow(workspace: Workspace[Level], policy: Policy, on_level: OnLevel) -> None:
    waiting: list[NextLevel] = [workspace.root]
    while waiting:
        level = waiting.pop()()  # only now do the rows move to the children
        if level is None:
            continue
        on_level(level)
        policy.open_level(level)
        searched = level
        for draw in policy.draws:
            if draw.start:
                searched = workspace.unresolved(searched)
            if not searched.open_rows:
                break
            policy.propose(searched, draw)
        waiting += reversed(policy.close_level(level))
