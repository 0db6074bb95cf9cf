"""The built-in retriever: neighbours by who chose them, neighbours by their words, popular items, and reorders."""

import copy
from typing import Self

import numpy as np
from implicit.nearest_neighbours import all_pairs_knn
from scipy import sparse

from evorec.arrays import Numbers
from evorec.data import Pairs, Split, compacted, padded, spans, without_twins
from evorec.keyed import keyed_hashes, stable_hash
from evorec.recommenders._collaborative import TrainingSample
from evorec.text import words

# These were set on the training rows of MovieLens, LastFM, Coat, Jester and the synthetic shop.
_HALF_AGE = 5  # a choice with so many after it weighs half as much as the latest
_CONTENT_HISTORY = 10
_NEIGHBOURS, _CONTENT_NEIGHBOURS, _POPULAR = 100, 20, 300
_CONTENT_WEIGHT, _POPULAR_WEIGHT = 0.1, 0.02
_STRETCHES = (20, 50)
_DAMPING = 0.25
_TAIL_SHARE = 0.15
_LEAST_REORDERS = 0.05
# A common term is cut into blocks of items, with a weight. The small ones settle ties differently for each item.
_BLOCKS = ((256, 1.0), (16, 0.05))
_MOST_INTERACTIONS = 20_000_000
_USERS_AT_ONCE = 256  # at most 512, since `_best` sorts with a user's row in nine bits


