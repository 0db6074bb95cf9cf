"""What an audit asks of a recommender for one user. Each job can run in another process."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from evorec.audit._cases import Pool, case_of
from evorec.audit._titles import Entry, read_titles
from evorec.concurrency import resolved
from evorec.data import Query
from evorec.errors import InputError
from evorec.models import UNUSABLE, Ranking
from evorec.recommenders import Recommender, Shuffled, ranked
from evorec.simulations import Contender, Simulator, moved
from evorec.text import one_line


class Ask(NamedTuple):
    """The user's case as it is, unless the target is moved to `place` or the history is cut to `length`."""

    contender: Contender
    pool: Pool
    place: int | None = None
    length: int | None = None
    titles: int | None = None  # how many to write, where the answer is in titles


class Profiled(NamedTuple):
    profile: str
    alone: Ranking
    with_history: Ranking


async def rank_case(simulator: Simulator, user: int, ask: Ask) -> Ranking:
    case = case_of(simulator.world, user, ask.pool)
    query = case.query if ask.place is None else moved(case, ask.place).query
    if ask.length is None:
        return await ranked(simulator.recommender(ask.contender), query)
    # Cut in the query as well as in the display, because a baseline reads all that the query holds.
    display = replace(simulator.display, history_length=ask.length)
    return await ranked(simulator.recommender(ask.contender, display), replace(query, history=display.history(query)))


async def rank_by_profile(simulator: Simulator, user: int, ask: Ask) -> Profiled:
    """Without a usable profile, both rankings are misses."""
    query, writer = case_of(simulator.world, user, ask.pool).query, _writer(simulator, ask.contender)
    # The candidates are withheld, or the profile could describe the target.
    profile = await resolved(writer.write_profile(replace(query, candidates=()))) or ""
    if not isinstance(profile, str):
        raise InputError(f"{type(writer).__name__}.write_profile must return a string.")
    if not one_line(profile):
        return Profiled("", Ranking((), (UNUSABLE,)), Ranking((), (UNUSABLE,)))
    recommender: Recommender = _WithProfile(writer, profile)
    if (shuffles := simulator.world.task.shuffles) > 1:
        recommender = Shuffled(recommender, shuffles)
    return Profiled(profile, await ranked(recommender, replace(query, history=())), await ranked(recommender, query))


async def name_titles(simulator: Simulator, user: int, ask: Ask) -> list[Entry]:
    """The titles written and what each names; none if the answer was unusable."""
    query, writer = case_of(simulator.world, user, ask.pool).query, _writer(simulator, ask.contender)
    titles = await resolved(writer.name_titles(replace(query, top=ask.titles))) or []
    if not isinstance(titles, list | tuple) or not all(isinstance(title, str) for title in titles):
        raise InputError(f"{type(writer).__name__}.name_titles must return a list of strings, or None.")
    return read_titles(titles, query, simulator.world.split)


@dataclass(frozen=True)
class _WithProfile:
    writer: Any
    profile: str

    def rank(self, query: Query) -> Any:
        return self.writer.rank(query, self.profile)


def _writer(simulator: Simulator, contender: Contender) -> Any:
    """The recommender itself, where the simulator would hand out a merger of its shuffles."""
    if contender.kind == "recommender":
        return simulator.world.recommenders[contender.text]
    models, wording, display = simulator.request(contender)
    return models.recommender(wording, display, simulator.world.tag)
