"""The report and export commands, which read a run and call no model."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from evorec.errors import InputError
from evorec.prompts import (
    PLAIN_VERSION,
    VERSION,
    ExportedRequest,
    ExportFile,
    Prompt,
    RankerSettings,
)
from evorec.reports import choose, evidence, finished_search, write_export, write_report
from evorec.results import ExportResult, ReportResult
from evorec.runs import read_run
from evorec.runtime import answering
from evorec.serving import first_request
from evorec.settings import RUN_SETTINGS, ExportSettings, parse

_CHAT_NOTE = "Send system, then a user message laid out as example_request. The answer numbers candidates from 1."
_NOTES = {
    "template": "text is your template with its evolved words. example_request is what it gives for made-up items.",
    "recommender": "Hand the prompt to your own pipeline. This request was never sent.",
    "embedded": "The embedded model reads the prompt itself. This request is what a chat model would be sent instead.",
    "pointwise": "Send example_request with each continuation as its last line. Rank by the odds of Yes.",
    "likelihood": "Rank by how much system and example_request raise the likelihood of each continuation.",
}


def report(folder: str | Path, /) -> ReportResult:
    """Writes report.html for a run, finished or not."""
    with read_run(Path(folder)) as run:
        if run.fact("command") not in RUN_SETTINGS:
            raise InputError(f"{folder} records a loop of your own, which has no report. See its Environment's usage.")
        finished = run.fact("result") is not None
        return ReportResult(report=str(write_report(run, Path(folder))), finished=finished)


def export_run(folder: Path, values: Mapping[str, Any]) -> ExportResult:
    wanted = parse(ExportSettings, values)
    if wanted.to is None and folder.is_dir() and not os.access(folder, os.W_OK):
        raise InputError(f"{folder} is read-only. Name a folder for the export with --to.")
    with read_run(folder) as run:
        result = finished_search(run)
        chosen = choose(result, wanted)
        stored, models, grounds = run.fact("settings"), run.models(), evidence(run, result, chosen)
        stored["user_columns"] = run.fact("user_columns") or []
        prompt = Prompt.parse(chosen.prompt, is_template=bool(stored.get("template")))
        examples = run.fact("examples")[prompt.show or stored["show"]][: prompt.examples] if prompt.examples else []
    if examples:
        grounds.warnings.append("The export holds items that real users chose, in settings.examples.")
    stored |= prompt.overrides | {"examples": examples}
    models = models.changed(recommender_model=prompt.model) if prompt.model else models
    model = models.model_for("recommender")
    method = answering(models, "recommender")
    ranker = RankerSettings.model_validate(
        stored
        | models.alone("recommender")
        | {
            "request_version": models.request_version,
            "rank_by": method if model.startswith("local:") else models.rank_by,
        }
    )
    request = first_request(prompt, model, ranker)
    own = next((name for name in ("template", "recommender") if stored.get(name)), None)
    is_plain = own != "template" and ranker.explain and not examples and ranker.rank_by in (None, "likelihood")
    file = ExportFile(
        format="evorec-export",
        version=PLAIN_VERSION if is_plain else VERSION,
        prompt_id=chosen.id,
        prompt=prompt.text,
        model=model,
        settings=ranker,
        template=ExportedRequest(
            text=prompt.template.unmarked if own == "template" else None,
            note=_NOTES.get(own or (model if model == "embedded" else method), _CHAT_NOTE),
            system=request.system,
            example_request=request.user,
            continuations=list(request.continuations),
        ),
        answer_schema=dict(request.schema) if request.schema else None,
        evidence=grounds,
    )
    written = write_export(file, result, Path(wanted.to or folder))
    written.request = prompt.overrides
    return written
