"""Choosing a prompt to ship, and writing it down with its evidence and the front."""

import csv
import io
from contextlib import suppress
from pathlib import Path

import evorec
from evorec.decisions import best_on_test, online_plan, parse_limits, terms
from evorec.errors import InputError
from evorec.models import chosen_options
from evorec.prompts import Prompt
from evorec.recommenders import Display
from evorec.reports import Entry, entries
from evorec.results import EXPORT_NAME, EvolveResult, ExportResult, Recommendation
from evorec.runs import Run, record_as_written, replace_files
from evorec.runtime import answering
from evorec.serving._format import TEMPLATE_NAME, VERSION, Arm, Evidence, Example, ExportFile, RankerSettings
from evorec.serving._reading import as_first_released, read_export
from evorec.settings import ExportSettings
from evorec.text import inert_cell, listed

_FRONT_NAME = "front.csv"
_NOTES = {
    "list": "Send system, then a user message laid out as example_request. The answer numbers candidates from 1.",
    "template": "text is your template with its evolved words. example_request is what it gives for made-up items.",
    "recommender": "Hand the prompt to your own pipeline. This request was never sent.",
    "embedded": "The embedded model reads the prompt itself. This request is what a chat model would be sent instead.",
    "pointwise": "Send example_request with each continuation as its last line. Rank by the odds of Yes.",
    "likelihood": "Rank by how much system and example_request raise the likelihood of each continuation.",
}


def write_export(run: Run, wanted: ExportSettings, folder: Path) -> ExportResult:
    result = EvolveResult.model_validate(run.result("evolve"))
    is_template = bool(run.fact("settings").get("template"))
    chosen = chosen_prompt(result, wanted)
    prompt, seed = (Prompt.parse(each.prompt, is_template=is_template) for each in (chosen, result.seed))
    file = ExportFile(
        format="evorec-export",
        version=VERSION,
        evorec=evorec.__version__,
        **dict(_arm(run, chosen.id, prompt)),
        evidence=_evidence(run, result, chosen),
        seed=_arm(run, 0, seed) if chosen.id else None,
        plan=online_plan(run, result, chosen.id),
    )
    if private := bool(prompt.examples or seed.examples):
        file.evidence.warnings.append("The export holds items that real users chose, in settings.examples.")
    files = {
        # With a byte order mark, without which Excel misreads UTF-8.
        _FRONT_NAME: _front_csv(result, chosen.id).encode("utf-8-sig"),
        TEMPLATE_NAME: prompt.text.encode() if prompt.is_template else None,
        EXPORT_NAME: f"{file.model_dump_json(indent=2, ensure_ascii=True)}\n".encode(),
    }
    try:
        folder.mkdir(parents=True, exist_ok=True)
        _recognise_old_export(folder)
        replace_files(folder, files, private=private)
    except OSError as error:
        raise InputError(
            f"{folder} cannot be written to ({error.strerror}). Fix that, or choose another --to."
        ) from error
    return ExportResult(
        export=str(folder / EXPORT_NAME),
        front=str(folder / _FRONT_NAME),
        template=str(folder / TEMPLATE_NAME) if prompt.is_template else None,
        prompt_id=chosen.id,
        prompt=prompt.text,
        request=prompt.overrides,
        plan=file.plan,
        **file.evidence.model_dump(include={"reason", "summary", "warnings"}),
    )


def _arm(run: Run, prompt_id: int, prompt: Prompt) -> Arm:
    stored, models = run.fact("settings") | prompt.overrides, run.models()
    models = models.changed(recommender_model=prompt.model) if prompt.model else models
    spec, method = models.spec("recommender"), answering(models, "recommender")
    examples = run.fact("examples")[stored["show"]][: prompt.examples] if prompt.examples else []
    stored |= {"examples": examples, "user_columns": run.fact("user_columns") or [], **models.alone("recommender")}
    settings = RankerSettings.model_validate(stored | {"rank_by": method if spec.kind == "local" else models.rank_by})
    request = Display.of(settings, settings.user_columns).request(prompt, method)
    options = chosen_options(spec.endpoint) if spec.endpoint else []
    if run.fact("version") == "0.1.0":
        request, options = as_first_released(prompt, str(spec), settings, run.fact("wording"))
    kind = next((name for name in ("template", "recommender") if stored.get(name)), spec.kind)
    text = prompt.template.unmarked if prompt.is_template else None
    return Arm(
        prompt_id=prompt_id,
        prompt=prompt.text,
        model=str(spec),
        model_options=options,
        settings=settings,
        request=request,
        template=Example.of(request, prompt.text, settings, _NOTES.get(kind, _NOTES[method]), text),
        answer_schema=request.answer_schema,
    )


def _recognise_old_export(folder: Path) -> None:
    """Release 0.1 kept no record of its files. They may be replaced if nothing in them shows an edit."""
    with suppress(InputError, FileNotFoundError):
        if (old := read_export(folder / EXPORT_NAME)).version < VERSION and old.is_as_scored:
            own = {EXPORT_NAME: (folder / EXPORT_NAME).read_bytes(), TEMPLATE_NAME: old.prompt.encode()}
            record_as_written(folder, own)
            if b'"prompt","id","role"' in (front := (folder / _FRONT_NAME).read_bytes())[:100]:
                record_as_written(folder, {_FRONT_NAME: front})


def chosen_prompt(result: EvolveResult, wanted: ExportSettings) -> Recommendation:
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


def _evidence(run: Run, result: EvolveResult, chosen: Recommendation) -> Evidence:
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
        verdict="rehearsal" if result.rehearsal else evolved.verdict if evolved else "no_detectable_gain",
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


def _front_csv(result: EvolveResult, exported: int) -> str:
    """The prompt comes first: a spreadsheet that splits at semicolons honours quotes only at the start of a line."""
    measures = list(result.seed.test)
    headings = ["prompt", "id", "role", "exported", "verdict"]
    headings += [name + part for name in measures for part in ("", "_low", "_high")]
    headings += [f"{name}_change{part}" for name in measures for part in ("", "_low", "_high")]
    text = io.StringIO()
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(map(inert_cell, headings))
    writer.writerows(_row(entry, measures, exported) for entry in entries(result))
    return text.getvalue()


def _row(entry: Entry, measures: list[str], exported: int) -> list[str | float | None]:
    evolved = entry.on_front
    estimates = [entry.test[name] for name in measures]
    estimates += [evolved.difference[name] for name in measures if evolved]
    figures = [round(figure, 6) for each in estimates for figure in (each.mean, each.low, each.high)]
    blanks = [None] * (6 * len(measures) - len(figures))
    verdict = evolved.verdict if evolved else None
    return [inert_cell(entry.text), entry.id, entry.role, int(entry.id == exported), verdict, *figures, *blanks]
