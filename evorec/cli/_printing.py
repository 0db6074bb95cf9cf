"""Each command's result, for reading."""

from collections.abc import Sequence
from functools import singledispatch
from pathlib import Path

from pydantic import BaseModel

from evorec.cli._audit_printing import show_audit
from evorec.cli._layout import finding, heading, line, quoted, table
from evorec.data import DataSummary
from evorec.decisions import carry_over_line, no_reranking_line, real_line, standings
from evorec.metrics import signed
from evorec.prompts import changeable_text
from evorec.reports import (
    AUC,
    HEADINGS,
    HYPERVOLUME,
    NDCG,
    OVERALL,
    bench_finding,
    cells,
    fidelity_finding,
    followed,
    serving_rows,
    simulate_finding,
    simulate_labels,
    transcript_text,
)
from evorec.results import (
    AuditResult,
    BenchResult,
    DryRun,
    EvolveResult,
    ExamplesResult,
    ExportResult,
    FidelityResult,
    FrontPrompt,
    MemoryResult,
    ReportResult,
    Result,
    Segment,
    SimulateResult,
    TrainResult,
)
from evorec.text import one_line


def show(result: BaseModel, transcripts: int = 0) -> None:
    body(result)
    if isinstance(result, SimulateResult):
        for transcript in result.transcripts[: transcripts * sum(not each.control for each in result.results)]:
            line("\n" + transcript_text(transcript).rstrip())
    if isinstance(result, Result):
        _footer(result)


@singledispatch
def body(result: BaseModel) -> None:
    raise TypeError(f"No layout for {type(result).__name__}")


@body.register
def _evolve(result: EvolveResult) -> None:
    if first := no_reranking_line(result.no_reranking):
        heading(first)
    heading(f"The front on {result.test_users} held-out users, with 95% intervals")
    rows = [("seed", result.seed), *((str(each.id), each) for each in result.front if each.id)]
    baselines = [(each.prompt, each) for each in result.baselines]
    table(["prompt", *result.seed.test], ([label, *each.test.values()] for label, each in rows + baselines))
    line("The seed is itself on the front.\n" * any(each.id == 0 for each in result.front))
    for label, each in rows:
        line(f"Prompt {label}" if label != "seed" else "Seed", "bold")
        quoted(changeable_text(each.prompt))
        if isinstance(each, FrontPrompt):
            line(f"    It {standings(each)}.", "dim")

    if choice := next((each for each in result.front if each.id and each.id == result.choice), None):
        _segments(f"prompt {choice.id} less the seed", choice.segments)

    if result.audit:
        heading("Audit")
        shown = ("ndcg", "serendipity", "cand_dif", "hallucination")
        table(["prompt", *shown], ([each or "seed", *map(found.get, shown)] for each, found in result.audit.items()))

    _rounds(result)
    heading("How sure is this?")
    line("Gains: surely better than the seed. Holds: no sure gain, and no loss that matters.")
    line("May lose: a loss that matters is not ruled out. Loses: that, and it is surely worse.")
    volume = result.hypervolume
    line(
        f"{HYPERVOLUME} The front has {volume.search:.3f} on search users and {volume.test:.3f} on test users, "
        f"a gap of {volume.search - volume.test:+.3f}. The seed alone has {volume.seed:.3f}."
    )
    if result.real_engagement:
        line(real_line(result.real_engagement))
    if result.carry_over:
        line(carry_over_line(result.carry_over))
    detectable = ", ".join(f"{name} {gain:.3f}" for name, gain in result.detectable_gain.items())
    line(f"Smallest gains that {result.test_users} test users would detect four times in five: {detectable}.")

    heading(f"Verdict: {result.verdict}")
    line(result.summary)
    chosen = result.recommended
    heading(f"Recommended: {f'prompt {chosen.id}, ' if chosen.id else ''}{chosen.reason}")
    quoted(chosen.prompt)


@body.register
def _simulate(result: SimulateResult) -> None:
    labels = simulate_labels(result)
    heading(f"Scores on {result.test_users} users, with 95% intervals")
    measures = list(result.results[0].test)
    rows: list[list[object]] = [[name, *(each.test[name] for each in result.results)] for name in measures]
    if result.results[0].coverage is not None:
        rows.append(["catalogue shown", *(f"{each.coverage:.1%}" for each in result.results)])
    if any(each.serving for each in result.results):
        rows += [[name, *cells] for name, cells in serving_rows(result).items()]
    table(["", *labels], rows)
    if differences := [each.difference for each in result.results if each.difference]:
        heading(f"Paired differences from {labels[0]}")
        table(["", *labels[1:]], ([name, *(signed(each[name]) for each in differences)] for name in measures))
    for label, each in zip(labels, result.results, strict=True):
        _segments(f"{label} less {labels[0]}" if each.difference else label, each.segments)
    _rounds(result)
    for label, each in zip(labels, result.results, strict=True):
        if each.kind == "prompt":
            heading(label[0].upper() + label[1:])
            quoted(each.prompt)
    if result.snapshot:
        line(f"\nThe memories are snapshot {result.snapshot} of {Path(result.out, 'agents.db')}.")
    finding(simulate_finding(result))


