"""The step that most plans are made of: some recommenders before some users. It knows its calls, and can be run."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from evorec.agents import OWNED_ITEMS
from evorec.arrays import Numbers
from evorec.evaluation import MeasuredWorld, ScoreTable, Trial, needs_of
from evorec.memory import Snapshot
from evorec.runtime import Calls, RunContext, agent_calls, rankings
from evorec.simulations import Contender, World

_MOST_CHECKED = 5000
_CLICKS_SHOWN = 12
_ITEMS_IN_EXAMPLE = 4
_PAGES_RANKED = 0.7  # of the most that a visit allows, by a usual user
_PAGES_ANSWERED = 0.9  # the review at the end included
_PAGE_ANSWER_TOKENS = 60


@dataclass(frozen=True)
class Scoring:
    """`task` is said while it runs. `details` are the stored columns that its table is to hold."""

    task: str
    world: MeasuredWorld
    trials: Sequence[Trial]
    users: Numbers
    details: Sequence[str] = ()

    def calls(self) -> list[Calls]:
        world, count = self.world, len(self.users)
        if all(each.logged for each in world.measures) and not world.lists and count <= _MOST_CHECKED:
            count = int(world.candidates.cases(self.users).has_like.sum())  # the others are not ranked
        return [each for trial in self.trials for each in trial_calls(world, trial.contender, count)]

    async def run(self, context: RunContext, snapshot: Snapshot | None = None) -> ScoreTable:
        names = [each.contender.text for each in self.trials if each.contender.kind == "recommender"]
        world = context.ready(self.world, names, snapshot)
        context.progress.start(self.task, len(self.trials) * len(self.users))
        return await replace(context.evaluator(world), details=self.details).table(self.trials, self.users)


def trial_calls(world: MeasuredWorld, contender: Contender, users: int) -> list[Calls]:
    """What the evaluator asks of the models, by the same needs."""
    needs, source, calls = needs_of(world.measures), world.candidates, list[Calls]()
    lists = users * _lists(world)
    width = world.lists[""].items.shape[1] if "" in world.lists else source.width
    if contender.kind == "prompt":
        calls.append(_ranking_calls(world, contender, lists, lists, width))
    elif contender.kind == "agents":
        calls.append(agent_calls(lists, width + OWNED_ITEMS * (contender.text == "agents_history")))
    if contender.kind == "stored":
        return calls
    if "response" in needs:
        calls.append(agent_calls(users, source.top))
    return calls + (visit_calls(world, contender, users * world.sessions.visits) if "sessions" in needs else [])


def visit_calls(world: World, contender: Contender, visits: int) -> list[Calls]:
    """At most, every visit has all its pages."""
    sessions = world.sessions
    pages = visits * sessions.pages
    calls = [agent_calls(pages + visits, sessions.page_size + 1, _PAGES_ANSWERED * pages)]
    if sessions.remarks:
        calls.append(
            agent_calls(pages - visits, sessions.page_size, sessions.remark_chance * _PAGES_RANKED * (pages - visits))
        )
    if contender.kind == "prompt":
        most = pages * world.task.shuffles
        ranked = _ranking_calls(world, contender, most, _PAGES_RANKED * most, sessions.pool)
        calls.append(ranked._replace(items=ranked.items + _CLICKS_SHOWN, answer_tokens=_PAGE_ANSWER_TOKENS))
    return calls


def rankings_per_trial(world: MeasuredWorld) -> int:
    pages = world.sessions.pages * world.sessions.visits if "sessions" in needs_of(world.measures) else 0
    return _lists(world) + pages * world.task.shuffles


def _lists(world: MeasuredWorld) -> int:
    return world.task.shuffles * (2 if "target_first" in needs_of(world.measures) else 1)


def _ranking_calls(world: World, contender: Contender, most: int, likely: float, candidates: int) -> Calls:
    prompt = contender.prompt
    history = world.task.history_length if prompt.history_length is None else prompt.history_length
    items = history + 1 + _ITEMS_IN_EXAMPLE * (prompt.examples or 0)
    calls = rankings(most, items, candidates, len(prompt.text), likely)
    return calls._replace(model=contender.model or prompt.model or "")
