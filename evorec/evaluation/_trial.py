"""The one path that a batch of users takes: retrieve, rank, respond and measure."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
import polars as pl

from evorec.arrays import Marks, Numbers, Values
from evorec.data import Cases, Queries, best_first, cases_of, compacted, taken
from evorec.evaluation._details import as_rows, details
from evorec.evaluation._measure import Measure, needs_of
from evorec.evaluation._outcomes import Outcomes
from evorec.keyed import keyed_draws, stable_hash
from evorec.models import for_each_user
from evorec.recommenders import AnyRecommender, Rankings, rank_all
from evorec.runs import measure_column
from evorec.simulations import Contender, Simulator, Visits, World, run_visits

TRANSCRIBED_USERS = 200
AT_RANDOM = -1.0  # as a `target_at`


class FixedLists(NamedTuple):
    """Candidates that are given outright, with a row for each of the `users`, who are in ascending order.

    `cuts` is how many places of each are scored. `gains` replaces the split's held-out likes.
    """

    users: Numbers
    items: Numbers
    cuts: Numbers
    gains: Values | None = None

    def rows(self, users: Numbers) -> Numbers:
        return np.searchsorted(self.users, users)


@dataclass(frozen=True, eq=False)
class MeasuredWorld(World):
    """With what is measured in it. `lists` are by a finished list's name, or for everyone else under ""."""

    measures: Sequence[Measure] = ()
    lists: Mapping[str, FixedLists] = field(default_factory=dict)

    @property
    def stored_measures(self) -> list[Measure]:
        return [each for each in self.measures if not each.overall]

    def restored(self, contender: Contender, users: Numbers, scores: pl.DataFrame) -> Outcomes:
        """From the stored "ranking" and "top". A list from elsewhere counts as a choice among this run's candidates."""
        cases, order = self.candidates.cases(users), as_rows(scores["ranking"], self.candidates.width)
        if contender.kind in ("lists", "stored"):
            numbers = scores["top"].list.eval(pl.element().replace_strict(self.split.item_numbers, default=-1))
            top, offered = as_rows(numbers, self.candidates.top), cases.queries.candidates
            both = np.hstack([top, np.where((offered[:, :, None] == top[:, None]).any(axis=2), -1, offered)])
            cases = cases_of(self.split, users, compacted(both, both.shape[1]))
            order = np.where(
                np.arange(top.shape[1]) < (top >= 0).sum(axis=1, keepdims=True), np.arange(top.shape[1]), -1
            )
        rankings, k = Rankings(order, {}, np.zeros(len(users), bool)), cases.queries.sizes.clip(1, self.candidates.top)
        return Outcomes(cases, rankings, k, contender.prompt.text if contender.kind == "prompt" else "")

    def cases(self, simulator: Simulator, users: Numbers, contender: Contender) -> tuple[Cases, Numbers]:
        """Also how many places of each list are scored."""
        top = self.candidates.top
        if (fixed := self.lists.get(contender.text if contender.kind == "lists" else "")) is None:
            cases = simulator.cases(users)
            return cases, cases.queries.sizes.clip(1, top)
        rows = fixed.rows(users)
        cases = cases_of(self.split, users, fixed.items[rows])
        if fixed.gains is not None:
            cases = replace(cases, gains=fixed.gains[rows], held=np.count_nonzero(fixed.gains[rows], axis=1))
        return cases, fixed.cuts[rows]


class Trial(NamedTuple):
    """Its scores are stored under the contender and the `group`.

    The lists and visits of the `transcribed` users are kept in words, and with `memory` everyone's memory afterwards.
    A probe may move each first held-out like to a `target_at` share of the way down, or rank by a `variant` of the
    contender. `judge` names the agents who respond. `words` are what is written of every user: "note" and "miss".
    """

    contender: Contender
    group: str
    transcribed: frozenset[int] = frozenset()
    memory: bool = False
    target_at: float | None = None
    variant: Callable[[Simulator, Contender], AnyRecommender] | None = None
    judge: str = "agents"
    words: tuple[str, ...] = ()


