"""What the layers above work out from a fitted model, kept from one prediction to the next."""

from collections.abc import Callable
from typing import cast


class Cache:
    """Entries are filed under the function that builds them, so no two callers can collide."""

    def __init__(self) -> None:
        self._entries: dict[tuple[object, object], tuple[object, object]] = {}

    def get[*Arguments, Value](
        self,
        build: Callable[[*Arguments], Value],
        *arguments: *Arguments,
        key: object = None,
        version: object = None,
    ) -> Value:
        """Return `build(*arguments)`, which is called only the first time.

        Each `key` has an entry of its own. A new `version` replaces that entry. `build` must be
        the same object at every call, so not a lambda.
        """
        entry = self._entries.get((build, key))
        if entry is None or entry[0] != version:
            entry = self._entries[build, key] = version, build(*arguments)
        return cast(Value, entry[1])

    def __reduce__(self) -> tuple[type, tuple[()]]:
        """A pickled copy is empty, since entries may hold GPU memory."""
        return Cache, ()
