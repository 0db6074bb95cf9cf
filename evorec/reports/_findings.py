"""What an audit, a fidelity check, a benchmark or a simulation found, in words for the page and the terminal."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from statistics import fmean, stdev
from typing import Literal, NamedTuple

from evorec.audit import Comparison
from evorec.decisions import gate_line, segment_losses
from evorec.metrics import Estimate, t_quantile
from evorec.results import (
    AuditResult,
    BenchResult,
    EvolveResult,
    FidelityResult,
    ScoredPrompt,
    SimulatedPrompt,
    SimulateResult,
)
from evorec.simulations import RealEngagement, ResponseScores, losses_to_controls

Tone = Literal["good", "mixed", "bad", "neutral"]
Volumes = Mapping[str, Mapping[int, float]]  # each method's validation hypervolume by seed

NEGATIVES = {
    "uniform": "among items drawn at random",
    "matched": "among equally popular items",
    "given": "among the candidates that the data gives",
}
BENCH_CONTROLS = {
    "random search": "random search",
    "seed prompt": "the seed prompt",
    "shuffle": "a shuffle",
    "MostPop": "MostPop",
}
_ACCURACY = {"hr": "hit rate", "ndcg": "NDCG"}
_TRIVIAL = {"random": "chance", "popularity": "popularity"}


class Finding(NamedTuple):
    """`headline` is one sentence without its full stop, and `details` are the figures behind it."""

    headline: str
    tone: Tone
    details: list[str]


def audit_finding(result: AuditResult) -> Finding:
    """Accuracy against the baselines and against chance, then any fault that the probes found."""
    subject = "The prompt" if result.kind == "prompt" else result.subject
    standings: dict[str, list[str]] = defaultdict(list)
    details = []
    for baseline in result.baselines:
        standings[_against(baseline)].append(baseline.subject)
        gaps = (f"{name} {_signed(by)}" for key, name in _ACCURACY.items() if (by := baseline.difference.get(key)))
        details.append(f"Against {baseline.subject}, user by user: {_listed(gaps)}.")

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
        details.append(f"{said.get(_side(bias), 'No position bias shows')}: CandDif is {bias}, where 0 is no effect.")
        if _side(bias):
            faults.append("is swayed by the candidates' order")
    if invented := result.metrics.get("hallucination"):
        details.append(f"Of the titles that it writes, {invented.mean:.1%} are not in the catalogue.")
        if invented.low > 0:
            faults.append("makes titles up")
    if result.unusable.mean > 0:
        details.append(f"{result.unusable.mean:.1%} of its answers held no usable ranking.")

    worst_first = ("surely loses to", "does not surely beat", "surely beats")
    claims = [f"{standing} {_listed(standings[standing])}" for standing in worst_first if standing in standings]
    tone: Tone = "mixed" if faults or "does not surely beat" in standings else "good"
    if guesses or "surely loses to" in standings:
        tone = "bad"
    if guesses:
        claims.append("is not surely better than a shuffle")
    return Finding(f"{subject} {_clauses([*(claims or ['surely beats a shuffle']), *faults])}", tone, details)


def _against(baseline: Comparison) -> str:
    sides = {_side(by) for name, by in baseline.difference.items() if name in _ACCURACY} - {0}
    return "surely beats" if sides == {1} else "surely loses to" if sides == {-1} else "does not surely beat"


def fidelity_finding(result: FidelityResult) -> Finding:
    """Trust needs a sure lead over both trivial rankers, agreement with real users, and no position bias."""
    details = [
        f"{NEGATIVES[kind].capitalize()}, their NDCG@10 is {rankers['agents']['ndcg@10']}, against "
        f"{rankers['popularity']['ndcg@10'].mean:.3f} for popularity and {rankers['random']['ndcg@10'].mean:.3f} "
        "for chance."
        for kind, rankers in result.ranking.items()
    ]
    unbeaten = {
        control: [kind for kind, leads in result.advantage.items() if leads[control].low <= 0] for control in _TRIVIAL
    }
    doubts = [
        f"do not surely beat {_TRIVIAL[control]}"
        + ("" if len(kinds) == len(result.advantage) else f" {' or '.join(NEGATIVES[kind] for kind in kinds)}")
        for control, kinds in unbeaten.items()
        if kinds
    ]
    if all(leads["no_memory"].low <= 0 for leads in result.advantage.values()):
        details.append("Training shows no sure gain: they do not surely beat agents without memories.")
    correlations = {kind: each.correlation for kind, each in result.agreement.items()}
    details.append(
        "The rank correlation of their engagement with real accuracy, over recommenders, is "
        + _listed(f"{found or 'undefined'} {NEGATIVES[kind]}" for kind, found in correlations.items())
        + "; 1 is the same order."
    )
    # Calibrated engagement is about liking and accuracy about choosing, so real responses are the better test of it.
    orderings = [real.judges["agents"].correlation] if (real := result.real_engagement) else correlations.values()
    if not all(found and found.low > 0 for found in orderings):
        doubts.append("may not order recommenders as real users do")
    if _side(result.position_bias):
        doubts.append("are swayed by the candidates' order")
        details.append(f"Their position bias is {result.position_bias}, where 0 is none.")

    if result.responses:
        details[:0] = _response_details(result.responses, result.real_engagement)
        doubts[:0] = _response_doubts(result.responses)

    if not doubts:
        earned = "they surely beat chance and popularity, and order recommenders as real users do"
        return Finding(f"Trust the agents: {earned}", "good", details)
    details.append("Where engagement and logged accuracy disagree, go by accuracy.")
    if unbeaten["random"] and not result.responses:
        return Finding(f"Do not trust the agents: they {doubts[0]}", "bad", details)
    return Finding(f"Trust the agents only in part: they {_clauses(doubts)}", "mixed", details)


def _response_details(scores: Mapping[str, ResponseScores], real: RealEngagement | None) -> list[str]:
    controls = {name: each.auc.mean for name, each in scores.items() if name != "agents" and each.auc}
    details = []
    if controls:
        best = max(controls, key=controls.__getitem__)
        details.append(
            f"They foretell real likes with an AUC of {scores['agents'].auc}, "
            f"against {controls[best]:.3f} for the best control, {best}."
        )
    if real and (agents := real.judges["agents"]).correlation and agents.level_error:
        details.append(
            f"Their engagement orders {len(real.recommenders)} recommenders as real engagement does with a rank "
            f"correlation of {agents.correlation}, and its level is off by {agents.level_error.mean:.3f}."
        )
    return details


def _response_doubts(scores: Mapping[str, ResponseScores]) -> list[str]:
    if not (auc := scores["agents"].auc) or auc.low <= 0.5:
        return ["do not surely foretell real likes better than chance"]
    winners = losses_to_controls(scores)
    return [f"foretell real likes surely worse than {_listed(winners)}"] if winners else []


def bench_finding(result: BenchResult) -> Finding:
    """A method wins an instance only if it surely beats every control, which one seed cannot show."""
    instances: dict[int, dict[str, dict[int, float]]] = defaultdict(lambda: defaultdict(dict))
    for run in result.runs:
        instances[run.instance][run.method][run.seed] = run.validation_hypervolume
    one_seed = len({run.seed for run in result.runs}) == 1
    unbeaten: dict[str, list[int]] = defaultdict(list)
    won, details = [], []
    for instance, volumes in instances.items():
        means = {method: fmean(by_seed.values()) for method, by_seed in volumes.items()}
        controls = sorted((name for name in means if name in BENCH_CONTROLS), key=means.__getitem__, reverse=True)
        methods = [name for name in means if name not in BENCH_CONTROLS]
        if not methods:
            continue
        best = max(methods, key=means.__getitem__)
        ahead = [name for name in controls if means[name] >= means[best]]
        unsure = [name for name in controls if not _surely_leads(volumes, best, name, len(methods))]
        for name in ahead:
            unbeaten[name].append(instance)
        shown = {name: f"{BENCH_CONTROLS[name]} ({means[name]:.3f})" for name in controls}
        leader = f"{best} ({means[best]:.3f})"
        if ahead:
            said = f"the methods reached {means[best]:.3f}, no more than {_listed(map(shown.__getitem__, ahead))}"
        elif one_seed:
            said = f"the methods reached {means[best]:.3f}, against {_listed(shown.values())}"
        elif unsure:
            said = f"{leader} has the highest mean, but does not surely beat "
            said += _listed(map(shown.__getitem__, unsure), "or")
        else:
            said = f"{leader} has the highest mean, and surely beats {_listed(shown.values())}"
            won.append(instance)
        details.append(f"Instance {instance}, in validation hypervolume: {said}.")

    def where(some: Sequence[int]) -> str:
        return "" if len(instances) == 1 else f" on {len(some)} of {len(instances)} instances"

    claims = []
    if won:
        claims.append(f"evolution surely beats every control{where(won)}")
    if unbeaten:
        control = "random search" if "random search" in unbeaten else max(unbeaten, key=lambda n: len(unbeaten[n]))
        claims.append(f"{BENCH_CONTROLS[control]} matched or beat every method{where(unbeaten[control])}")
    if one_seed:
        claims.append("one seed cannot name a winner")
        details.append("Another seed may reverse any of these gaps. Run several, as with --seeds 0,1,2,3,4.")
    headline = _clauses(claims) or "no method surely beats every control"
    tone: Tone = "good" if len(won) == len(instances) else "mixed" if won else "bad" if unbeaten else "neutral"
    return Finding(headline[0].upper() + headline[1:], tone, details)


def _surely_leads(volumes: Volumes, method: str, control: str, methods: int) -> bool:
    """A paired t test over seeds, with Bonferroni's correction because the method was picked as the best."""
    gaps = [volume - volumes[control][seed] for seed, volume in volumes[method].items()]
    if len(gaps) < 2:
        return False
    return fmean(gaps) > t_quantile(1 - 0.025 / methods, len(gaps) - 1) * stdev(gaps) / math.sqrt(len(gaps))