async def score(simulator: Simulator, users: Numbers, trial: Trial) -> pl.DataFrame:
    """A row for each user whose requests were all answered."""
    world, contender = simulator.world, trial.contender
    assert isinstance(world, MeasuredWorld)
    needs, visits = needs_of(world.measures), list[Visits]()
    if "sessions" in needs:  # first, since retrieving their pools also finds the candidates
        visits = await run_visits(simulator.environment, simulator.recommender(contender, for_pages=True), users)
    cases, k = world.cases(simulator, users, contender)
    if trial.target_at is not None:  # the other likes stay where they were, and would blur the probe
        first = cases.gains * (np.cumsum(cases.gains > 0, axis=1) == 1)
        cases = replace(cases, gains=first, held=cases.held.clip(max=1))
    recommender = trial.variant(simulator, contender) if trial.variant else simulator.recommender(contender)
    # Where every order scores 0, no ranking is paid for.
    matters = cases.has_like if all(each.logged for each in world.measures) else np.ones(len(users), bool)
    rankings = await _rank(recommender, cases, matters, trial.target_at)
    outcomes = Outcomes(cases, rankings, k, contender.prompt.text if contender.kind == "prompt" else "", visits=visits)
    if "target_first" in needs:
        outcomes.target_first = await _rank(recommender, cases, cases.has_like, 0)
    if "request" in needs:
        outcomes.requests = await _requests(simulator, contender, cases.queries, rankings)
    if "response" in needs:
        outcomes.reactions = await simulator.audience(trial.judge).respond(users, outcomes.top)
    keys = {"user": [*map(world.split.user_id, users.tolist())], "group": [trial.group] * len(users)}
    values = {measure_column(each.name): each.values(outcomes).astype(float) for each in world.stored_measures}
    kept = details(outcomes, trial.words, trial.transcribed, memory=trial.memory)
    if trial.group in ("search", "selection") and any(each.signal for each in world.measures):
        signals = pl.DataFrame({each.name: each.signal(outcomes) for each in world.measures if each.signal})
        kept["signals"] = signals.to_struct()
    scores = pl.DataFrame({**keys, **values, **kept})
    return scores.filter(~outcomes.unanswered) if outcomes.unanswered.any() else scores


async def _rank(recommender: AnyRecommender, cases: Cases, wanted: Marks, target_at: float | None) -> Rankings:
    """Places are those of the cases, wherever the target was shown. The lists that are not wanted stay empty."""
    rows = np.flatnonzero(wanted)
    order, unanswered = np.full(cases.gains.shape, -1, np.int32), np.zeros(len(cases), bool)
    if not len(rows):
        return Rankings(order, {}, unanswered)
    queries = cases.queries if wanted.all() else cases.queries.where(rows)
    if target_at is None:
        found = await rank_all(recommender, queries)
    else:
        shown = _with_target_at(cases.where(rows), target_at)
        found = await rank_all(
            recommender, replace(queries, candidates=taken(queries.candidates, shown), unshuffled=None)
        )
        found = found._replace(order=taken(shown, found.order))
    order[rows, : found.order.shape[1]], unanswered[rows] = found.order, found.unanswered
    return Rankings(order, {int(rows[row]): faults for row, faults in found.faults.items()}, unanswered)


def _with_target_at(cases: Cases, share: float) -> Numbers:
    """The candidates' places in the order to show."""
    queries, rows = cases.queries, np.arange(len(cases))
    targets = (cases.gains > 0).argmax(axis=1)
    if share == AT_RANDOM:
        draws = keyed_draws(stable_hash(queries.split.seed, "target's place"), queries.split.user_keys[queries.users])
        places = np.floor(draws * queries.sizes)
    else:
        places = np.round(share * (queries.sizes - 1))
    others = queries.candidates >= 0
    others[rows, targets] = False
    keys = np.cumsum(others, axis=1) - 1.0
    keys[rows, targets] = places - 0.5
    return best_first(queries.candidates, keys)


async def _requests(simulator: Simulator, contender: Contender, queries: Queries, rankings: Rankings) -> Values:
    world = simulator.world

    async def size(row: int) -> tuple[int, float]:
        if contender.kind != "prompt" or rankings.unanswered[row] or not queries.sizes[row]:
            return 0, 0.0
        models, prompt, display = simulator.request(contender)
        return await models.serving(prompt, display, queries.query(row), world.task.shuffles, world.tag)

    return np.array(await for_each_user(queries, size), float)
