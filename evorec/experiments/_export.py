"""The report and export commands, which read a run and call no model."""

from pathlib import Path
from typing import Any

from evorec.experiments._config import parse
from evorec.experiments._exported import first_request
from evorec.models._settings import ModelSettings
from evorec.reports._export import ExportResult, choose, evidence, finished_search, write_export
from evorec.reports._export_format import VERSION, ExportFile, RankerSettings, Template
from evorec.reports._page import ReportResult, write_report
from evorec.reports._settings import ExportSettings
from evorec.runs._run import read_run

_CHAT_NOTE = "Send system, then a user message laid out as example_request. The answer numbers candidates from 1."
_NOTES = {
    "embedded": "The embedded model reads the prompt itself. This request is what a chat model would be sent instead.",
    "local": "Candidates are ranked by how much system and example_request raise the likelihood of each continuation.",
}


def report(folder: str | Path, /) -> ReportResult:
    """Writes report.html for a run, finished or not."""
    with read_run(Path(folder)) as run:
        finished = run.fact("result") is not None
        return ReportResult(report=str(write_report(run, Path(folder))), finished=finished)


def export(folder: str | Path, /, **settings: Any) -> ExportResult:
    """Writes export.json and front.csv, `to` a folder. `prompt_id` or `require` overrides the recommendation."""
    wanted = parse(ExportSettings, settings)
    with read_run(Path(folder)) as run:
        result = finished_search(run)
        chosen = choose(result, wanted)
        stored, grounds = run.fact("settings"), evidence(run, result, chosen)
    model = ModelSettings(model=stored["model"], recommender_model=stored["recommender_model"]).model_for("recommender")
    ranker = RankerSettings.model_validate(stored)
    request = first_request(chosen.prompt, model, ranker)
    file = ExportFile(
        format="evorec-export",
        version=VERSION,
        prompt_id=chosen.id,
        prompt=chosen.prompt,
        model=model,
        settings=ranker,
        template=Template(
            note=_NOTES.get(model.partition(":")[0], _CHAT_NOTE),
            system=request.system,
            example_request=request.user,
            continuations=list(request.continuations),
        ),
        answer_schema=dict(request.schema) if request.schema else None,
        evidence=grounds,
    )
    return write_export(file, result, Path(wanted.to or folder))