class MixedRetriever:
    """Each source spreads a weight of 1 over items, from the user's latest choices, and the best of their sum win.

    The last places go to the long tail's best matches by title and categories, so that an item which nobody has
    chosen can appear.
    """

    def __init__(self, split: Split) -> None:
        self._by_content = _content_neighbours(split)
        self._fit(split)

    def refitted(self, split: Split) -> Self:
        later = copy.copy(self)
        later._fit(split)
        return later

    def _fit(self, split: Split) -> None:
        sample = TrainingSample.draw(split, _MOST_INTERACTIONS)
        self._by_choice = _choice_neighbours(sample, split.item_count)
        self._repeat_share = 0.0
        if split.has_repeats:
            self._repeat_share = max(_LEAST_REORDERS, 1 - sample.matrix().nnz / len(sample.rows))
        self._popular = sparse.vstack([_most_popular(counts) for counts in split.timeline.checkpoints()], "csr")
        self._latest: tuple[tuple[Split, bytes] | None, Numbers] = None, np.zeros(0, int)

    def top_items(self, split: Split, users: Numbers, count: int) -> Numbers:
        """A batch's candidates are cut from the scores that its pools were, if those were asked for just before."""
        asked, leaders = self._latest
        if asked != (batch := (split, users.tobytes())) or leaders.shape[2] < count:
            parts = np.array_split(users, 1 + len(users) // _USERS_AT_ONCE)
            self._latest = batch, (leaders := np.hstack([self._leaders(split, part, count) for part in parts]))
        best, tail = leaders[..., :count]
        reserved = round(_TAIL_SHARE * count)
        leading = best[:, : count - reserved]
        tail = compacted(np.where(split.head_at(users, tail) | Pairs.of(leading).within(tail), -1, tail), reserved)
        lists = compacted(without_twins(np.hstack([leading, tail, best[:, count - reserved :]])), count)

        if len(short := np.flatnonzero(lists[:, -1] < 0)):
            keys = keyed_hashes(stable_hash(split.seed, "retriever"), split.user_keys[users[short]])
            excluded = split.closed_pairs(users[short]).joined(Pairs.of(lists[short]))
            drawn = split.sampler.uniform(users[short], keys, excluded, count)
            lists[short] = compacted(np.hstack([lists[short], drawn]), count)
        return lists

    def _leaders(self, split: Split, users: Numbers, count: int) -> Numbers:
        """The best items by all the sources, and by content alone."""
        history, closed = split.histories(users), split.closed_pairs(users)
        recent = _weighted(history, split.item_count)
        alike = _weighted(history[:, -_CONTENT_HISTORY:], split.item_count) @ self._by_content
        scores = recent @ self._by_choice + _CONTENT_WEIGHT * alike + self._popular[split.timeline.checkpoint_of(users)]
        if share := self._repeat_share:
            scores = (1 - share) * scores + share * recent
        barred = sparse.csr_array((np.full(len(closed.rows), -2, np.float32), closed), shape=scores.shape)
        return np.array([_best(split, users, each + barred, count) for each in (scores, alike)])


def _weighted(history: Numbers, item_count: int) -> sparse.csr_array:
    """Users by items. A row sums to 1, and the latest choices weigh most."""
    rows, columns = np.nonzero(history >= 0)
    weights = 1 / (_HALF_AGE + history.shape[1] - 1 - columns)
    weights /= np.bincount(rows, weights)[rows]
    parts = weights.astype(np.float32), history[rows, columns], rows.searchsorted(np.arange(len(history) + 1))
    (table := sparse.csr_array(parts, (len(history), item_count))).sum_duplicates()
    return table


def _best(split: Split, users: Numbers, table: sparse.csr_array, count: int) -> Numbers:
    """Of the items on offer at each user's cut. Ties go by a draw for each user, so that new items take turns."""
    lengths = np.diff(table.indptr)
    is_filled = np.arange(max(1, lengths.max(initial=0))) < lengths[:, None]
    scores = np.zeros(is_filled.shape, np.float32)
    scores[is_filled] = table.data * (
        split.timeline.debuts[table.indices] <= split.timeline.eras[users].repeat(lengths)
    )
    kth = max(0, scores.shape[1] - count)
    least = np.partition(scores, kth, axis=1)[:, kth, None].clip(np.finfo(np.float32).smallest_subnormal)
    rows, columns = np.divmod(np.flatnonzero(scores >= least), scores.shape[1])
    found = table.indices[table.indptr[rows] + columns]
    ties = keyed_hashes(split.seed % 2**64, split.user_keys[users[rows]], split.item_keys[found]).argsort().argsort()
    # One sort is thrice as fast as three. Positive numbers are in the order of their bits.
    order = ((rows << 54) - (scores[rows, columns].view(np.int32).astype(np.int64) << 23) + ties).argsort()
    lengths = np.bincount(rows, minlength=len(users))
    return padded(found[order], np.cumsum(lengths) - lengths, lengths, count)


def _most_popular(counts: Numbers) -> sparse.csr_array:
    chosen = np.flatnonzero(counts)
    if len(chosen) > _POPULAR:
        chosen = chosen[np.argpartition(chosen / len(counts) - counts[chosen], _POPULAR)[:_POPULAR]]
    shares = (counts[chosen] / counts[chosen].sum()).astype(np.float32)
    return sparse.csr_array((_POPULAR_WEIGHT * shares, chosen, [0, len(chosen)]), (1, len(counts)))


def _choice_neighbours(sample: TrainingSample, item_count: int) -> sparse.csr_array:
    """Items that the same users chose within a short stretch of their histories. Popular ones are damped."""
    lengths = np.diff(sample.offsets)
    places = spans(np.zeros_like(lengths), lengths)[1]
    items = sample.numbers[sample.rows]
    starts = [np.flatnonzero(places % length == 0) + n * len(items) for n, length in enumerate(_STRETCHES)]
    items = np.tile(items, len(starts))
    offsets = np.concatenate([*starts, [len(items)]])
    table = sparse.csr_matrix((np.ones(len(items)), items, offsets), (len(offsets) - 1, item_count))
    table.sum_duplicates()
    table.data = (np.bincount(table.indices).clip(1) ** -_DAMPING)[table.indices]
    return _nearest(table, _NEIGHBOURS)


def _content_neighbours(split: Split) -> sparse.csr_array:
    """By the cosine of TF-IDF vectors over titles' words and categories. Blocks keep the work linear."""
    data, numbers = split.dataset, dict[object, int]()
    known = np.flatnonzero((split.training_counts > 0) | (split.timeline.listed_from < np.inf))
    described = [
        [
            numbers.setdefault(term, len(numbers))
            for term in dict.fromkeys([*words(data.titles[n]), *zip(data.categories[n])])
        ]
        for n in known.tolist()
    ]
    items = np.repeat(known, [*map(len, described)])
    terms = np.array([term for each in described for term in each], np.intp)
    uses = np.bincount(terms)[terms]
    weights = np.log((1 + len(known)) / uses)
    weights /= np.sqrt(np.bincount(items, weights**2))[items]
    tables = []
    for size, weight in _BLOCKS:
        blocks = split.item_keys[items] % 2 ** np.ceil(np.log2(uses / size)).clip(0).astype(np.uint64)
        rows = np.unique((terms << 32) + blocks.astype(np.intp), return_inverse=True)[1]
        tables.append(sparse.csr_array((weight * weights, (rows, items)), (rows.max(initial=0) + 1, split.item_count)))
    return _nearest(sparse.vstack(tables, "csr"), _CONTENT_NEIGHBOURS)


def _nearest(table: sparse.csr_array, count: int) -> sparse.csr_array:
    """For each column, the others that have the largest product with it. Each row of the result sums to 1."""
    narrow = sparse.csr_matrix((table.data, table.indices, table.indptr), table.shape)  # with 32-bit indices
    found = all_pairs_knn(narrow, count + 1, num_threads=1, show_progress=False)
    kept = (found.row != found.col) & (found.data > 0)
    rows, columns, products = found.row[kept], found.col[kept], found.data[kept]
    shares = (products / np.bincount(rows, products)[rows]).astype(np.float32)
    return sparse.csr_array((shares, (rows, columns)), found.shape)
