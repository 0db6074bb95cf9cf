"""Whether to trust the agents."""

from collections.abc import Mapping

from evorec.evaluation import RealEngagement, ResponseScores, losses_to_controls
from evorec.reports._finding import Finding, clauses, side_of
from evorec.results import (
    FidelityResult,
)
from evorec.text import listed

NEGATIVES = {
    "retrieved": "among the retriever's candidates",
    "uniform": "among items drawn at random",
    "matched": "among equally popular items",
    "given": "among the candidates that the data gives",
}
_TRIVIAL = {"random": "chance", "popularity": "popularity"}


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
        + listed(f"{found or 'undefined'} {NEGATIVES[kind]}" for kind, found in correlations.items())
        + "; 1 is the same order."
    )
    # Calibrated engagement is about liking and accuracy about choosing, so real responses are the better test of it.
    orderings = [real.judges["agents"].correlation] if (real := result.real_engagement) else correlations.values()
    if not all(found and found.low > 0 for found in orderings):
        doubts.append("may not order recommenders as real users do")
    if side_of(result.position_bias):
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
    return Finding(f"Trust the agents only in part: they {clauses(doubts)}", "mixed", details)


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
    return [f"foretell real likes surely worse than {listed(winners)}"] if winners else []
