"""What an audit found."""

import math
from collections import defaultdict

from evorec.audit import Comparison
from evorec.metrics import signed
from evorec.reports._finding import Finding, Tone, clauses, side_of
from evorec.results import (
    AuditResult,
)
from evorec.text import listed

_ACCURACY = {"hr": "hit rate", "ndcg": "NDCG"}


def audit_finding(result: AuditResult) -> Finding:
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
            f"It puts the real next item in the top {result.top_k} of {among} for "
            f"{hits.mean:.0%} of users ({hits.low:.0%} to {hits.high:.0%}); a shuffle would for {chance:.0%}."
        )
    faults = []
    if result.position:
        bias = result.position.cand_dif
        said = {1: "Being listed first helps an item", -1: "Being listed first harms an item"}
        details.append(f"{said.get(side_of(bias), 'No position bias shows')}: CandDif is {bias}, where 0 is no effect.")
        if side_of(bias):
            faults.append("is swayed by the candidates' order")
    if invented := result.metrics.get("hallucination"):
        details.append(f"Of the titles that it writes, {invented.mean:.1%} are not in the catalogue.")
        if invented.low > 0:
            faults.append("makes titles up")
    if result.unusable.mean > 0:
        details.append(f"{result.unusable.mean:.1%} of its answers held no usable ranking.")

    worst_first = ("surely loses to", "does not surely beat", "surely beats")
    claims = [f"{standing} {listed(standings[standing])}" for standing in worst_first if standing in standings]
    tone: Tone = "mixed" if faults or "does not surely beat" in standings else "good"
    if guesses or "surely loses to" in standings:
        tone = "bad"
    if guesses:
        claims.append("is not surely better than a shuffle")
    return Finding(f"{subject} {clauses([*(claims or ['surely beats a shuffle']), *faults])}", tone, details)


def _against(baseline: Comparison) -> str:
    sides = {side_of(by) for name, by in baseline.difference.items() if name in _ACCURACY} - {0}
    return "surely beats" if sides == {1} else "surely loses to" if sides == {-1} else "does not surely beat"
