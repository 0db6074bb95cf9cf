import html
import re

import pytest

import evorec
from evorec.cli._printing import show
from evorec.reports import bench_rows, describe
from evorec.results import AuditResult, BenchRun
from tests.reports.conftest import near, restate, stored_result

FINDINGS = {
    "audit": AuditResult,
    "fidelity": evorec.FidelityResult,
    "bench": evorec.BenchResult,
    "simulate": evorec.SimulateResult,
}


@pytest.mark.parametrize("name", FINDINGS)
def test_the_page_opens_with_the_sentence_that_the_terminal_prints(runs, capsys, name):
    found = describe(result := stored_result(runs(name), FINDINGS[name]))
    page = (runs(name) / "report.html").read_text(encoding="utf-8")
    assert html.unescape(re.search("<h1[^>]*>(.*?)</h1>", page)[1]) == found.headline
    show(result)
    assert capsys.readouterr().out.startswith("\n".join([found.headline, *filter(None, found.details)]))


@pytest.fixture
def audit(runs):
    """An accurate prompt without faults, beside popularity."""
    result = stored_result(runs("audit"), AuditResult)
    result.metrics |= {"hr": near(0.8), "hallucination": None}
    result.position.cand_dif, result.chance = near(0), 0.4
    result.baselines = result.baselines[:1]
    result.baselines[0].subject = "popularity"
    return result


@pytest.mark.parametrize(
    ("hr", "ndcg", "said", "tone"),
    [
        (-0.1, -0.1, "loses to", "bad"),
        (0, -0.1, "loses to", "bad"),
        (-0.01, 0.01, "does not clearly beat", "mixed"),
        (-0.1, 0.1, "does not clearly beat", "mixed"),
        (0.1, 0.1, "beats", "good"),
    ],
)
def test_an_audit_leads_with_the_baselines(audit, hr, ndcg, said, tone):
    audit.baselines[0].difference |= {"hr": near(hr), "ndcg": near(ndcg)}
    assert describe(audit)[:2] == (f"The prompt {said} popularity", tone)


def test_an_audit_without_baselines_is_held_against_a_shuffle(audit):
    audit.baselines = []
    assert describe(audit)[:2] == ("The prompt beats a shuffle", "good")
    audit.position.cand_dif = near(0.3)
    assert describe(audit).headline.endswith("and is swayed by the candidates' order")
    audit.metrics["hr"] = near(audit.chance + 0.01)
    assert describe(audit).headline.startswith("The prompt is not clearly better than a shuffle")


def test_fidelity_says_whether_to_trust_the_agents(runs):
    result = stored_result(runs("fidelity"), evorec.FidelityResult)
    result.advantage = {kind: dict.fromkeys(leads, near(0.1)) for kind, leads in result.advantage.items()}
    result.position_bias = near(0)
    for agreement in result.agreement.values():
        agreement.correlation = near(0.8)
    assert describe(result).headline.startswith("Trust the agents: ")
    assert "Training shows no clear gain" not in " ".join(describe(result).details)
    for leads in result.advantage.values():
        leads["no_memory"] = near(0)
    assert "Training shows no clear gain" in " ".join(describe(result).details)
    result.agreement["matched"].correlation = None
    assert "only in part: they may not order recommenders" in describe(result).headline
    result.advantage["uniform"]["popularity"] = near(0.01)
    assert "do not clearly beat popularity among items drawn at random," in describe(result).headline
    result.advantage["matched"]["random"] = near(0.01)
    assert describe(result).headline.startswith("Do not trust the agents: they do not clearly beat chance")


def bench(volumes):
    unread = {"train_hypervolume": None, "seconds": 0, "tokens": 0, "rankings": 0, "variety": None, "prompts": []}
    runs = [
        BenchRun(instance=1, method=method, seed=seed, validation_hypervolume=volume, **unread)
        for method, by_seed in volumes.items()
        for seed, volume in enumerate(by_seed)
    ]
    return describe(evorec.BenchResult(runs=runs, rows=bench_rows(runs, {1: ("movie", ["accuracy"])})))


def test_one_seed_names_no_winner():
    found = bench({"nsga2": [0.6], "ibea": [0.5], "random search": [0.4]})
    assert found.headline == "One seed cannot name a winner" and "nsga2" not in " ".join(found.details)


def test_bench_says_when_random_search_won():
    assert bench({"nsga2": [0.4], "random search": [0.5], "MostPop": [0.6]}).headline == (
        "Random search matched or beat every method, and one seed cannot name a winner"
    )
    assert bench({"nsga2": [0.4, 0.5], "random search": [0.5, 0.5]}).tone == "bad"


def test_a_winner_must_be_significant_after_allowing_for_the_methods_tried():
    # The gaps give t = 5.2 on two degrees of freedom: past 4.30, for one method, but short of 6.21, for two.
    volumes = {"nsga2": [0.52, 0.53, 0.54], "random search": [0.5, 0.5, 0.5]}
    assert bench(volumes).headline == "Evolution beats every control"
    assert bench(volumes | {"ibea": [0.1, 0.1, 0.1]}).headline == "No method clearly beats every control"


def test_simulate_leads_with_who_is_better_and_who_is_worse(runs):
    result = stored_result(runs("simulate"), evorec.SimulateResult)
    result.results, result.no_reranking, other = result.results[:2], None, result.results[1]
    other.prompt, other.gains, other.losses = "bpr", [], []
    assert describe(result).headline == "No significant difference from prompt 1 overall"
    other.gains = ["fairness"]
    assert describe(result).headline == "Against prompt 1, bpr is better"
    other.losses = ["accuracy"]
    assert describe(result).headline == "Against prompt 1, bpr is a trade-off"
    result.results.pop()
    assert describe(result).headline.startswith("The prompt scores ")


def test_a_biased_audit_says_so_on_its_page(audit, copy):
    audit.position.cand_dif = near(0.3)
    restate(folder := copy("audit"), audit)
    page = html.unescape((folder / "report.html").read_text(encoding="utf-8"))
    assert "swayed by the candidates' order</h1>" in page and "--shuffles N removes that" in page


@pytest.mark.parametrize("name", FINDINGS | {"evolve": None})
def test_a_notebook_shows_the_finding_and_not_every_field(runs, name):
    result = stored_result(runs(name), FINDINGS.get(name, evorec.EvolveResult))
    assert describe(result).headline[:200] in repr(result) and len(repr(result)) < 300 > len(str(result))
    view = result._repr_html_()
    assert "<table" in view and not re.search("<script|<img|<a ", view)
