"""The results that are only printed: those of the commands that start no run, and of training."""

import shlex
from pathlib import Path

from evorec.data import DataSummary
from evorec.reports._document import Block, Command, Document, Quote, Section, Table, change, describe
from evorec.reports._online import describe_online, plan_line
from evorec.reports._shared import faults_in_words, spending, usage_lines
from evorec.results import (
    AskResult,
    CallsResult,
    CompareResult,
    DryRun,
    ExamplesResult,
    ExportResult,
    MemoryResult,
    ReportResult,
    TrainResult,
)
from evorec.text import listed, one_line

_ANSWERS_SHOWN = 50

describe.register(describe_online)


@describe.register
def _train(result: TrainResult) -> Document:
    first = f"Their first choice between two items was right {result.first_choice} of the time; chance is 0.5."
    use = f"They are snapshot {result.snapshot}. Check them with evorec fidelity, and use them with"
    details: list[Block] = [
        first if result.first_choice else "",
        Command(use, f"--agents {shlex.quote(result.agents)}"),
    ]
    return Document(f"{result.users:,} user agents learned from {result.interactions:,} interactions", details=details)


@describe.register
def _ask(result: AskResult) -> Document:
    asked = f'"{one_line(result.question, 200)}"' if result.question else f"why they would take or skip {result.item}"
    said = (
        line
        for each in result.answers[:_ANSWERS_SHOWN]
        for line in (f"User {each.user}", Quote(each.answer or "(no usable answer)"))
    )
    rest = f"All {len(result.answers):,} answers are in {Path(result.out, 'answers.csv')}."
    details = ["These are simulated users, who know only their memories.", rest]
    return Document(f"Asked {asked}", details=details, sections=[Section("answers", "Answers", list[Block](said))])


@describe.register
def _dry_run(result: DryRun) -> Document:
    table = Table([("estimate", spending(result.estimate)), ("upper bound", spending(result.upper_bound))])
    return Document(f"The run would make about {result.estimate.calls:,} calls", details=[table])


@describe.register
def _data(result: DataSummary) -> Document:
    counts, lengths = ("users", "items", "interactions"), result.history_length
    details: list[Block] = [
        Table((name, {"as read": getattr(result, name), "kept": getattr(result.kept, name)}) for name in counts),
        f"Density: {result.density:.3%}. Categories: {result.categories:,}. Reviews: {result.reviews:,}.",
        f"History length: {lengths.min:,} to {lengths.max:,}, median {lengths.median:g}, mean {lengths.mean:.1f}.",
        f"Long tail: {result.long_tail_items:,} items, with {result.long_tail_share:.1%} of the interactions.",
    ]
    return Document(result.name, details=[*details, *result.notes, *(f"Warning: {each}" for each in result.warnings)])


@describe.register
def _memory(result: MemoryResult) -> Document:
    texts = [
        (f"{'Item' if each.part == 'item' else 'User'} {each.agent}: {each.part.replace('_', '-')} memory", each.text)
        for each in result.memories
    ]
    for number, each in enumerate(result.changes, 1):
        lines = [*(f"+ {text}" for text in each.added), *(f"- {text}" for text in each.removed)]
        texts.append(
            (f"Change {number}{each.user and f', user {each.user}'}: {each.cause}", "\n".join(lines) or "(reordered)")
        )
    return Document(
        f"Snapshot {result.snapshot} of {len(result.snapshots)}: {result.users:,} users, {result.items:,} items",
        details=[] if result.memories else ["No memory to show. Use --user ID, --item ID or --search WORDS."],
        sections=[Section("memory", title, [Quote(text)]) for title, text in texts],
    )


@describe.register
def _report(result: ReportResult) -> Document:
    if result.finished:
        return Document(f"Report: {result.report}")
    state = "a run in progress, which refreshes itself" if result.state == "running" else "an unfinished run"
    return Document(
        f"Report of {state}: {result.report}", details=[str(result.progress or ""), *usage_lines(result.usage)]
    )


@describe.register
def _examples(result: ExamplesResult) -> Document:
    audit = Command(
        "They teach lists. Audit the tuned model with:", "--model local:FOLDER --rank-by list --audience test"
    )
    return Document(
        f"Wrote {result.examples:,} examples to {result.file}",
        details=["Each holds the items of one search user.", audit],
    )


@describe.register
def _export(result: ExportResult) -> Document:
    request = ", ".join(f"{name} to {value}" for name, value in result.request.items())
    details: list[Block] = [
        Quote(result.prompt),
        request and f"It also sets {request}.",
        result.summary,
        plan_line(result.plan),
        *(f"Warning: {each}" for each in result.warnings),
        f"Your template: {result.template}" if result.template else "",
        f"The front: {result.front}",
        Command("Rank with it:", f"evorec.load_export({result.export!r}).rank(history, candidates)"),
    ]
    return Document(
        f"Exported: {f'prompt {result.prompt_id}, ' if result.prompt_id else ''}{result.reason}", details=details
    )


@describe.register
def _calls(result: CallsResult) -> Document:
    sections = []
    for each in result.calls:
        title = ", ".join(filter(None, [each.role, each.phase, each.label, each.user and f"user {each.user}"]))
        faults = faults_in_words(each.faults)
        request = (
            Quote(each.request) if each.request is not None else "The release that made this run stored no requests."
        )
        blocks: list[Block] = [request, f"The answer{faults and f' ({faults})'}:", Quote(each.answer or "(nothing)")]
        sections.append(Section("call", f"A request: {title}", blocks))
    more = (
        f"These are the first {len(result.calls):,}. Raise --limit for more."
        if len(result.calls) < result.matching
        else ""
    )
    faults = listed(f"{name} ({count:,})" for name, count in result.faults.items())
    details = [more, faults and f"For --fault, the run has {faults}."]
    headline = (
        f"{result.matching:,} of {result.total:,} calls match" if result.total else "The run called no language model"
    )
    return Document(headline, details=details, sections=sections)


@describe.register
def _compare(result: CompareResult) -> Document:
    kinds = listed(dict.fromkeys(each.kind for each in result.changes))
    headline = f"The runs differ in {kinds}" if kinds else "The runs have the same data, settings, model and prompt"
    comparable = sum(each.comparable for each in result.scores)
    reasons = {
        each.reason: [its.measure for its in result.scores if its.reason == each.reason] for each in result.scores
    }
    details = [
        f"{comparable} of {len(result.scores)} scores can be compared."
        if result.scores
        else "They share no score of a recommender."
    ]
    details += [f"Do not compare {listed(names)}: {reason}." for reason, names in reasons.items() if reason]
    changed: list[Block] = []
    for each in result.changes:
        if each.kind == "prompt":
            changed += ["The prompt was:", Quote(str(each.before)), "and is:", Quote(str(each.after))]
        else:
            values = f"{one_line(str(each.before), 80)} became {one_line(str(each.after), 80)}"
            changed.append(f"{each.name}: {'changed' if each.before is None is each.after else values}")
    scores = Table(
        (
            each.measure,
            {"first": each.before, "second": each.after, "second less first": change(each.difference, each.standing)},
        )
        for each in result.scores
    )
    paired = f"Differences are paired over {result.users:,} users, and allow for the number of measures." * bool(
        comparable
    )
    sections = [
        Section("changes", "What changed", changed),
        Section("scores", "Scores", [scores, paired] if result.scores else []),
    ]
    return Document(headline, details=details, sections=[each for each in sections if each.blocks])
