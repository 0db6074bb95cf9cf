"""The audit command: its subjects, settings, probes and runs."""

import shutil

import cloudpickle
import numpy as np
import pytest

import evorec
from evorec.audit import draw_sample
from evorec.data import Split, load_dataset
from evorec.runtime import LocalExecutor
from evorec.settings import DataSettings
from tests.loopback import Server, Status, shuffler

METRICS = (
    *("hr", "ndcg", "mrr", "aplt", "arp", "serendipity", "self_information"),
    *("pop_reo", "coverage", "oic", "gini", "dpd", "jain", "cand_dif", "hallucination"),
)


class Recorder:
    """Keeps the given order, and the queries that it was asked."""

    def __init__(self):
        self.queries = []

    def rank(self, query):
        self.queries.append(query)
        return range(len(query.candidates))


def findings(result):
    return result.model_dump(exclude={"out", "usage"})


def test_the_command_prints_every_metric_and_probe(cli, server, out):
    settings = {"data": "synthetic:60", "test_users": 10, "history_lengths": "0,3", "positions": 2, **server.settings()}
    result = cli("audit", json=True, baselines="popularity", out=out(), **settings).json
    text = cli("resume", result["out"]).stdout

    assert tuple(result["metrics"]) == METRICS
    assert all(each["low"] <= each["mean"] <= each["high"] for each in result["metrics"].values())
    assert (result["top_k"], result["skipped"]) == (5, {})
    for words in (*METRICS, "past items", "position", "profile", "left out", "bm25"):
        assert words in text


def test_scores_agree_with_simulate_and_differences_are_paired(audit, out):
    same = {"data": "synthetic:120", "test_users": 200, "audience": "test", "top_k": 5}
    result = audit(recommender="bm25", baselines="popularity,bm25", probes="none", **same)
    popularity, itself, _ = result.baselines
    simulated = evorec.simulate(recommender="popularity,bm25", objectives=list(itself.difference), out=out(), **same)

    for name, gap in popularity.difference.items():
        assert gap.mean == pytest.approx(simulated.results[1].difference[name].mean)
        assert result.metrics[name].mean == pytest.approx(simulated.results[1].test[name].mean)
    assert all(gap.low == pytest.approx(-gap.high) and gap.mean == 0 for gap in itself.difference.values())
    assert result.history is result.position is result.metrics["cand_dif"] is None


def test_the_history_is_cut_for_prompts_and_baselines_alike(audit, model):
    audit(probes="history", history_lengths="0,2,6", history_length=4, test_users=5)
    assert {asked.user.count("\n- ") for asked in model.requests} == {0, 2, 4, 6}

    result = audit(
        recommender="bm25", baselines="popularity", probes="history", history_lengths="200,0", negatives="uniform"
    )
    nothing, everything = result.history
    assert (nothing.full, everything.full) == (30, 0)
    assert nothing.hr.high < everything.hr.mean
    assert everything.ndcg == result.metrics["ndcg"]
    assert len({point.ndcg for point in result.baselines[0].history}) == 1


def test_a_profile_stands_beside_the_history_or_in_its_place(audit, model):
    def needs_the_history(asked):
        return shuffler(asked) if "\n- " in asked.user else {"reasoning": "", "ranking": []}

    model.script = needs_the_history
    shown = audit(probes="profile", test_users=10, stop_unusable=1).profile.shown

    kinds = [(a.kind, "profile: Likes" in a.user, "\n- " in a.user, bool(a.listed)) for a in model.requests]
    assert set(kinds) == {
        ("ProfileAnswer", False, True, False),
        ("RankingAnswer", False, True, True),
        ("RankingAnswer", True, False, True),
        ("RankingAnswer", True, True, True),
    }
    assert shown["profile"].hr.mean == 0 < shown["both"].hr.mean
    assert shown["profile"].gain.mean == pytest.approx(-shown["history"].ndcg.mean)


def test_reranking_keeps_the_pool_in_order_and_an_absent_target_is_a_miss(audit):
    recorder = Recorder()
    settings = {"setting": "reranking", "pool_from": "popularity", "test_users": 120, "probes": "position"}
    result = audit(recommender=recorder, baselines="popularity", top_k=19, **settings)

    for query in recorder.queries[:120]:
        popularity = [item.popularity for item in query.candidates]
        assert popularity == sorted(popularity, reverse=True)
        assert len(set(query.candidates) - set(query.history)) == 20
    assert 0 < result.metrics["hr"].mean <= result.pool_recall.mean < 0.5
    assert result.position.users == round(120 * result.pool_recall.mean)
    assert result.metrics["ndcg"] == result.baselines[0].metrics["ndcg"]
    assert result.metrics["pop_reo"].mean > 1  # only the most popular targets can be in this pool


def test_each_baseline_has_its_turn_in_the_pool(audit):
    def pools(names):
        audit(recommender=(recorder := Recorder()), setting="reranking", pool_from=names, probes="none")
        return {query.user: query.candidates for query in recorder.queries}

    popular, similar = pools("popularity"), pools("bm25")
    for user, pool in pools("popularity,bm25").items():
        assert pool[0] == popular[user][0]
        assert {*popular[user][:10], *similar[user][:10]} <= set(pool)


