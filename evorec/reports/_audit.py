"""What an audit found."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping

from evorec.audit import Comparison, Findings, Variant
from evorec.metrics import side_of, signed
from evorec.reports._document import Block, Document, Quote, Section, Table, Tone, change, clauses, describe, labelled
from evorec.results import AuditResult
from evorec.text import listed

_ACCURACY = {"hr": "hit rate", "ndcg": "NDCG"}


@describe.register
def _audit(result: AuditResult) -> Document:
    """Accuracy against the baselines and against chance, then any fault that the probes found."""
    subject = "The prompt" if result.kind == "prompt" else result.subject
    standings: dict[str, list[str]] = defaultdict(list)
    details = []
    for baseline in result.baselines:
        standings[_against(baseline)].append(baseline.subject)
        gaps = (f"{name} {signed(by)}" for key, name in _ACCURACY.items() if (by := baseline.difference.get(key)))
        details.append(f"Against {baseline.subject}, user by user: {listed(gaps)}.")

    guesses = False
    if hits := result.metrics.get("hr"):
        chance = min(1, result.top_k / result.candidates) * (result.pool_recall.mean if result.pool_recall else 1)
        is_plain = result.chance is None or math.isclose(result.chance, chance)
        chance, among = result.chance or chance, f"{result.candidates} candidates" if is_plain else "their logged list"
        guesses = hits.low <= chance
        details.append(
            f"It puts a real next item in the top {result.top_k} of {among} for "
            f"{hits.mean:.0%} of users ({hits.low:.0%} to {hits.high:.0%}); a shuffle would for {chance:.0%}."
        )
    faults = []
    if result.position:
        bias = result.position.cand_dif
        said = {1: "Being listed first helps an item", -1: "Being listed first harms an item"}
        details.append(f"{said.get(side_of(bias), 'No position bias shows')}: CandDif is {bias}, where 0 is no effect.")
        details += ["--shuffles N removes that, for N times the rankings."] * bool(side_of(bias))
        if side_of(bias):
            faults.append("is swayed by the candidates' order")
    if invented := result.metrics.get("hallucination"):
        details.append(f"Of the titles that it writes, {invented.mean:.1%} are not in the catalogue.")
        if invented.low > 0:
            faults.append("makes titles up")
    if result.unusable.mean > 0:
        details.append(f"{result.unusable.mean:.1%} of its answers held no usable ranking.")

    worst_first = ("loses to", "does not clearly beat", "beats")
    claims = [f"{standing} {listed(standings[standing])}" for standing in worst_first if standing in standings]
    tone: Tone = "mixed" if faults or "does not clearly beat" in standings else "good"
    if guesses or "loses to" in standings:
        tone = "bad"
    if guesses:
        claims.append("is not clearly better than a shuffle")
    headline = f"{subject} {clauses([*(claims or ['beats a shuffle']), *faults])}"
    return Document(headline, tone, details, list(_sections(result)))


def _against(baseline: Comparison) -> str:
    sides = {side_of(by) for name, by in baseline.difference.items() if name in _ACCURACY} - {0}
    return "beats" if sides == {1} else "loses to" if sides == {-1} else "does not clearly beat"


def audited(result: AuditResult) -> dict[str, Findings]:
    return {"the prompt" if result.kind == "prompt" else result.subject: result} | {
        each.subject: each for each in result.baselines if each.subject != result.subject
    }


def _sections(result: AuditResult) -> Iterator[Section]:
    everyone, sample = audited(result).items(), result.sample
    if result.kind == "prompt":
        yield Section("prompt", "The prompt", [Quote(result.subject)])
    columns: list[tuple[str, Mapping[str, object]]] = [
        (label, {**each.metrics, "unusable": each.unusable}) for label, each in everyone
    ]
    columns += [(f"lead over {each.subject}", labelled(each.difference)) for each in result.baselines]
    blocks: list[Block] = [
        Table(columns, turned=True),
        f"On {sample.users:,} of {sample.population:,} users, taken at draw {sample.draws} (Kolmogorov-Smirnov "
        f"p = {min(sample.p_values.values()):.2f}). Each 95% interval stands on its own.",
        f"The candidates hold a like for {result.pool_recall} of them, which caps the hit rate."
        if result.pool_recall
        else "",
        *(f"Not measured, {name}: {reason}" for name, reason in result.skipped.items()),
    ]
    yield Section("audit", f"{result.setting.capitalize()} {result.candidates} candidates, top {result.top_k}", blocks)
    if result.history:
        curves = ((label, {str(at.length): at.hr for at in each.history}) for label, each in everyone if each.history)
        yield Section("history", "Hit rate by the most past items shown", [Table(curves, turned=True)])
    if result.position:
        curves = (
            (label, {**{str(at.position): at.hr for at in bias.curve}, "at random": bias.at_random.hr})
            for label, each in everyone
            if (bias := each.position)
        )
        title = f"Hit rate by the real item's position, on {result.position.users:,} users"
        yield Section("position", title, [Table(curves, turned=True)])
    if profile := result.profile:
        blocks = [_variants(profile.shown), f"Users without a usable profile: {profile.unusable}."]
        yield Section(
            "profile", "Ranking from a profile that the model wrote", [*blocks, *map(Quote, profile.examples[:1])]
        )
    if found := result.hallucination:
        faults = Table(
            (fault.replace("_", " "), {"count": found.counts[fault], "share": share})
            for fault, share in found.faults.items()
        )
        blocks = [
            faults,
            *(f"Such as, {fault.replace('_', ' ')}: {'; '.join(its)}" for fault, its in found.examples.items() if its),
        ]
        blocks += [
            f"Unusable answers: {found.unusable}. After matching stray titles to candidates:",
            _variants(found.grounding),
        ]
        yield Section(
            "hallucination",
            f"Faults in {found.titles:,} titles from {found.answers:,} answers, before any repair",
            blocks,
        )


def _variants(variants: Mapping[str, Variant | None]) -> Table:
    return Table(
        (name, {"hit rate": each.hr, "NDCG": each.ndcg, "gain in NDCG over the first": change(each.gain)})
        for name, each in variants.items()
        if each
    )
