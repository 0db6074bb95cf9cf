"""report.html: one file that works offline, for a finished run or an unfinished one."""

import functools
import shlex
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

from evorec import decisions
from evorec.errors import InputError
from evorec.memory import Change
from evorec.reports import _bench_tables, _changed_lists, _charts, _excerpts, _glossary
from evorec.reports._ancestry import Ancestry, word_difference
from evorec.reports._audit_finding import audit_finding
from evorec.reports._bench_finding import bench_finding
from evorec.reports._fidelity_finding import NEGATIVES, fidelity_finding
from evorec.reports._front import entries, prompt_label
from evorec.reports._simulate_finding import followed, serving_rows, simulate_finding, simulate_labels
from evorec.reports._summary import SUMMARY_NAME, markdown_summary
from evorec.results import AuditResult, BenchResult, EvolveResult, FidelityResult, Result, SimulateResult, TrainResult
from evorec.runs import Run
from evorec.text import listed, printable

if TYPE_CHECKING:
    import jinja2

_TEMPLATES = Path(__file__).with_name("templates")
# Each command has a template of its own name.
_RESULTS: dict[str, type[Result]] = {
    "evolve": EvolveResult,
    "simulate": SimulateResult,
    "train": TrainResult,
    "fidelity": FidelityResult,
    "audit": AuditResult,
    "bench": BenchResult,
}


def write_report(run: Run, folder: Path) -> Path:
    command, stored, settings = run.fact("command"), run.fact("result"), run.fact("settings")
    result = _RESULTS[command].model_validate(stored) if stored else None
    users = _excerpts.sample_users(run)
    snapshot = getattr(result, "snapshot", None) or settings.get("snapshot")
    template = _environment().get_template(f"{command if result else 'unfinished'}.html")
    page = template.render(
        run=run,
        command=command,
        folder=shlex.quote(str(folder)),
        settings=settings,
        result=result,
        usage=result.usage if result else run.journal.usage(),
        ancestry=Ancestry(run.prompts()),
        memory_changes=_excerpts.memory_changes(folder, snapshot, users),
    )
    if isinstance(result, SimulateResult):
        run.write_file(SUMMARY_NAME, markdown_summary(result))
    return run.write_file("report.html", page)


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
        bench_tables=_bench_tables,
        changed_lists=_changed_lists,
        charts=_charts,
        decision=decisions,
        entries=entries,
        excerpts=_excerpts,
        listed=listed,
        NEGATIVES=NEGATIVES,
        memory_change=lambda before, after: Change.between(("short_term", ""), before, after, "", "", ""),
        plotly=_plotly,
        prompt_label=prompt_label,
        terms=_glossary,
        word_difference=word_difference,
        zip=zip,
    )
    wording = (
        audit_finding,
        bench_finding,
        fidelity_finding,
        simulate_finding,
        followed,
        serving_rows,
        simulate_labels,
    )
    environment.globals.update({each.__name__: each for each in wording})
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
