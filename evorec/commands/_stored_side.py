"""A finished run as the first side of a comparison, so that its scores are not paid for again."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from evorec.errors import InputError
from evorec.evaluation import Measure
from evorec.results import Serving
from evorec.runs import measures_of, read_run
from evorec.runtime import PREFIX
from evorec.settings import DataSettings, ModelSettings, SessionSettings, SimulateSettings, flag, parse
from evorec.simulations import Contender

# What decides whom a recommender meets, and how it is judged.
_SHARED = ("candidates", "negatives", "top_k", *SessionSettings.model_fields)


@dataclass(frozen=True)
class StoredSide:
    """An evolve run's recommended prompt, or the first that a simulate run scored itself."""

    folder: Path
    settings: dict[str, Any]
    models: ModelSettings
    fingerprint: str
    result: dict[str, Any]
    rows: pl.DataFrame
    serving: Serving | None

    @classmethod
    def read(cls, folder: Path) -> "StoredSide":
        with read_run(folder) as run:
            if (command := run.fact("command")) not in ("simulate", "evolve"):
                raise InputError(f"{folder} holds a run of {command}. Give --against a run of simulate or evolve.")
            if not (found := run.fact("result")):
                raise InputError(f"The run in {folder} is not finished. Run: evorec resume {folder}")
            own = (each for each in found.get("results", ()) if not each.get("stored"))
            result = {"kind": "prompt", **(next(own) if command == "simulate" else found["recommended"])}
            key = result["kind"], result["prompt"]
            rows = run.scores(*key, "test")
            serving = Serving.model_validate(result["serving"]) if result.get("serving") else None
            fingerprint = run.fact("data")["fingerprint"]
            return cls(folder, run.fact("settings"), run.models(), fingerprint, result, rows, serving)

    @property
    def contender(self) -> Contender:
        return Contender("stored", self.result["prompt"])

    @property
    def model(self) -> str | None:
        return self.models.model_for("recommender") if self.result["kind"] == "prompt" else None

    def fill_in(self, settings: SimulateSettings) -> SimulateSettings:
        """The stored run's data, users, measures and agents, wherever none are given."""
        given = settings.flat(exclude_unset=True)
        if self.model not in (None, "embedded") and not given.keys() & {"model", "recommender_model", "recommender"}:
            raise InputError(f"{self.folder} was scored on {self.model}. Name the model to compare with --model.")
        names = (*DataSettings.model_fields, *_SHARED, "audience")
        inherited = {name: self.settings[name] for name in names if name in self.settings}
        own = [name.removeprefix(PREFIX) for name in self.settings["objectives"] if name.startswith(PREFIX)]
        measures = measures_of(self.rows)
        inherited["objectives"] = [name for name in measures if name not in (*own, "unusable", "position_bias")]
        inherited["test_users"] = len(self.rows)
        if (self.folder / "agents.db").exists() and "agents" not in given:
            inherited |= {"agents": self.folder, "snapshot": self.settings["snapshot"] or 1}
        return parse(SimulateSettings, inherited | given)

    def scores(
        self, settings: SimulateSettings, fingerprint: str, users: Sequence[str], measures: Sequence[Measure]
    ) -> pl.DataFrame:
        """Refuses a comparison that would not be like for like."""
        now, again = settings.flat(), "Score both anew, by giving both to one simulate."
        if fingerprint != self.fingerprint:
            raise InputError(f"{self.folder} was scored on other data. {again}")
        if changed := [name for name in ("seed", *_SHARED) if now[name] != self.settings[name]]:
            raise InputError(f"{self.folder} was scored with another {flag(changed[0])}. Leave that out.")
        if missing := len(set(users).difference(self.rows["user"])):
            raise InputError(f"{self.folder} never scored {missing:,} of these {len(users):,} users. {again}")
        if lacking := [each.name for each in measures if each.name not in measures_of(self.rows)]:
            raise InputError(f"{self.folder} did not measure {lacking[0]}. {again}")
        return self.rows.filter(pl.col("user").is_in(users))

    def refuse_other_agents(self, settings: SimulateSettings) -> None:
        if (before := self.models.model_for("agent")) != settings.models.model_for("agent"):
            raise InputError(f"In {self.folder}, {before} played the agents. Add --agent-model {before}.")