def followed(result: EvolveResult | SimulateResult) -> list[tuple[str, ScoredPrompt]]:
    """Those that lived through rounds, with their labels."""
    entries: list[tuple[str, ScoredPrompt]]
    if isinstance(result, SimulateResult):
        entries = list(zip(simulate_labels(result), result.results, strict=True))
    else:
        entries = [("the seed", result.seed), *((f"prompt {each.id}", each) for each in result.front)]
    return [(label, entry) for label, entry in entries if entry.long_run]


def simulate_labels(result: SimulateResult) -> list[str]:
    numbers = {text: n for n, text in enumerate(dict.fromkeys(each.prompt for each in result.results), 1)}
    several_models = len({each.model for each in result.results if each.kind == "prompt"}) > 1

    def label(each: SimulatedPrompt) -> str:
        name = f"prompt {numbers[each.prompt]}" if each.kind == "prompt" else each.prompt
        name = f"{name} on {each.model}" if several_models and each.model else name
        return f"stored {name}" if each.stored else name

    return list(map(label, result.results))


def serving_rows(result: SimulateResult) -> dict[str, list[str]]:
    """A cell for each result."""
    found = [each.serving for each in result.results]
    costs = ["-" if not each else "unknown" if each.cost is None else f"${each.cost:,.4f}" for each in found]
    tokens = [f"{each.tokens:,.0f}" if each else "-" for each in found]
    return {"tokens for 1,000 rankings": tokens, "cost of 1,000 rankings": costs}


