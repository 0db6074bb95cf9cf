"""The ask command: one question to some of the agents."""

from pathlib import Path

import numpy as np
import polars as pl

from evorec.agents import CALLS_FOR_A_REASON, answer_to, checked_question, item_by_id, item_named, why
from evorec.arrays import Numbers
from evorec.data import Item
from evorec.errors import InputError
from evorec.models import for_each_user
from evorec.recommenders import CandidateSource
from evorec.results import AgentAnswer, AskResult
from evorec.runs import read_run
from evorec.runtime import AgentSource, Calls, Experiment, Plugins, RunContext, agent_calls
from evorec.settings import AskSettings, DataSettings
from evorec.simulations import Simulator, World
from evorec.text import inert_cell, one_line

_ANSWER_TOKENS = 90


class Ask(Experiment[AskSettings]):
    result_type = AskResult
    needs_log = False

    def __init__(self, settings: AskSettings, plugins: Plugins) -> None:
        super().__init__(_with_agents_data(settings), plugins)
        if settings.question is None and settings.item is None:
            raise InputError("Give a --question, or an --item to hear why each agent would take or skip it.")
        self._question = "" if settings.question is None else checked_question(settings.question)
        split, item = self.split, settings.item
        self._item = item_named(split, self._question) if item is None else item_by_id(split, item)
        self._users = self._chosen_users()
        self._agents = self.planned(AgentSource(self.settings, settings.training, split))
        self.warnings += self._agents.warnings

    def calls(self) -> list[Calls]:
        each = 1 if self._question else CALLS_FOR_A_REASON
        asking = agent_calls(each * len(self._users), 1, answer_tokens=_ANSWER_TOKENS)
        return [*super().calls(), asking._replace(text=asking.text + len(self._question))]

    def _chosen_users(self) -> Numbers:
        settings, split, attributes = self.settings, self.split, self.split.dataset.user_attributes
        for unknown in (user for user in settings.user if user not in split.user_numbers):
            raise InputError(f"There is no user {one_line(unknown, 60)!r}. Give an id as the data has it.")
        users = [split.user_numbers[user] for user in dict.fromkeys(settings.user)] or split.everyone.tolist()
        for column, equals, value in (each.partition("=") for each in settings.segment):
            if not equals:
                raise InputError("Write --segment as COLUMN=VALUE, such as country=Spain.")
            name, self.reads_attributes = attributes.find(column.strip()), True
            users = [user for user in users if attributes.of(user).get(name, "").casefold() == value.strip().casefold()]
        if not users:
            raise InputError(f"No user has {one_line(' and '.join(settings.segment), 80)}. Check --segment.")
        return np.array(users if settings.user else users[: settings.count])

    async def run(self, context: RunContext) -> AskResult:
        _, snapshot = await self._agents.snapshot(context.run, context.factory, context.progress)
        world = World(CandidateSource(self.split, "retrieved", 1, 1), snapshot=snapshot).during("ask")
        batches = await context.collect("Asking", world, _answers, self._users, (self._question, self._item))
        found = {each.user: each for _, answers in batches for each in answers if each}
        answers = [found[user] for user in map(self.split.user_id, self._users.tolist()) if user in found]
        context.left_out.update(user for user in self._users.tolist() if self.split.user_id(user) not in found)
        result = AskResult(question=self._question, item=self._item and self._item.title, answers=answers)
        cells = result.table.drop("notes").with_columns(pl.col("user", "answer").map_elements(inert_cell, pl.String))
        context.run.write_file("answers.csv", cells.write_csv(include_bom=True))
        return result


def _with_agents_data(settings: AskSettings) -> AskSettings:
    """A run's agents are asked on that run's data, unless other data is named."""
    folder, given = Path(settings.training.agents or ""), settings.dataset
    folder = folder.parent if folder.is_file() else folder
    if not settings.training.agents or given.data or given.items:
        return settings
    if not (folder / "run.db").exists():
        raise InputError(
            f"{settings.training.agents} holds agents but no run, so their data is unknown. "
            "Name it with --data, and with the other data settings of the run that they came from."
        )
    with read_run(folder) as run:
        stored = run.fact("settings")
    names = DataSettings.model_fields.keys() - given.model_fields_set
    return settings.changed(**{name: value for name, value in stored.items() if name in names})


async def _answers(simulator: Simulator, users: Numbers, asked: tuple[str, Item | None]) -> list[AgentAnswer | None]:
    audience, (question, about) = simulator.audience(), asked
    agents = audience.users([*map(audience.split.user_id, users.tolist())])
    item = audience.item(about) if about else None

    async def answer(row: int) -> AgentAnswer:
        if item and not (question and audience.policy._speaks):
            reason = await why(audience.policy, agents[row], item)
            return AgentAnswer(user=agents[row].id, answer=reason.text, **reason._asdict())
        return AgentAnswer(user=agents[row].id, answer=await answer_to(audience.policy, agents[row], question, item))

    return await for_each_user(agents, answer)