def test_a_sample_unlike_the_whole_is_redrawn():
    split = Split(load_dataset(DataSettings(data="synthetic")), 0)
    least_active_first = np.argsort(np.diff(split.dataset.offsets))
    users, sample = draw_sample(split, least_active_first, 40)

    assert (sample.draws, len(set(users))) == (2, 40)
    assert min(sample.p_values.values()) > 0.05
    assert set(users) & set(least_active_first[300:].tolist())


@pytest.mark.parametrize("settings", [{}, {"shuffles": 2, "strategy": "recency"}, {"setting": "reranking"}])
def test_a_dry_run_bounds_the_calls_and_tokens(audit, server, settings):
    settings = {"data": "synthetic:60", "test_users": 6, "pool_from": "bm25", **settings}
    bound = evorec.dry_run("audit", **settings, **server.settings()).upper_bound
    assert not server.requests
    usage = audit(**settings).usage

    assert bound.calls / 3 < usage.calls <= bound.calls
    assert usage.input_tokens <= bound.input_tokens


def test_a_stopped_audit_resumes_without_paying_twice(audit, server, out):
    whole = audit(test_users=2)
    server.answered.clear()
    server.script = lambda asked: Status(500) if asked.kind == "ProfileAnswer" else shuffler(asked)
    with pytest.raises(evorec.RunStopped):
        audit(test_users=2, retries=0, out=(folder := out()))
    server.script = shuffler

    assert findings(evorec.resume(folder)) == findings(whole)
    assert len(server.answered) == whole.usage.calls


def test_all_that_goes_to_a_worker_survives_pickling(audit, monkeypatch):
    settings = {"test_users": 2, "history_lengths": 1, "setting": "reranking", "pool_from": "bm25"}
    direct, run = audit(**settings), LocalExecutor.run

    def copy(value):
        return cloudpickle.loads(cloudpickle.dumps(value))

    async def by_pickle(self, world, job, units, done):
        await run(self, *copy((world, job, units)), lambda *results: done(*copy(results)))

    monkeypatch.setattr(LocalExecutor, "run", by_pickle)
    assert findings(audit(**settings)) == findings(direct)


@pytest.fixture(scope="module")
def evolved(tmp_path_factory):
    with Server() as server:
        search = {"objectives": "accuracy,fairness", "population": 2, "budget": 48, "test_users": 10}
        shown = {"data": "synthetic:60", "seed": 3, "show": "titles", "history_length": 2}
        yield server, evorec.evolve(out=tmp_path_factory.mktemp("evolved"), **search, **shown, **server.settings())


def test_a_run_lends_its_prompt_model_display_and_test_users(evolved, out):
    server, run = evolved
    result = evorec.audit_recommender(from_run=run.out, probes="none", top_k=10, out=out())
    tested = {each.prompt: each.test for each in (run.seed, *run.front)}

    assert result.subject == run.recommended.prompt
    assert (result.sample.users, result.sample.population) == (
        10,
        len(evorec.load_data(data="synthetic:60", seed=3).test),
    )
    assert result.metrics["hr"] == tested[result.subject]["accuracy"]
    assert server.requests[-1].user.count("\n- ") == 2
    assert not [warning for warning in result.warnings if "evolved on" in warning]


def test_given_settings_win_over_the_run_which_is_then_not_needed(evolved, server, out):
    _, run = evolved
    source, folder, chosen = shutil.copytree(run.out, out()), out(), run.front[-1]
    server.script = lambda asked: Status(500)
    with pytest.raises(evorec.RunStopped):
        evorec.audit_recommender(
            from_run=source, prompt_id=chosen.id, probes="none", seed=4, retries=0, out=folder, **server.settings()
        )
    shutil.rmtree(source)
    server.script = shuffler
    result = evorec.resume(folder)

    assert (result.subject, result.top_k) == (chosen.prompt, 5)
    assert "whom the prompt was evolved on" in result.warnings[0]
    with pytest.raises(evorec.InputError, match="holds a run of audit"):
        evorec.audit_recommender(from_run=folder, out=out())
    with pytest.raises(evorec.InputError, match="has no prompt 999"):
        evorec.audit_recommender(from_run=run.out, prompt_id=999, out=out())


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"prompt": "Be good.", "recommender": "bpr"}, "one subject"),
        ({"prompt_id": 1}, "--from-run"),
        ({"from_run": "no/such/run"}, "There is no run"),
        ({"recommender": "populrity"}, "Did you mean popularity?"),
        ({"baselines": "bpr,svd"}, "no baseline called 'svd'"),
        ({"pool_from": "svd"}, "no baseline called 'svd'"),
        ({"probes": "bias"}, "'hallucination' or 'none'"),
        ({"probes": "none,history"}, "--probes none"),
        ({"history_lengths": "0,201"}, "--history-lengths 201"),
        ({"setting": "reranking", "negatives": "matched"}, "Leave --negatives out"),
        ({"candidates": 5}, "Lower --top-k"),
    ],
)
def test_bad_settings_are_refused_in_one_line(cli, out, settings, cause):
    printed = cli("audit", data="synthetic:30", out=(folder := out()), **settings)
    assert (printed.code, printed.stderr.count("\n"), folder.exists()) == (2, 1, False)
    assert cause in printed.stderr
