"""What the embedded recommender can read of each item, in arrays."""

import re
import threading
import weakref
from collections.abc import Collection, Iterable, Sequence
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from evorec.arrays import Numbers, Values
from evorec.data import Item, Show, Split, name
from evorec.keyed import Keys, keys_of
from evorec.models import Encoder, Vectors
from evorec.text import stems

# Vectors are this long and hold whole numbers. Their products are then exact in 32 bits, in any order and any batch.
LENGTH = 2048.0
_YEAR = re.compile(r"\((1[89]\d\d|20\d\d)\)")


class ItemTable:
    """Each column is made when a prompt first needs it. Row -1 is blank, for the padding of a batch."""

    def __init__(self, items: Sequence[Item], encoder: Encoder, show: Show) -> None:
        self.show = show
        self.vectors: Vectors = np.zeros((0, 0), np.float32)
        self.squares = np.zeros(len(items) + 1)  # of the vectors' lengths
        self._items, self._encoder = items, encoder
        self._is_embedded = np.append(np.zeros(len(items), bool), True)
        self._growing = threading.Lock()

    async def embed(self, rows: Numbers) -> None:
        """Only the items that are met, since a large catalogue takes minutes."""
        if not len(fresh := np.unique(rows[~self._is_embedded[rows]])):
            return
        names = [name(self._items[row], self.show) for row in fresh.tolist()]
        await self._encoder.ready(names)
        vectors = np.rint(self._encoder.encode(names) * LENGTH)
        with self._growing:
            if not self.vectors.size:
                self.vectors = np.zeros((len(self._items) + 1, vectors.shape[1]), np.float32)
            self.vectors[fresh], self.squares[fresh], self._is_embedded[fresh] = vectors, (vectors**2).sum(1), True

    @cached_property
    def id_keys(self) -> Keys:
        return keys_of([*(item.id for item in self._items), ""])

    @cached_property
    def title_keys(self) -> Keys:
        return keys_of([*(item.title for item in self._items), ""])

    @cached_property
    def years(self) -> Values:
        """0 where the title gives none."""
        return np.array([*(float(found[1]) if (found := _YEAR.search(item.title)) else 0 for item in self._items), 0.0])

    @cached_property
    def categories(self) -> tuple[list[str], csr_array]:
        """Those that are shown."""
        return _membership(item.categories if self.show == "cards" else () for item in self._items)

    @cached_property
    def title_words(self) -> csr_array:
        return _membership(sorted(stems(item.title)) for item in self._items)[1]


def _membership(sets: Iterable[Collection[str]]) -> tuple[list[str], csr_array]:
    """The distinct members, and a row for each set with a 1 under each of its own."""
    columns: dict[str, int] = {}
    rows = [*([columns.setdefault(each, len(columns)) for each in dict.fromkeys(its)] for its in sets), []]
    found, starts = np.array([column for row in rows for column in row], np.int32), np.cumsum([0, *map(len, rows)])
    return list(columns), csr_array((np.ones(len(found)), found, starts), (len(rows), max(1, len(columns))))


_tables: weakref.WeakKeyDictionary[Split, dict[tuple[Encoder, Show], ItemTable]] = weakref.WeakKeyDictionary()


def catalogue_table(split: Split, encoder: Encoder, show: Show) -> ItemTable:
    """One for all prompts and all rounds. An item's row is its number."""
    tables = _tables.setdefault(split.logged, {})
    if (encoder, show) not in tables:
        tables[encoder, show] = ItemTable(split.logged.items(range(split.item_count)), encoder, show)
    return tables[encoder, show]