@body.register
def _train(result: TrainResult) -> None:
    heading(f"{result.users:,} user agents learned from {result.interactions:,} interactions")
    if result.first_choice:
        line(f"Their first choice between two items was right {result.first_choice} of the time; chance is 0.5.")
    line(f"They are snapshot {result.snapshot}. Use them with --agents {result.agents}")


@body.register
def _fidelity(result: FidelityResult) -> None:
    for negatives, rankers in result.ranking.items():
        heading(f"Ranking the real next item, with {negatives} negatives")
        gains = {name: signed(gain) for name, gain in result.advantage[negatives].items()}
        table(
            ["", *rankers["agents"], "agents' gain at 10"],
            ([name, *scores.values(), gains.get(name)] for name, scores in rankers.items()),
        )
    for negatives, tests in result.taste.items():
        heading(f"Taste test with {negatives} negatives: balanced accuracy, where chance is 0.5")
        judges = next(iter(tests.values()))
        table(
            ["", *tests], ([judge, *(test[judge]["balanced_accuracy"] for test in tests.values())] for judge in judges)
        )
    for negatives, agreement in result.agreement.items():
        heading(
            f"Ordering recommenders with {negatives} negatives: rank correlation {agreement.correlation or 'undefined'}"
        )
        table(["", "engagement", "accuracy"], ([name, *each.values()] for name, each in agreement.recommenders.items()))
    line(f"\nThe agents' position bias (CandDif at 5): {result.position_bias}. {result.users} users; 95% intervals.")
    line(NDCG)
    if scores := result.responses:
        heading(f"Foretelling {scores['agents'].responses:,} real responses of {scores['agents'].users:,} users")
        table(
            ["", "AUC", "AUC within a user", "Brier score", "error in stars"],
            ([name, each.auc, each.user_auc, each.brier, each.stars_error] for name, each in scores.items()),
        )
        line(AUC)
    if real := result.real_engagement:
        heading(f"Engagement against the real one, over {len(real.recommenders)} recommenders and {real.users:,} users")
        table(
            ["", "simulated", "real"],
            ([one_line(name, 50), *each.values()] for name, each in real.recommenders.items()),
        )
        line()
        table(
            ["judge", "rank correlation", "error in level"],
            ([name, each.correlation, each.level_error] for name, each in real.judges.items()),
        )
    finding(fidelity_finding(result))


body.register(AuditResult, show_audit)


@body.register
def _bench(result: BenchResult) -> None:
    several_seeds = len(result.runs) > len(result.rows)
    heading("RSBench" + ": mean ± standard deviation over seeds" * several_seeds)
    table(HEADINGS, map(cells, result.rows))
    line(f"\n{HYPERVOLUME} Validation hypervolume (HV) comes from sessions that no search saw.")
    finding(bench_finding(result))


@body.register
def _dry_run(result: DryRun) -> None:
    table(
        ["", "calls", "input tokens", "output tokens", "cost"],
        (
            [label, f"{each.calls:,}", f"{each.input_tokens:,}", f"{each.output_tokens:,}", _dollars(each.cost)]
            for label, each in (("estimate", result.estimate), ("upper bound", result.upper_bound))
        ),
    )


@body.register
def _data(result: DataSummary) -> None:
    heading(result.name)
    kept, lengths = result.kept, result.history_length
    counts = ("users", "items", "interactions")
    table(
        ["", "as read", "kept"], ([name, f"{getattr(result, name):,}", f"{getattr(kept, name):,}"] for name in counts)
    )
    line(f"\nDensity: {result.density:.3%}. Categories: {result.categories:,}. Reviews: {result.reviews:,}.")
    line(f"History length: {lengths.min:,} to {lengths.max:,}, median {lengths.median:g}, mean {lengths.mean:.1f}.")
    line(f"Long tail: {result.long_tail_items:,} items, with {result.long_tail_share:.1%} of the interactions.")
    for note in [*result.notes, *(f"Warning: {warning}" for warning in result.warnings)]:
        line(note)


