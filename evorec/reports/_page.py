"""report.html: one file that works offline, for a finished run or an unfinished one."""

import functools
import shlex
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

from evorec import decisions
from evorec.errors import InputError
from evorec.memory import Change
from evorec.reports import _audit, _changed_lists, _charts, _document, _evolve, _excerpts, _shared, _simulate
from evorec.reports._ancestry import Ancestry, word_difference
from evorec.reports._front import entries, prompt_label
from evorec.reports._online import with_online_test
from evorec.reports._summary import SUMMARY_NAME, markdown_summary
from evorec.results import (
    AskResult,
    AuditResult,
    BenchResult,
    EvolveResult,
    FidelityResult,
    Result,
    RunProgress,
    SimulateResult,
    TrainResult,
)
from evorec.runs import Run
from evorec.text import printable

if TYPE_CHECKING:
    import jinja2

_TEMPLATES = Path(__file__).with_name("templates")
_RESULTS: dict[str, type[Result]] = {
    "evolve": EvolveResult,
    "simulate": SimulateResult,
    "train": TrainResult,
    "ask": AskResult,
    "fidelity": FidelityResult,
    "audit": AuditResult,
    "bench": BenchResult,
}


def write_report(run: Run, folder: Path, *, is_live: bool = False) -> Path:
    """A live run's page reloads itself, and the run writes it again as it goes."""
    command, stored, settings = run.fact("command"), run.fact("result"), run.fact("settings")
    result = _RESULTS[command].model_validate(stored | {"out": str(folder)}) if stored else None
    document, progress = result and _document.describe(result), run.fact("progress")
    if document and isinstance(result, EvolveResult):
        document = with_online_test(document, run, result)
    snapshot = getattr(result, "snapshot", None) or settings.get("snapshot")
    page = (
        _environment()
        .select_template([f"{command if result else 'unfinished'}.html", "base.html"])
        .render(
            run=run,
            command=command,
            folder=shlex.quote(str(folder)),
            settings=settings,
            result=result,
            document=document,
            is_live=is_live and not result,
            progress=progress and RunProgress(**progress),
            usage=result.usage if result else run.journal.usage(),
            ancestry=Ancestry(run.prompts()),
            memory_changes=result and _excerpts.memory_changes(folder, snapshot, _excerpts.sample_users(run)),
        )
    )
    if document and command == "simulate":
        run.write_file(SUMMARY_NAME, markdown_summary(document))
    path = run.write_file("report.html", page)
    return write_report(run, folder) if not stored and run.fact("result") else path  # it finished meanwhile


def notebook_view(result: object) -> str:
    warnings = result.warnings if isinstance(result, Result) else []
    return _environment().get_template("notebook.html").render(document=_document.describe(result), warnings=warnings)


@functools.cache
def _environment() -> "jinja2.Environment":
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_TEMPLATES),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=_inert,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(
        asset=lambda name: (_TEMPLATES / name).read_text(encoding="utf-8"),
        audit=_audit,
        changed_lists=_changed_lists,
        charts=_charts,
        decision=decisions,
        entries=entries,
        evolve=_evolve,
        excerpts=_excerpts,
        layout=_document,
        memory_change=lambda before, after: Change.between(("short_term", ""), before, after, "", "", ""),
        plotly=_plotly,
        prompt_label=prompt_label,
        shared=_shared,
        simulate=_simulate,
        word_difference=word_difference,
        zip=zip,
    )
    return environment


def _inert(value: Any) -> Any:
    """Escaping stops markup; this also stops the marks that reorder text. Our own markup is a subclass of str."""
    return printable(value) if type(value) is str else value


def _plotly() -> str:
    """Plotly's script, found without importing the package, which takes longer than the whole report."""
    package = find_spec("plotly")
    if package is None or package.origin is None:
        raise InputError("The report needs plotly, which is not installed. Run: pip install plotly")
    return (Path(package.origin).parent / "package_data" / "plotly.min.js").read_text(encoding="utf-8")
