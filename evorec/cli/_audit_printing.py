"""An audit's findings, for reading."""

from collections.abc import Mapping, Sequence

from evorec.audit import Findings, Hallucinations, Variant
from evorec.cli._layout import finding, heading, line, quoted, table
from evorec.metrics import signed
from evorec.reports import audit_finding, meaning
from evorec.results import AuditResult

_SIDE_BY_SIDE = 3  # as many estimates as an 80-column terminal holds

Labelled = Sequence[tuple[str, Findings]]


def show_audit(result: AuditResult) -> None:
    label = "prompt" if result.kind == "prompt" else result.subject
    audited: Labelled = [(label, result), *((each.subject, each) for each in result.baselines)]
    if result.kind == "prompt":
        heading("Prompt")
        quoted(result.subject)
    sample = result.sample
    heading(f"{result.setting.capitalize()} {result.candidates} candidates: top {result.top_k}, with 95% intervals")
    show_metrics(audited)
    line(
        f"\n{sample.users:,} of {sample.population:,} users, taken at draw {sample.draws} "
        f"(Kolmogorov-Smirnov p = {min(sample.p_values.values()):.2f})."
    )
    if result.pool_recall:
        line(f"The pool holds the true item for {result.pool_recall} of them, which caps the hit rate.")
    if result.baselines:
        heading(f"Paired differences: {label} less each baseline")
        _columns([(b.subject, {name: signed(gap) for name, gap in b.difference.items()}) for b in result.baselines])
    _probes(result, audited)
    if result.skipped:
        heading("Not measured")
        for name, reason in result.skipped.items():
            line(f"{name}: {reason}")
    heading("What the measures mean")
    for name in [*result.metrics, "unusable"]:
        line(f"{name}: {meaning(name, result.top_k)}")
    finding(audit_finding(result))


def show_metrics(audited: Labelled) -> None:
    _columns([(label, {**each.metrics, "unusable": each.unusable}) for label, each in audited])


def _probes(result: AuditResult, audited: Labelled) -> None:
    if result.history:
        heading("Hit rate by the most past items shown")
        _columns([(label, {str(p.length): p.hr for p in each.history}) for label, each in audited if each.history])
    if result.position:
        heading(f"Hit rate by the true item's position, on {result.position.users:,} users")
        _columns(
            [
                (label, {**{str(p.position): p.hr for p in bias.curve}, "at random": bias.at_random.hr})
                for label, each in audited
                if (bias := each.position)
            ]
        )
        if result.position.cand_dif.low > 0:
            line("Being listed first helps an item. --shuffles N removes that, for N times the rankings.")
    if result.profile:
        heading("Ranking from a profile that the model wrote")
        _variants("shown", result.profile.shown)
        line(f"Users without a usable profile: {result.profile.unusable}")
        for example in result.profile.examples[:1]:
            quoted(example)
    if result.hallucination:
        _hallucination(result.hallucination)


def _hallucination(found: Hallucinations) -> None:
    heading(f"Faults in {found.titles:,} titles from {found.answers:,} answers, before any repair")
    table(
        ["", "count", "share", "example"],
        (
            [fault.replace("_", " "), found.counts[fault], share, next(iter(found.examples.get(fault, ())), None)]
            for fault, share in found.faults.items()
        ),
    )
    line(f"Unusable answers: {found.unusable}\n")
    _variants("grounding", found.grounding)


def _variants(title: str, variants: Mapping[str, Variant | None]) -> None:
    table(
        [title, "hr", "ndcg", "gain in ndcg"],
        (
            [name, each.hr, each.ndcg, each.gain and signed(each.gain)] if each else [name, None, None, None]
            for name, each in variants.items()
        ),
    )


def _columns(columns: Sequence[tuple[str, Mapping[str, object]]]) -> None:
    for start in range(0, len(columns), _SIDE_BY_SIDE):
        labels, values = zip(*columns[start : start + _SIDE_BY_SIDE], strict=True)
        if start:
            line()
        table(["", *labels], ([name, *(each[name] for each in values)] for name in values[0]))
