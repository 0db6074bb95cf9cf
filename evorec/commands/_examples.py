"""The examples command: conversations to fine-tune a chat model on, from search users alone."""

import itertools
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from evorec.data import Case, name
from evorec.errors import InputError
from evorec.keyed import stable_hash
from evorec.prompts import built_in_request, default_prompt
from evorec.recommenders import Display, candidate_source
from evorec.results import ExamplesResult
from evorec.runs import drafted
from evorec.runtime import Plugins, load_split
from evorec.settings import ExamplesSettings, parse, with_files

_USERS_FOR_AN_EXAMPLE = 50  # at most, to find one whose list holds a like


def write_examples(values: Mapping[str, Any]) -> ExamplesResult:
    plugins = Plugins()
    settings = parse(ExamplesSettings, plugins.take(with_files(values, ExamplesSettings)))
    path = Path(settings.to)
    if path.exists():
        raise InputError(f"{path} exists already. Name a new file with --to.")
    split, task = load_split(settings.dataset, plugins), settings.ranking
    searched = split.search[: settings.count and settings.count * _USERS_FOR_AN_EXAMPLE]
    if not len(searched):
        raise InputError("Every user is a test user, which leaves none to learn from. Give --data its own users.")
    source = candidate_source(split, task)
    cases = source.cases(searched)
    rows = cases.has_like.nonzero()[0][: settings.count].tolist()  # a list without a like teaches nothing
    display = Display(task.show, task.history_length, task.strategy)
    prompt = default_prompt(source.kind).text if settings.prompt is None else settings.prompt
    lines = [
        json.dumps({"messages": _messages(cases.case(row), prompt, display, form)})
        for row, form in zip(rows, itertools.cycle(settings.answers))
    ]
    path.parent.mkdir(parents=True, exist_ok=True)
    with drafted(path) as draft:
        draft.write_text("\n".join(lines) + "\n", encoding="utf-8")
    return ExamplesResult(file=str(path), examples=len(lines), search_users=len(split.search))


def _messages(case: Case, prompt: str, display: Display, form: str) -> list[dict[str, str]]:
    """The likes come first. A log says nothing of the rest, which go by popularity and never by their place."""
    items = case.query.candidates
    order = sorted(
        range(len(items)), key=lambda at: (at not in case.targets, -items[at].popularity, stable_hash(items[at].id))
    )
    answer: dict[str, object] = {"explanation": ""}
    if form == "titles":
        answer["titles"] = [name(items[at], "titles") for at in order]
    else:
        answer["ranking"] = [at + 1 for at in order]
    system, user = display.messages(built_in_request(titles=form == "titles"), prompt, case.query)
    return [
        {"role": "system", "content": system},
        {"role": "user", "content": user},
        {"role": "assistant", "content": json.dumps(answer, ensure_ascii=False)},
    ]
