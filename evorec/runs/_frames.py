"""A run's scores, events and model calls as data frames."""

import os
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any

import polars as pl

from evorec.errors import InputError
from evorec.runs._run import Run, read_run
from evorec.runs._scores import DETAILS, measures_of
from evorec.settings import CallsSettings

_KEYS = {
    "recommender": pl.String,
    "kind": pl.String,
    "prompt_id": pl.Int64,
    "group": pl.String,
    "user": pl.String,
    "model": pl.String,
    "label": pl.String,
}
_EVENT = {
    **dict.fromkeys(("visit", "page", "position"), pl.Int64),
    "item": pl.String,
    "clicked": pl.Boolean,
    "rating": pl.Int64,
}
_CALL: dict[str, Any] = {
    **dict.fromkeys(("role", "phase", "user", "model", "prompt", "label"), pl.String),
    "prompt_id": pl.Int64,
    "request": pl.String,
    "answer": pl.String,
    "faults": pl.List(pl.String),
    **dict.fromkeys(("input_tokens", "output_tokens"), pl.Int64),
}
_LISTS = ("top", "stars", "shown")


def read_scores(folder: str | Path, /) -> pl.DataFrame:
    """A row for each recommender and user that a run has scored, and a column for each measure.

    `recommender` is a prompt's text or a baseline's name, as `kind` says, and `label` its short name in the report.
    `group` is search, selection or test. `model` is null but for a further model in a comparison.
    """

    def measures(run: Run, kind: str, recommender: str) -> pl.DataFrame:
        scores = run.scores(kind, recommender, details=())
        named = {f"{name}_score" if name in _KEYS else name: column for name, column in measures_of(scores).items()}
        return scores.select("user", "group", *(pl.col(column).alias(name) for name, column in named.items()))

    return _table(folder, measures, pl.DataFrame(schema=_KEYS))


def read_events(folder: str | Path, /) -> pl.DataFrame:
    """A row for each item shown, with its id. Visits, pages and positions count from 0.

    The scored top K has no `visit` or `page`. `clicked` is null where no agent was asked.
    """
    return _table(folder, _events, pl.DataFrame(schema={**_KEYS, **_EVENT}))


def calls_of(folder: str | Path, wanted: CallsSettings) -> pl.DataFrame:
    """The calls that match every filter, oldest first. The limit is left to the caller."""
    with _opened(folder) as run:
        labels, rows = _labels(run), []
        for call in run.journal.calls():
            faults = call.faults.split()
            if wanted.role not in (None, call.role) or wanted.user not in (None, call.subject):
                continue
            if wanted.fault and wanted.fault.lower() not in (*faults, *["any"] * bool(faults)):
                continue
            request = run.journal.requests.find(call.key)
            text, sent = (request.prompt, "\n\n".join(filter(None, request[1:]))) if request else ("", None)
            label = labels.setdefault(text, f"prompt {len(labels) + 1}") if text else None
            number = 0 if label == "seed" else int(label.split()[-1]) if label else None
            is_named = any(
                each in (str(number), label) if each.isdigit() or each == label else each in text
                for each in wanted.prompt
            )
            if wanted.prompt_id in (None, number) and (is_named or not wanted.prompt):
                about = (call.role, call.phase, call.subject or None, call.model, text or None, label, number)
                rows.append((*about, sent, call.text, faults, call.input_tokens, call.output_tokens))
    return pl.DataFrame(rows, _CALL, orient="row")


def _opened(folder: str | Path) -> closing[Run]:
    if not isinstance(folder, str | os.PathLike):
        raise InputError(f"{type(folder).__name__} is no path. Give the run's folder, which is a result's `out`.")
    return read_run(Path(folder))


def _events(run: Run, kind: str, recommender: str) -> pl.DataFrame:
    scores = run.scores(kind, recommender, details=_LISTS)
    scores = scores.select(
        "user", "group", *(name if name in scores else pl.lit(None, DETAILS[name]).alias(name) for name in _LISTS)
    )
    top = (
        scores.select("user", "group", "stars", item="top", position=pl.int_ranges(pl.col("top").list.len()))
        .with_columns(pl.coalesce("stars", pl.col("position").list.eval(pl.element() * None)))
        .explode("item", "position", "stars")
    )
    visits = scores.select("user", "group", "shown").explode("shown").unnest("shown")
    events = pl.concat([top, visits], how="diagonal_relaxed").drop_nulls("item")
    stars = pl.col("stars")
    return events.with_columns(clicked=stars > 0, rating=pl.when(stars > 0).then(stars)).drop("stars")


def _table(folder: str | Path, read: Callable[[Run, str, str], pl.DataFrame], empty: pl.DataFrame) -> pl.DataFrame:
    with _opened(folder) as run:
        if run.fact("command") == "environment":
            raise InputError(f"{folder} records a loop of your own, and holds only its model calls. Keep its Steps.")
        ids, labels, tables = {prompt.text: prompt.id for prompt in run.prompts()}, _labels(run), [empty]
        for key, recommender in sorted(run.scored(), key=lambda each: each[::-1]):
            kind, _, model = key.partition("@")
            tables.append(
                read(run, key, recommender)
                .sort("user", maintain_order=True)
                .with_columns(
                    recommender=pl.lit(recommender),
                    kind=pl.lit(kind),
                    prompt_id=pl.lit(ids.get(recommender) if key == "prompt" else None, pl.Int64),
                    model=pl.lit(model or None, pl.String),
                    label=pl.lit(recommender if kind == "recommender" else labels.get(recommender, kind)),
                )
            )
    return pl.concat(tables, how="diagonal_relaxed")


def _labels(run: Run) -> dict[str, str]:
    """A search's prompts go by their ids, and those of a comparison by their place in it."""
    if prompts := run.prompts():
        return {prompt.text: f"prompt {prompt.id}" if prompt.id else "seed" for prompt in reversed(prompts)}
    results = (run.fact("result") or {}).get("results", ())
    listed = [(each["kind"], each["prompt"]) for each in results] or run.scored()
    numbers = {text: number for number, text in enumerate(dict.fromkeys(text for _, text in listed), 1)}
    return {text: f"prompt {numbers[text]}" if kind.startswith("prompt") else text for kind, text in listed}
