"""Where the candidates of a run come from: a retriever, the data's own lists, or a sample."""

import copy
import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Protocol, cast
from weakref import WeakKeyDictionary

import numpy as np

from evorec.arrays import Numbers
from evorec.data import Cases, Item, Negatives, Split, best_first, cases_of, given_cases, padded, sampled_cases, taken
from evorec.errors import InputError
from evorec.keyed import keyed_hashes, stable_hash
from evorec.recommenders._baselines import fit_baseline
from evorec.settings import RankingSettings
from evorec.text import one_line

_CHECKED_USERS = 500
_FEWEST_LIKES = 10  # lists that hold one, among those checked
_FEWEST_TESTED = 20  # likewise, to be expected among the test users
_USUAL_TEST_USERS = 200
_MANY_SHORT_LISTS = 0.2


class Retriever(Protocol):
    """Anything with a `retrieve` method. If it also has `fit(split)`, a copy is fitted first, and after each round."""

    def retrieve(self, user: str, history: Sequence[Item], count: int, /) -> Iterable[str]:
        """The ids of up to `count` items for someone who chose `history`, best first."""


class _BatchRetriever(Protocol):
    def top_items(self, split: Split, users: Numbers, count: int) -> Numbers: ...

    def refitted(self, split: Split) -> "_BatchRetriever": ...


_FITTED: WeakKeyDictionary[Split, list[_BatchRetriever]] = WeakKeyDictionary()  # so that a run fits once


@dataclass(frozen=True, eq=False)
class CandidateSource:
    """Every recommender gets the same candidates, and a user's never depend on who else is asked for."""

    split: Split
    kind: Negatives
    width: int
    top: int
    retriever: Retriever | str | None = None
    samples_pools: bool = False
    recall: float | None = None  # the share of search and selection users whose retrieved list holds a held-out like
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    _fitted: list[_BatchRetriever] = field(default_factory=list)  # one, once it is needed

    def cases(self, users: Numbers) -> Cases:
        if self.kind == "given":
            return given_cases(self.split, users, self.width)
        if self.kind == "retrieved":
            return cases_of(self.split, users, self._retrieved(users, self.width))
        return sampled_cases(self.split, users, self.kind, self.width)

    def pools(self, users: Numbers, visits: Numbers, seed: int, size: int) -> Numbers:
        """The items that each user's next visit is filled from, in the retriever's order.

        Under a sampled test they are drawn for each visit, from the log alone, less what the user has since taken.
        """
        if not self.samples_pools:
            return self._retrieved(users, size)
        logged = self.split.logged
        keys = keyed_hashes(stable_hash(seed, "pool"), logged.user_keys[users], visits)
        drawn = logged.sampler.many(users, keys, logged.closed_pairs(users), size)
        drawn[self.split.closed_pairs(users).within(drawn)] = -1
        return taken(drawn, best_first(drawn, keyed_hashes(0, keys[:, None], logged.item_keys[drawn])))

    def refitted(self, split: Split) -> "CandidateSource":
        """For the same users and items, after simulated clicks."""
        if split is self.split:
            return self
        return replace(self, split=split, _fitted=[each.refitted(split) for each in self._fitted])

    @cached_property
    def largest_gain(self) -> float:
        given = self.split.dataset.given_candidates.values() if self.kind == "given" else ()
        return max((weight for each in given for weight in each.weights), default=1.0)

    @cached_property
    def fingerprint(self) -> str:
        """Of what decides the candidates beyond the data. A retriever's code is known by the lists that it makes."""
        digest = hashlib.sha256(f"{self.kind} {self.width} {self.split.seed}".encode())
        if not isinstance(self.retriever, str | None):
            digest.update(self._retrieved(self.split.everyone[:_CHECKED_USERS], self.width).tobytes())
        return digest.hexdigest()

    def _retrieved(self, users: Numbers, count: int) -> Numbers:
        if not self._fitted:
            self._fitted.append(_fit(self.retriever, self.split))
        return self._fitted[0].top_items(self.split, np.asarray(users, np.intp), count)


def candidate_source(
    split: Split, settings: RankingSettings, retriever: Retriever | str | None = None
) -> CandidateSource:
    """Refuses settings that cannot work. `retriever`, an object or a baseline's name, replaces the data's own."""
    data, top = split.dataset, settings.top_k
    retriever = cast(Retriever | str | None, data.retriever) if retriever is None else retriever
    is_own = retriever is not None or data.retrieved is not None
    if is_own and settings.negatives not in (None, "retrieved"):
        raise InputError(f"--negatives {settings.negatives} would ignore your retriever's lists. Leave one out.")
    sizes = [len(each.items) for each in data.given_candidates.values()]
    is_given = data.has_impressions or (len(sizes) == split.user_count and sizes[0] > top)
    kind = settings.negatives or ("retrieved" if is_own else "given" if is_given else settings.default_negatives)
    if data.is_rehearsal and (kind != "retrieved" or split.item_count - len(data.launch) <= top):
        raise InputError(
            f"With no log, candidates are retrieved from over {top} --items. Leave out --negatives, or lower --top-k."
        )
    if kind == "given" and len(sizes) < split.user_count:
        raise InputError("--negatives given needs data that fixes every user's candidates. Leave it out.")
    width = max(sizes) if kind == "given" else settings.candidates
    if top >= width:
        raise InputError(f"With {width} candidates, every ranking has the same top {top}. Lower --top-k.")
    samples_pools = kind != "retrieved" and (kind != "given" or settings.default_negatives == "uniform")
    fitted = _FITTED.setdefault(split, []) if retriever is data.retriever else []
    source = CandidateSource(split, kind, width, top, retriever, samples_pools, _fitted=fitted)
    if data.is_rehearsal:
        return source
    if kind == "retrieved":
        return _checked(source, settings.test_users, may_fall_back=not (is_own or settings.negatives))
    if kind != "given" and split.spare_items < width - 1:
        raise InputError(
            f"One user has chosen all but {split.spare_items} of the items, too few for {width} candidates. "
            "Lower --candidates or use data with more items."
        )
    return replace(source, warnings=_short_list_warnings(np.array(sizes), top) if kind == "given" else ())


