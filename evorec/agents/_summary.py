"""What a whole training log says of each user and item, as notes. Agents keep nothing else of the log."""

import functools
import itertools
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from evorec.agents import _notes as labels
from evorec.agents._notes import MOST_NOTES, Notes, groups_of
from evorec.agents._response_statistics import ResponseStatistics, statistics_of
from evorec.arrays import Numbers
from evorec.data import Item, Split, name

_MOST_CHOICES = 1_000_000  # that items' notes are counted from
_LATEST_CHOICES = 500  # of one user
_MOST_PEERS = 3000  # users among whom a user's peers are sought
# These were set on training ratings of ml-latest-small.
_PEERS = 50
_LEAST_SHARE = 0.05  # of the peers; what one or two of them chose is noise
_WINDOW = 20  # choices apart, at which two items no longer count as chosen together
_OWN_DAMPING = 0.25  # powers of popularity that a count is divided by: the noted item's, and its companion's
_COMPANION_DAMPING = 0.5
_PRIOR = 2


class Summary:
    """`histories` holds users' likes, oldest first. As many are read as the limits allow."""

    def __init__(
        self, catalogue: Sequence[Item], histories: Iterable[Numbers], statistics: ResponseStatistics | None
    ) -> None:
        self.catalogue, self.statistics, self._names = catalogue, statistics, [*map(name, catalogue)]
        self._histories, total = list[Numbers](), 0
        for history in histories:
            self._histories.append(history[-_LATEST_CHOICES:])
            if (total := total + len(self._histories[-1])) >= _MOST_CHOICES:
                break
        self._times = self._counted(self._histories)
        self.first_memories: dict[str, str] = {}  # of untrained users, for every audience of this log to share

    def user_notes(self, ids: Sequence[str], histories: Sequence[Numbers]) -> Iterator[Notes]:
        times = self._counted([history[-_LATEST_CHOICES:] for history in histories])
        chosen, (members, groups) = times.sign(), self._groups
        shares = (chosen @ members) / np.diff(chosen.indptr).clip(1)[:, None]
        for user_id, history, again, chooses, peers in zip(
            ids,
            histories,
            _strongest(times * (times > 1), self._names, labels.CHOSE_AGAIN, "times", 0),
            _strongest(shares, groups, labels.CHOOSES_FROM, "share"),
            _strongest(self._peer_shares(chosen), self._names, labels.PEERS_CHOSE, "share"),
            strict=True,
        ):
            latest = list(dict.fromkeys(history[::-1].tolist()))[: MOST_NOTES[labels.LIKES]]
            own = {labels.CHOICES: [str(len(history))], labels.LIKES: [self._names[item] for item in latest]}
            yield own | again | chooses | peers | (self.statistics.user_notes(user_id) if self.statistics else {})

    def item_notes(self, items: Numbers) -> Iterator[Notes]:
        """No notes for an item that nobody met."""
        times, choosers, returners = (
            each.sum(axis=0)[items].astype(int).tolist() for each in (self._times, self._times > 0, self._times > 1)
        )
        has_repeats = self._has_repeats
        for row, companions in enumerate(
            _strongest(self._together()[items], self._names, labels.CHOSEN_WITH, "weight")
        ):
            notes = {labels.TIMES_CHOSEN: [str(times[row])], **companions} if times[row] else {}
            if times[row] and has_repeats:
                notes[labels.CHOSEN_AGAIN] = [f"{returners[row]} of {choosers[row]}"]
            yield notes | (self.statistics.item_notes(self.catalogue[items[row]].id) if self.statistics else {})

    @cached_property
    def _has_repeats(self) -> bool:
        return bool((self._times.data > 1).any())

    @cached_property
    def _groups(self) -> tuple[csr_array, list[str]]:
        """Which items are in which categories and decades, and the names of those."""
        each = [{*itertools.chain(*groups_of(name))} for name in self._names]
        numbers = {group: number for number, group in enumerate(sorted(set[str]().union(*each)))}
        return self._counted([np.array([numbers[g] for g in its], int) for its in each], len(numbers)), list(numbers)

    @cached_property
    def _peers(self) -> tuple[csr_array, csr_array]:
        """What each possible peer chose, and by item the same at unit length."""
        chosen = self._times[:_MOST_PEERS].sign()
        return chosen, (chosen / np.sqrt(np.diff(chosen.indptr).clip(1))[:, None]).T.tocsr()

    def _peer_shares(self, chosen: csr_array) -> csr_array:
        """The share of each user's nearest peers, by cosine, who chose each item. With no peer, everyone is one."""
        theirs, by_item = self._peers
        likeness = (chosen @ by_item).toarray()
        likeness /= np.sqrt(np.diff(chosen.indptr).clip(1))[:, None]
        likeness[likeness > 1 - 1e-9] = 0  # the user themself
        likeness[likeness.max(axis=1) == 0] = 1
        nearest = min(_PEERS, likeness.shape[1])
        least = np.partition(likeness, -nearest)[:, -nearest, None].clip(1e-300)
        users, peers = np.divmod(np.flatnonzero(likeness >= least), likeness.shape[1])
        weights = likeness[users, peers] / np.bincount(users, likeness[users, peers])[users]
        shares = csr_array((weights, (users, peers)), likeness.shape) @ theirs
        shares.data[shares.data < _LEAST_SHARE] = 0
        shares.eliminate_zeros()
        return shares if self._has_repeats else shares - shares * chosen

    def _together(self) -> csr_array:
        """How much the same people choose each two items at about the same time."""
        items, users = _flat(self._histories)
        together = csr_array((len(self._names),) * 2)
        for gap in range(1, _WINDOW):
            pairs = (users[gap:] == users[:-gap]) & (items[gap:] != items[:-gap])
            nearness = np.full(np.count_nonzero(pairs), 1 - gap / _WINDOW)
            together += csr_array((nearness, (items[gap:][pairs], items[:-gap][pairs])), shape=together.shape)
        counts = self._times.sum(axis=0) + _PRIOR
        return ((together + together.T) / counts[:, None] ** _OWN_DAMPING / counts**_COMPANION_DAMPING).tocsr()

    def _counted(self, rows: Sequence[Numbers], width: int | None = None) -> csr_array:
        columns, owners = _flat(rows)
        shape = len(rows), len(self._names) if width is None else width
        return csr_array((np.ones(len(columns)), (owners, columns)), shape=shape)


