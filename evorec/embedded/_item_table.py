"""What the embedded recommender knows of each item, in arrays, so that a query is a list of row numbers."""

import itertools
import threading
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from evorec.data import Item, Show, name
from evorec.models import Encoder, Vectors

_MOST_ROWS = 100_000  # after which a new table is begun; a server's items are new objects on every call


class ItemTable:
    """Rows are found by an item's identity, which costs a tenth of hashing its fields."""

    def __init__(self, encoder: Encoder, show: Show) -> None:
        self.vectors: Vectors = np.zeros((0, 0), np.float32)
        self.show = show
        self._encoder = encoder
        self._rows: dict[int, int] = {}
        self._items: list[Item] = []  # kept alive, or another could take over an identity
        self._growing = threading.Lock()

    def __len__(self) -> int:
        return len(self._items)

    async def rows(self, items: Sequence[Item]) -> NDArray[np.intp]:
        try:
            return np.fromiter(map(self._rows.__getitem__, map(id, items)), np.intp, len(items))
        except KeyError:
            await self._encoder.ready([name(item, self.show) for item in items if id(item) not in self._rows])
            with self._growing:
                self._add(list({id(item): item for item in items if id(item) not in self._rows}.values()))
            return await self.rows(items)

    def _add(self, items: Sequence[Item]) -> None:
        if not items:
            return
        self.vectors = with_rows(
            self.vectors, len(self), self._encoder.encode([name(item, self.show) for item in items])
        )
        self._rows.update(zip(map(id, items), itertools.count(len(self))))
        self._items += items


def with_rows(table: Vectors, used: int, rows: Vectors) -> Vectors:
    """The table with these rows after its first `used`. It doubles when full, so growing stays cheap."""
    if used + len(rows) > len(table):
        table = np.resize(table if used else rows, (2 * (used + len(rows)), rows.shape[1]))
    table[used : used + len(rows)] = rows
    return table


_tables: dict[tuple[Encoder, Show], ItemTable] = {}


def item_table(encoder: Encoder, show: Show) -> ItemTable:
    """One for all the prompts of a process."""
    table = _tables.get((encoder, show))
    if table is None or len(table) > _MOST_ROWS:
        table = _tables[encoder, show] = ItemTable(encoder, show)
    return table