def _checked(source: CandidateSource, test_users: int, *, may_fall_back: bool) -> CandidateSource:
    """Says how often a list holds a like. Test users have no say in whether that is often enough."""
    split = source.split
    users = np.concatenate([split.selection, split.search])[:_CHECKED_USERS]
    cases = source.cases(users)
    found = int(cases.gains.any(axis=1).sum())
    recall = found / max(1, len(users))
    told = (
        f"The retriever's top {source.width} holds a held-out like for {found:,} of {len(users):,} search and "
        f"selection users ({recall:.0%})"
    )
    source = replace(source, recall=recall, warnings=_short_list_warnings(cases.queries.sizes, source.top))
    if found >= _FEWEST_LIKES and recall * max(test_users, _USUAL_TEST_USERS) >= _FEWEST_TESTED:
        return replace(source, notes=(f"{told}. Nothing is added to its lists.",))
    if may_fall_back and split.spare_items >= source.width - 1:
        warning = (
            f"{told}, too few to decide anything, so this run falls back on a sampled test: one like among negatives "
            "matched on popularity. To test what is served, raise --candidates or --test-users, or pass --retrieved."
        )
        return replace(source, kind="matched", warnings=(warning,))
    advice = "Raise --candidates or --test-users, or use the sampled test of --negatives matched."
    return replace(source, warnings=(*source.warnings, f"{told}, too few to decide anything. {advice}"))


def _short_list_warnings(sizes: Numbers, top: int) -> tuple[str, ...]:
    if not (short := np.count_nonzero(sizes <= top)) or short < _MANY_SHORT_LISTS * len(sizes):
        return ()
    return (
        f"{short:,} of {len(sizes):,} candidate lists have no more than {top} items, so their order changes no hit. "
        "Lower --top-k, or judge by ndcg.",
    )


def _fit(retriever: Retriever | str | None, split: Split) -> _BatchRetriever:
    if isinstance(retriever, str):
        return _FromBaseline(retriever, split)
    if retriever is not None:
        return _FromObject(retriever, split)
    if split.dataset.retrieved is not None:
        return _FromFile()
    from evorec.recommenders._retriever import MixedRetriever

    return MixedRetriever(split)


class _FromBaseline:
    def __init__(self, name: str, split: Split) -> None:
        if name == "retriever":
            raise InputError("The baseline retriever only repeats a list. For the built-in one, leave --retriever out.")
        self._name, self._baseline = name, fit_baseline(name, split)

    def top_items(self, split: Split, users: Numbers, count: int) -> Numbers:
        return self._baseline.top_items(split, users, count)

    def refitted(self, split: Split) -> _BatchRetriever:
        return _FromBaseline(self._name, split)


class _FromFile:
    def top_items(self, split: Split, users: Numbers, count: int) -> Numbers:
        """As given, less what a user has taken in simulated visits."""
        given = split.dataset.retrieved
        assert given is not None
        lengths = given.offsets[users + 1] - given.offsets[users]
        lists = padded(given.items, given.offsets[users], lengths, count)
        if split is not split.logged:
            lists[split.closed_pairs(users).within(lists) & ~split.logged.closed_pairs(users).within(lists)] = -1
        return taken(lists, best_first(lists))

    def refitted(self, split: Split) -> _BatchRetriever:
        return self


class _FromObject:
    """Asks once for each user, so that every recommender gets the same list even if the retriever is random."""

    def __init__(self, retriever: Retriever, split: Split) -> None:
        self._unfitted = self._retriever = retriever
        self._lists: dict[tuple[int, int], list[int]] = {}
        if hasattr(retriever, "fit"):
            self._retriever = fitted = copy.deepcopy(retriever)
            fitted.fit(split)

    def top_items(self, split: Split, users: Numbers, count: int) -> Numbers:
        lists = np.full((len(users), count), -1, np.int32)
        for row, user in enumerate(users.tolist()):
            if (numbers := self._lists.get((user, count))) is None:
                numbers = self._lists[user, count] = self._ask(split, user, count)
            lists[row, : len(numbers)] = numbers
        return lists

    def _ask(self, split: Split, user: int, count: int) -> list[int]:
        source = f"{type(self._retriever).__name__}.retrieve returned"
        answer = self._retriever.retrieve(split.user_id(user), split.history(user), count)
        if isinstance(answer, str) or not isinstance(answer, Iterable):
            raise InputError(f"{source} a {type(answer).__name__}. Give a list of item ids, best first.")
        ids = list(dict.fromkeys(each.id if isinstance(each, Item) else str(each) for each in answer))[:count]
        for unknown in (each for each in ids if each not in split.item_numbers):
            raise InputError(
                f"{source} {one_line(unknown, 40)!r}, which is no item of the data. Give ids as the data has them, "
                "and list the items that nobody chose with --items."
            )
        return [split.item_numbers[each] for each in ids]

    def refitted(self, split: Split) -> _BatchRetriever:
        return _FromObject(self._unfitted, split)