def simulate_finding(result: SimulateResult) -> Finding:
    found, labels = _comparison(result), simulate_labels(result)
    found.details.extend(_over_rounds(result))
    if not (gate := result.gate):
        return found
    details = [*(gate_line(check, labels[check.result]) for check in gate.checks), *found.details[: len(labels) - 1]]
    if gate.passed:
        return Finding("The gate is passed", "good", details)
    if any(check.status == "regression" for check in gate.checks):
        return Finding("The gate is not passed: there is a regression", "bad", details)
    return Finding("The gate is not passed: it needs more users", "mixed", details)


def _over_rounds(result: SimulateResult) -> Iterator[str]:
    first, *others = simulate_labels(result)
    for label, each in zip(others, result.results[1:], strict=True):
        if each.long_run and (by := each.long_run.difference):
            changes = _higher_and_lower((f"{name} ({change.mean:+.3f})", change) for name, change in by.items())
            yield (
                f"Over the rounds, as --churn and --boredom assume users to be, {label} has "
                f"{changes or 'no sure difference'} against {first}."
            )


def _comparison(result: SimulateResult) -> Finding:
    """Higher and lower, not better and worse: the result does not say which way a user's own measure runs."""
    first, *others = simulate_labels(result)
    scores = result.results[0].test
    leading = [name for name in ("engagement", "accuracy") if name in scores] or list(scores)[:1]
    if not others:
        subject = "The prompt" if result.results[0].kind == "prompt" else first
        return Finding(
            f"{subject} scores {_listed(f'{scores[name].mean:.3f} on {name}' for name in leading)}",
            "neutral",
            ["A score says little alone. Compare it with another --prompt, or with --recommender popularity."],
        )
    differences = [(label, each.difference or {}) for label, each in zip(others, result.results[1:], strict=True)]
    details = []
    for (label, by), other in zip(differences, result.results[1:], strict=True):
        changes = _higher_and_lower((f"{name} ({each.mean:+.3f})", each) for name, each in by.items())
        details.append(
            f"Against {first}, {label} has {changes or 'no sure difference'}.{segment_losses(other.segments)}"
        )
    differing = [name for name in scores if any(_side(by[name]) for _, by in differences)]
    if not differing:
        return Finding(f"Nothing surely differs from {first} on {result.test_users:,} users", "neutral", details)
    claims = [
        f"{name} is surely {_higher_and_lower((f'with {label}', by[name]) for label, by in differences)}"
        for name in [name for name in leading if name in differing] or differing[:1]
    ]
    return Finding(f"Against {first}, {'; '.join(claims)}", "neutral", details)


def _higher_and_lower(differences: Iterable[tuple[str, Estimate]]) -> str:
    sides: dict[int, list[str]] = defaultdict(list)
    for text, by in differences:
        sides[_side(by)].append(text)
    return _clauses([f"{word} {_listed(sides[side])}" for side, word in ((1, "higher"), (-1, "lower")) if sides[side]])


def _side(difference: Estimate) -> int:
    """The side of zero on which the whole interval lies, or 0."""
    return 1 if difference.low > 0 else -1 if difference.high < 0 else 0


def _signed(by: Estimate) -> str:
    return f"{by.mean:+.3f} [{by.low:+.3f}, {by.high:+.3f}]"


def _listed(names: Iterable[str], joint: str = "and") -> str:
    *rest, last = list(names) or [""]
    return f"{', '.join(rest)} {joint} {last}" if rest else last


def _clauses(clauses: Sequence[str]) -> str:
    """With a comma before the last, because a clause may hold a list of its own."""
    return f"{', '.join(clauses[:-1])}, and {clauses[-1]}" if len(clauses) > 1 else "".join(clauses)