@functools.lru_cache(maxsize=2)
def summary_of(split: Split) -> Summary:
    histories = (likes_of(split, user) for user in split.everyone.tolist())
    statistics = statistics_of(split.responses) if split.responses else None
    return Summary(split.items(np.arange(split.item_count)), histories, statistics)


def likes_of(split: Split, user: int | None) -> Numbers:
    return np.zeros(0, int) if user is None else split.training_items(user)[split.liked_positions(user)]


def _flat(rows: Sequence[Numbers]) -> tuple[Numbers, Numbers]:
    """All the numbers, and the row of each."""
    return np.concatenate([np.zeros(0, int), *rows]), np.repeat(np.arange(len(rows)), [*map(len, rows)])


def _strongest(table: csr_array, names: Sequence[str], label: str, figure: str, digits: int = 2) -> Iterator[Notes]:
    """Notes of each row's largest entries. They are rounded first, so that last digits cannot reorder a memory."""
    table, most = table.tocsr(), 2**31 - 1
    values = np.rint(table.data * 10**digits).astype(np.int64)
    keys = (most - values) << 32 | table.indices
    endings = {most - value: f" ({figure} {value / 10**digits:.{digits}f})" for value in np.unique(values).tolist()}
    for start, end in itertools.pairwise(table.indptr.tolist()):
        best = np.sort(keys[start:end])[: MOST_NOTES[label]].tolist()
        yield {label: [names[key & most] + endings[key >> 32] for key in best if key >> 32 < most]}
