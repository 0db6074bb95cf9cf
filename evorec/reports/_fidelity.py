"""Whether to trust the agents."""

from collections.abc import Iterator, Mapping

from evorec.evaluation import RealEngagement, ResponseScores, losses_to_controls
from evorec.metrics import side_of
from evorec.reports._document import Block, Document, Section, Table, change, clauses, describe
from evorec.reports._shared import NDCG, response_section
from evorec.results import FidelityResult
from evorec.text import listed, one_line

_NEGATIVES = {
    "retrieved": "among the retriever's candidates",
    "uniform": "among items drawn at random",
    "matched": "among equally popular items",
    "given": "among the candidates that the data gives",
}
_TRIVIAL = {"random": "chance", "popularity": "popularity"}


@describe.register
def _fidelity(result: FidelityResult) -> Document:
    """Trust needs a significant lead over both trivial rankers, agreement with real users, and no position bias."""
    details = [
        f"{_NEGATIVES[kind].capitalize()}, their NDCG@10 is {rankers['agents']['ndcg@10']}, against "
        f"{rankers['popularity']['ndcg@10'].mean:.3f} for popularity and {rankers['random']['ndcg@10'].mean:.3f} "
        "for chance."
        for kind, rankers in result.ranking.items()
    ]
    unbeaten = {
        control: [kind for kind, leads in result.advantage.items() if leads[control].low <= 0] for control in _TRIVIAL
    }
    doubts = [
        f"do not clearly beat {_TRIVIAL[control]}"
        + ("" if len(kinds) == len(result.advantage) else f" {' or '.join(_NEGATIVES[kind] for kind in kinds)}")
        for control, kinds in unbeaten.items()
        if kinds
    ]
    if all(leads["no_memory"].low <= 0 for leads in result.advantage.values()):
        details.append("Training shows no clear gain: they do not significantly beat agents without memories.")
    correlations = {kind: each.correlation for kind, each in result.agreement.items()}
    details.append(
        "The rank correlation of their engagement with real accuracy, over recommenders, is "
        + listed(f"{found or 'undefined'} {_NEGATIVES[kind]}" for kind, found in correlations.items())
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

    sections = list(_sections(result))
    if not doubts:
        earned = "they beat chance and popularity, and order recommenders as real users do"
        return Document(f"Trust the agents: {earned}", "good", details, sections)
    details.append("Where engagement and logged accuracy disagree, go by accuracy.")
    if unbeaten["random"] and not result.responses:
        return Document(f"Do not trust the agents: they {doubts[0]}", "bad", details, sections)
    return Document(f"Trust the agents only in part: they {clauses(doubts)}", "mixed", details, sections)


def _response_details(scores: Mapping[str, ResponseScores], real: RealEngagement | None) -> list[str]:
    controls = {name: each.auc.mean for name, each in scores.items() if name != "agents" and each.auc}
    details = []
    if controls:
        best = max(controls, key=controls.__getitem__)
        details.append(
            f"They predict real likes with an AUC of {scores['agents'].auc}, "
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
        return ["do not clearly predict real likes better than chance"]
    winners = losses_to_controls(scores)
    return [f"predict real likes worse than {listed(winners)}"] if winners else []


def _sections(result: FidelityResult) -> Iterator[Section]:
    if result.responses:
        yield response_section(result.responses)
    if real := result.real_engagement:
        blocks: list[Block] = [
            "A rank correlation of 1 means that a judge puts the recommenders in the real order.",
            Table(
                (name, {"rank correlation": each.correlation, "error in level": each.level_error})
                for name, each in real.judges.items()
            ),
            Table((one_line(name, 200), each) for name, each in real.recommenders.items()),
        ]
        yield Section("real", f"Simulated engagement against the real one, on {real.users:,} users", blocks)
    for kind, rankers in result.ranking.items():
        leads = result.advantage[kind]
        table = Table(
            (name, {**scores, "agents' lead at 10": change(leads.get(name))}) for name, scores in rankers.items()
        )
        about = f"{NDCG} Each no_ row is the agents without that part. On {result.users:,} users."
        yield Section(
            f"ranking-{kind}",
            f"Ranking real choices {_NEGATIVES[kind]}",
            [table, about * (kind == next(iter(result.ranking)))],
        )
    about = "Shown one of the user's items among 1, 3 or 9 others, does the agent accept it and refuse the rest? "
    blocks = [f"{about}The figure is the mean of those two rates, where chance is 0.5."]
    for kind, tests in result.taste.items():
        columns = (
            (odds, {judge: its["balanced_accuracy"] for judge, its in test.items()}) for odds, test in tests.items()
        )
        blocks += [f"{_NEGATIVES[kind].capitalize()}:", Table(columns, turned=True)]
    yield Section("taste", "The taste test", blocks)
    blocks = []
    for kind, each in result.agreement.items():
        blocks += [
            f"{_NEGATIVES[kind].capitalize()}, the rank correlation is {each.correlation or 'undefined'}:",
            Table(each.recommenders.items()),
        ]
    bias = f"The agents' position bias (CandDif at 5) is {result.position_bias}, where 0 is none."
    yield Section("agreement", "Do the agents prefer the recommenders that real users do?", [*blocks, bias])
