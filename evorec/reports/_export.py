"""Choosing a prompt to ship, and writing it down with its evidence and the front."""

import csv
import io
import unicodedata
from pathlib import Path

from evorec.decisions import best_on_test, parse_limits, terms
from evorec.errors import InputError
from evorec.prompts import EXPORT_NAME, Evidence, ExportFile
from evorec.reports._front import Entry, entries
from evorec.results import EvolveResult, ExportResult, Recommendation
from evorec.runs import Run, replace_files
from evorec.settings import ExportSettings
from evorec.text import listed, printable

_FRONT_NAME = "front.csv"
_TEMPLATE_NAME = "evolved-template.txt"


def finished_search(run: Run) -> EvolveResult:
    if (command := run.fact("command")) != "evolve":
        raise InputError(f"{run.folder} was made by {command}, and has no front to export. Name an evolve run.")
    if (stored := run.fact("result")) is None:
        raise InputError(f"{run.folder} is unfinished, so no prompt is tested yet. Run: evorec resume {run.folder}")
    return EvolveResult.model_validate(stored)


def choose(result: EvolveResult, wanted: ExportSettings) -> Recommendation:
    prompts = {0: result.seed, **{each.id: each for each in result.front}}
    if wanted.prompt_id is not None:
        if wanted.require:
            raise InputError("--prompt-id and --require each choose the prompt. Give only one.")
        if wanted.prompt_id not in prompts:
            known = ", ".join(str(number) if number else "0 (the seed)" for number in prompts)
            raise InputError(f"Prompt {wanted.prompt_id} is not on the front. Choose from {known}.")
        return Recommendation(id=wanted.prompt_id, prompt=prompts[wanted.prompt_id].prompt, reason="chosen by its id")
    if not wanted.require:
        return result.recommended
    limits = parse_limits(wanted.require, result.seed.test)
    named, recommended = listed(wanted.require), result.recommended
    if recommended.id and all(limit.holds(prompts[recommended.id], result.seed) for limit in limits):
        return recommended.model_copy(update={"reason": f"{recommended.reason}; it meets {named}"})
    chosen = best_on_test(result.front, result.seed, limits, result.objectives[0], result.minimised)
    if chosen is None:
        raise InputError(f"Neither the seed nor any prompt of the front meets {named}. Loosen --require.")
    return chosen.model_copy(update={"reason": f"{chosen.reason} ({named})"})


def evidence(run: Run, result: EvolveResult, chosen: Recommendation) -> Evidence:
    warnings = result.warnings + ([result.stopped] if result.stopped else [])
    # A run that stored no choice picked its recommendation by test scores too.
    used_to_choose = chosen.id not in (0, result.choice)
    if used_to_choose:
        warnings.append(
            "The test users' scores were also used to choose this prompt, so its figures flatter it. "
            "For fresh evidence, give the limits to evolve with --require, or score it on other users."
        )
    entry = next(each for each in entries(result) if each.id == chosen.id)
    evolved = entry.on_front if entry.id else None
    return Evidence(
        reason=chosen.reason,
        verdict=evolved.verdict if evolved else "no_detectable_gain",
        summary=terms(evolved) if evolved else "This is the seed prompt, unchanged.",
        test=entry.test,
        difference=evolved.difference if evolved else None,
        seed_prompt=result.seed.prompt,
        seed_test=result.seed.test,
        audit=dict(entry.audit) if entry.audit else None,
        objectives=result.objectives,
        minimised=result.minimised,
        test_users=result.test_users,
        top_k=run.fact("settings")["top_k"],
        run=run.fact("id"),
        data=run.fact("data")["name"],
        data_fingerprint=run.fact("data")["fingerprint"],
        warnings=warnings,
        used_to_choose=used_to_choose,
    )


def write_export(file: ExportFile, result: EvolveResult, folder: Path) -> ExportResult:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        # With a byte order mark, without which Excel misreads UTF-8.
        files = {
            EXPORT_NAME: f"{file.model_dump_json(indent=2, ensure_ascii=True)}\n".encode(),
            _FRONT_NAME: _front_csv(result, file.prompt_id).encode("utf-8-sig"),
            _TEMPLATE_NAME: None if file.template.text is None else file.prompt.encode(),
        }
        replace_files(folder, files, private=False)
    except OSError as error:
        raise InputError(f"{folder} cannot be written to ({error.strerror}). Choose another --to.") from error
    return ExportResult(
        export=str(folder / EXPORT_NAME),
        front=str(folder / _FRONT_NAME),
        template=str(folder / _TEMPLATE_NAME) if files[_TEMPLATE_NAME] else None,
        prompt_id=file.prompt_id,
        prompt=file.prompt,
        reason=file.evidence.reason,
        summary=file.evidence.summary,
        warnings=file.evidence.warnings,
    )


def _front_csv(result: EvolveResult, exported: int) -> str:
    """The prompt comes first: a spreadsheet that splits at semicolons honours quotes only at the start of a line."""
    measures = list(result.seed.test)
    headings = ["prompt", "id", "role", "exported", "verdict"]
    headings += [name + part for name in measures for part in ("", "_low", "_high")]
    headings += [f"{name}_change{part}" for name in measures for part in ("", "_low", "_high")]
    text = io.StringIO()
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(map(_inert, headings))
    writer.writerows(_row(entry, measures, exported) for entry in entries(result))
    return text.getvalue()


def _row(entry: Entry, measures: list[str], exported: int) -> list[str | float | None]:
    evolved = entry.on_front
    estimates = [entry.test[name] for name in measures]
    estimates += [evolved.difference[name] for name in measures if evolved]
    figures = [round(figure, 6) for each in estimates for figure in (each.mean, each.low, each.high)]
    blanks = [None] * (6 * len(measures) - len(figures))
    verdict = evolved.verdict if evolved else None
    return [_inert(entry.text), entry.id, entry.role, int(entry.id == exported), verdict, *figures, *blanks]


def _inert(cell: str) -> str:
    """An apostrophe before whatever a spreadsheet would run as a formula, full-width signs included."""
    cell = printable(cell)
    is_formula = unicodedata.normalize("NFKC", cell).lstrip().startswith(("=", "+", "-", "@"))
    return "'" * is_formula + cell
