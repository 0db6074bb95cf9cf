"""The compare command: what changed between two runs, and which of their scores can be set side by side."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Literal

import polars as pl

from evorec.commands._stored_side import OF_AGENTS, OF_LISTS, OF_VISITS
from evorec.evaluation import is_goal
from evorec.metrics import Estimate, enough_differ, gains_and_losses, paired_estimate
from evorec.results import ComparedScore, CompareResult, RunChange
from evorec.runs import differences, measure_column, read_run
from evorec.runtime import PREFIX, TABLES
from evorec.settings import DataSettings, flag
from evorec.simulations import VISIT_MEASURES
from evorec.text import listed

_ERROR_RATE = 0.05
_OF_EVERY_SCORE = ("version", "data", "ratings and clicks", "candidates", "--seed", *map(flag, OF_LISTS))
_OF_DATA = ("data", "ratings and clicks", "candidates", "attributes", "held-out responses", "lists")


class _Side:
    """A run's subject is the prompt that evolve recommended, or the first that simulate or audit scored itself."""

    def __init__(self, folder: str | Path) -> None:
        with read_run(Path(folder)) as run:
            result, self.command = run.result(), run.fact("command")
            self.parts, self.agent = run.provenance(), run.models().model_for("agent")
            self.tables = {
                flag(name): run.fact("settings").get(name) for name in TABLES if name in DataSettings.model_fields
            }
            self.minimised = result.get("minimised", ["arp"])
            self.own = [
                name.removeprefix(PREFIX)
                for name in run.fact("settings").get("objectives") or ()
                if name.startswith(PREFIX)
            ]
            subject = self._subject(result)
            self.text, self.test = subject.get("prompt"), {name: each for name, each in subject["test"].items() if each}
            self.scores = run.scores(subject.get("kind", "prompt"), self.text or "", "test", details=())

    def _subject(self, result: dict[str, Any]) -> dict[str, Any]:
        if self.command == "audit":
            return {"kind": result["kind"], "prompt": result["subject"], "test": result["metrics"]}
        found = [each for each in result.get("results", ()) if not each.get("stored")]
        if self.command == "evolve":
            found = [each for each in result["front"] if each["id"] == result["recommended"]["id"]] or [result["seed"]]
        return found[0] if found else {"test": {}}


def compare(first: str | Path, second: str | Path, /) -> CompareResult:
    """What changed between two finished runs, and which of their scores can be compared."""
    old, new = _Side(first), _Side(second)
    changed = differences(old.parts, new.parts)
    both = old.scores.join(new.scores, on="user", suffix=" again").sort("user")
    tables = differences(old.tables, new.tables) if "data" in changed else []  # a path alone changes nothing
    named = {"data": f"data ({', '.join(tables)})"} if tables else {}
    measures = [name for name in old.test if name in new.test]

    def compared(name: str) -> ComparedScore:
        unlike = [named.get(part, part) for part in changed if _decides(part, name, old)]
        unlike += ["agents' model"] * (old.agent != new.agent and _decides("agents", name, old))
        reason = f"the runs differ in {listed(unlike)}" if unlike else "the runs share no users" * (len(both) < 2)
        by = None if reason else _difference(both, name, _ERROR_RATE / 2 / len(measures))
        if not (reason or by or len(both) == len(old.scores) == len(new.scores)):
            reason = "it depends on the number of users"
        gains, losses = gains_and_losses({name: by} if by else {}, new.minimised)
        return ComparedScore(
            measure=name,
            before=old.test[name],
            after=new.test[name],
            comparable=not reason,
            reason=reason,
            difference=by,
            standing="gains" if gains else "loses" if losses else "",
        )

    changes = list(_changes(old, new, changed))
    changes += [RunChange(kind="data", name=name, before=old.tables[name], after=new.tables[name]) for name in tables]
    return CompareResult(
        runs=[str(first), str(second)], changes=changes, scores=[*map(compared, measures)], users=len(both)
    )


def _changes(old: _Side, new: _Side, changed: Sequence[str]) -> Iterator[RunChange]:
    if old.command != new.command:
        yield RunChange(kind="settings", name="command", before=old.command, after=new.command)
    for part in changed:
        if part != "--prompt" or old.text == new.text:
            is_digest = not part.startswith(("--", "model behind", "version", "encoder"))
            values = {} if is_digest else {"before": old.parts[part], "after": new.parts[part]}
            yield RunChange(kind=_kind(part), name=part, **values)
    if old.text != new.text and None not in (old.text, new.text):
        yield RunChange(kind="prompt", name="prompt", before=old.text, after=new.text)


def _kind(part: str) -> Literal["data", "settings", "model", "code", "agents"]:
    if part == "version" or part.startswith("code of"):
        return "code"
    if part in _OF_DATA or (part != "--seed" and part in map(flag, DataSettings.model_fields)):
        return "data"
    return "agents" if part == "agents" else "model" if "model" in part or "encoder" in part else "settings"


def _decides(part: str, measure: str, side: _Side) -> bool:
    """Whether the part changes the yardstick, and not only what is measured with it. A user's own may read anything."""
    is_own = measure in side.own
    in_visits = is_own or measure in (*VISIT_MEASURES, "heeding")
    deciding = [*_OF_EVERY_SCORE, *map(flag, OF_VISITS * in_visits), *["attributes"] * (is_own or is_goal(measure))]
    if in_visits or measure.partition(":")[0] in ("engagement", "liking"):
        deciding += [
            "agents",
            f"model behind {side.agent}",
            *map(flag, OF_AGENTS),
            *["encoder"] * (side.agent == "embedded"),
        ]
        policy = str(side.parts.get("--policy")).removeprefix(PREFIX)
        deciding += [part] * part.startswith(f"code of {policy}")
    return part in deciding or (is_own and part.startswith(f"code of {measure}"))


def _difference(both: pl.DataFrame, name: str, tail: float) -> Estimate | None:
    """None for a measure of all lists together, which has no score for each user."""
    if f"{(column := measure_column(name))} again" not in both:
        return None
    old, new = scores = both.select(column, f"{column} again").drop_nulls().to_numpy().T
    bounds = (0, 1) if ((scores >= 0) & (scores <= 1)).all() else (-float("inf"), float("inf"))
    by = paired_estimate(new, old, bounds, tail, hidden=float(abs(new - old).max()) * name.startswith("value:"))
    return by if enough_differ(new - old, tail) else Estimate(mean=by.mean, low=min(by.low, 0), high=max(by.high, 0))
