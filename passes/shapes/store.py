"""The shapes of mutable state, which hold for a whole graph whatever the order of its writes."""

from collections.abc import Hashable

from graphdef.ir.shape import Dims
from graphdef.passes.shapes.contents import NOTHING_WRITTEN, Written

_ANYTHING = Written()


class Store:
    """For each variable and TensorArray, a shape that covers all that is written to it.

    A write that widens what has been read already sets `is_stale`, and the graph must then be analysed again.
    """

    def __init__(self, *, is_closed: bool) -> None:
        """`is_closed` says that every write will be seen. If not, nothing is known of any state."""
        self.is_stale = False
        self.is_frozen = False
        self._written: dict[Hashable, Written] = {}
        self._read: set[Hashable] = set()
        self._anywhere = NOTHING_WRITTEN if is_closed else _ANYTHING

    def read(self, key: Hashable) -> Written:
        if self.is_frozen and key not in self._written:
            return _ANYTHING
        self._read.add(key)
        return self._written.get(key, NOTHING_WRITTEN).join(self._anywhere)

    def write(self, key: Hashable, dims: Dims | None) -> None:
        before = self._written.get(key, NOTHING_WRITTEN)
        after = before.join(Written(dims))
        if after != before and not self.is_frozen:
            self._written[key] = after
            self.is_stale |= key in self._read

    def write_anywhere(self, dims: Dims | None = None) -> None:
        """A write through a handle that could be any."""
        after = self._anywhere.join(Written(dims))
        if after != self._anywhere and not self.is_frozen:
            self._anywhere = after
            self.is_stale |= bool(self._read)

    def start_again(self) -> None:
        self.is_stale = False
        self._read.clear()