@body.register
def _memory(result: MemoryResult) -> None:
    line(f"Snapshot {result.snapshot} of {len(result.snapshots)}: {result.users:,} users, {result.items:,} items.")
    for memory in result.memories:
        heading(f"{'Item' if memory.part == 'item' else 'User'} {memory.agent}: {memory.part.replace('_', '-')} memory")
        quoted(memory.text)
    for number, change in enumerate(result.changes, 1):
        heading(f"Change {number}{f', user {change.user}' if change.user else ''}: {change.cause}")
        quoted(
            "\n".join([*(f"+ {text}" for text in change.added), *(f"- {text}" for text in change.removed)])
            or "(reordered)"
        )
    if not result.memories:
        line("No memory to show. Use --user ID, --item ID or --search WORDS.")


@body.register
def _report(result: ReportResult) -> None:
    line(f"Report{'' if result.finished else ' of an unfinished run'}: {result.report}")


@body.register
def _examples(result: ExamplesResult) -> None:
    line(f"Wrote {result.examples:,} examples to {result.file}. Each holds the items of one search user.")
    line("They teach lists. Audit the tuned model with: --model local:FOLDER --rank-by list --audience test")


@body.register
def _export(result: ExportResult) -> None:
    heading(f"Exported: {f'prompt {result.prompt_id}, ' if result.prompt_id else ''}{result.reason}")
    quoted(result.prompt)
    if result.request:
        line(f"It also sets {', '.join(f'{name} to {value}' for name, value in result.request.items())}.")
    line(f"{result.summary}\n")
    for warning in result.warnings:
        line(f"Warning: {warning}", "yellow")
    if result.template:
        line(f"Your template: {result.template}")
    line(f"The front: {result.front}\nRank with it: evorec.load_export({result.export!r}).rank(history, candidates)")


def _rounds(result: EvolveResult | SimulateResult) -> None:
    entries = followed(result)
    if not (runs := [entry.long_run for _, entry in entries if entry.long_run]):
        return
    labels, rounds, measures = [label for label, _ in entries], entries[0][1].rounds, list(runs[0].overall)
    span = f"Rounds {rounds[0].round} to {rounds[-1].round}" if rounds[1:] else f"Round {rounds[0].round}"
    heading(f"{span}, with 95% intervals over {runs[0].worlds} world{'s' * (runs[0].worlds > 1)}")
    table(["", *labels], ([name, *(each.overall.get(name) for each in runs)] for name in measures))
    if differences := [each.difference for each in runs if each.difference]:
        heading(f"Over the rounds, differences from {labels[0]}")
        table(
            ["", *labels[1:]],
            ([name, *(signed(each[name]) if name in each else None for each in differences)] for name in measures),
        )
    line(f"{OVERALL} The report draws the curves.")
    line(runs[0].assumptions)


def _segments(title: str, segments: Sequence[Segment]) -> None:
    if segments:
        heading(f"By group of users: {title}")
        cells = ([*map(signed, each.difference.values())] or each.scores.values() for each in segments)
        table(
            ["", "users", *(segments[0].difference or segments[0].scores)],
            ([f"{each.column}: {each.group}", each.users, *its] for each, its in zip(segments, cells, strict=True)),
        )


def _footer(result: Result) -> None:
    usage = result.usage
    if usage.calls:
        heading(f"{usage.calls:,} calls, {usage.input_tokens + usage.output_tokens:,} tokens, {_dollars(usage.cost)}")
        table(
            ["role", "phase", "calls", "input", "output", "cost"],
            (
                [u.role, u.phase, f"{u.calls:,}", f"{u.input_tokens:,}", f"{u.output_tokens:,}", _dollars(u.cost)]
                for u in usage.lines
            ),
        )
    if usage.unconfirmed_tokens:
        line(
            f"Attempts that reported no usage may have cost up to {usage.unconfirmed_tokens:,} "
            f"more tokens ({_dollars(usage.unconfirmed_cost)})."
        )
    for role, faults in usage.faults.items():
        calls = sum(each.calls for each in usage.lines if each.role == role)
        line(
            f"Faults in the {role}'s {calls:,} answers: "
            + ", ".join(f"{count:,} {name}" for name, count in faults.items())
        )
    line()
    for note in result.notes:
        line(note)
    for warning in result.warnings:
        line(f"Warning: {warning}", "yellow")
    line(f"Report: {Path(result.out, 'report.html')}")


def _dollars(cost: float | None) -> str:
    return "price unknown" if cost is None else f"${cost:,.4f}"
