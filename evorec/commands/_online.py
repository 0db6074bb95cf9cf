"""The online command: read a test's log, store the result beside the forecast, and let the agents learn from it."""

import os
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from evorec.agents import Audience, with_likes
from evorec.arrays import Values
from evorec.concurrency import run_sync
from evorec.data import Split, Table, read_table
from evorec.decisions import online_plan
from evorec.errors import InputError
from evorec.memory import Snapshot, create_store, load_snapshot, open_store
from evorec.models import ServingGateway, UsageTag
from evorec.progress import Progress
from evorec.recommenders import candidate_source
from evorec.reports import write_report
from evorec.results import EXPORT_NAME, EvolveResult, OnlineResult
from evorec.runs import Run, read_run
from evorec.runtime import AgentSource, ModelFactory, Plugins, load_split
from evorec.serving import chosen_prompt, read_export, read_test
from evorec.settings import (
    AgentSettings,
    DataSettings,
    EvolveSettings,
    ExportSettings,
    ModelSettings,
    OnlineSettings,
    parse,
)
from evorec.simulations import completed, remember

_USERS_AT_ONCE = 1000


def read_online(folder: Path, values: Mapping[str, Any]) -> OnlineResult:
    frame = values["log"] if hasattr(values.get("log"), "columns") else None
    settings = parse(OnlineSettings, values if frame is None else {**values, "log": "frame"})
    reading = DataSettings(**settings.model_dump(include=set(DataSettings.model_fields)))
    needed = ["user", "arm", "outcome", *["item"] * bool(settings.learn)]
    with read_run(folder) as run:
        search, agents = EvolveResult.model_validate(run.result("evolve")), RunAgents(run, folder)
        table = read_table(settings.log if frame is None else frame, reading, needed)
        wanted = _exported(run, folder) if settings.prompt_id is None else settings.prompt_id
        prompt_id = chosen_prompt(search, ExportSettings(prompt_id=wanted)).id
        result = read_test(table, settings, online_plan(run, search, prompt_id), agents.predictions)
        if result.difference and not (result.predictions_used or agents.notes):
            why = "the lists are interleaved" if result.interleaved else f"they know {result.known_users} of the users"
            result.notes.append(f"The agents' predictions are not used, as {why}.")
        if not prompt_id:
            result.warnings.append(
                "The run kept the seed and exported no other prompt, so there is no forecast for this test. "
                "Name the prompt of the new arm with --prompt-id."
            )
        if settings.learn:
            result.agents = str(agents.learn(table, Path(settings.learn)))
        result.notes += agents.notes
        if os.access(folder, os.W_OK) and os.access(folder / "run.db", os.W_OK):
            run.note({"online": result.model_dump(mode="json")})
            write_report(run, folder)
        else:
            run.warnings.append(f"{folder} is read-only, so this result is not stored there.")
        result.warnings += run.warnings
        return result


def _exported(run: Run, folder: Path) -> int | None:
    with suppress(InputError):
        if (file := read_export(folder / EXPORT_NAME)).evidence.run == run.fact("id"):
            return file.prompt_id or None
    return None


class RunAgents:
    """A finished run's agents. Where it has none, or a model would be paid to play them, embedded ones stand in."""

    def __init__(self, run: Run, folder: Path) -> None:
        self.notes: list[str] = []
        self._run, self._file = run, folder / "agents.db"
        self._settings = parse(EvolveSettings, run.fact("settings"))

    def predictions(self, ids: pl.Series) -> Values:
        """For each user: 1, the length of their history, and their agent's engagement and liking. Zeros if unknown."""
        figures = np.zeros((len(ids), 4))
        try:
            users = np.array([self._split.user_numbers.get(user, -1) for user in ids])
            if len(known := np.flatnonzero(users >= 0)):
                source = candidate_source(self._split, self._settings.ranking)
                figures[known, 0], figures[known, 1] = 1, np.log1p(self._split.training_lengths[users[known]])
            for rows in (known[start : start + _USERS_AT_ONCE] for start in range(0, len(known), _USERS_AT_ONCE)):
                top = source.cases(users[rows]).queries.candidates[:, : source.top]
                reactions = run_sync(self._embedded[1].respond(users[rows], top))
                figures[rows, 2], figures[rows, 3] = reactions.engagement.mean(axis=1), reactions.liking.mean(axis=1)
        except InputError as error:
            self.notes.append(f"The agents' predictions are not used, so the test may need more users. {error}")
        return figures

    def learn(self, table: Table, folder: Path) -> Path:
        """Writes new agents, who remember each item that had an outcome above 0 as a like."""
        if (path := folder / "agents.db").exists():
            raise InputError(f"{path} exists already. Name a new folder with --learn.")
        split, (stand_in, audience) = self._split, self._embedded
        rows = pl.DataFrame({"user": table.ids("user"), "item": table.ids("item")}).filter(table.amounts("outcome") > 0)
        rows = rows.filter(pl.col("item").is_in([*split.item_numbers])).unique(keep="last", maintain_order=True)
        if rows.is_empty():
            raise InputError(f"No row of {table.name} has an item of the run's data and an outcome above 0 to learn.")
        base = self._stored or stand_in
        audience, memories, changes = Audience(split, base.memories, audience.policy), dict(base.memories), []
        likes = dict(rows.reverse().group_by("user", maintain_order=True).agg("item").iter_rows())
        for user in audience.users([*likes]):
            after = with_likes(user.memory, [audience.item(split.catalogue[item]).name for item in likes[user.id]])
            changes += remember(memories, user.id, user.memory, after, "Chosen in an online test.")
        folder.mkdir(0o700, parents=True, exist_ok=True)
        create_store(path)
        with open_store(path, writing=True) as store:
            store.save(base.fork(memories, rows.iter_rows()), "learned from an online test", None, changes)
        known = sum(user in split.user_numbers for user in likes)
        self.notes.append(f"Users whose choices the agents learned: {len(likes):,}, of whom the run knew {known:,}.")
        return path

    @cached_property
    def _split(self) -> Split:
        split = load_split(self._settings.dataset, Plugins())
        if split.dataset.fingerprint != self._run.fact("data")["fingerprint"]:  # it may now hold the test's outcomes
            raise InputError(f"{split.dataset.name} has changed since the run. Restore the data that the run read.")
        return split

    @cached_property
    def _stored(self) -> Snapshot | None:
        return load_snapshot(self._file, self._run.fact("snapshot")) if self._file.exists() else None

    @cached_property
    def _embedded(self) -> tuple[Snapshot, Audience]:
        models = ModelSettings(encoder=self._settings.models.encoder)
        factory, stored = ModelFactory(ServingGateway(models), self._split.seed, Plugins()), self._stored
        if stored and stored.calibration.get("model") == factory.agent_model():
            making = completed(self._split, stored, lambda each: factory.policy(each, UsageTag()), Progress())
        else:
            source = AgentSource(self._settings, AgentSettings(train_steps=0), self._split)
            making = source.afresh(factory, Progress())
        agents = run_sync(making)
        return agents, Audience(self._split, agents.memories, factory.policy(agents.calibration, UsageTag()))
