"""Many rounds: planted cases, the loop's rules, and going on from where a run stopped."""

import itertools
import math
import threading
from collections import Counter, defaultdict
from pathlib import Path
from statistics import fmean

import polars as pl
import pytest

import evorec
from evorec.errors import Unanswered
from evorec.memory import load_snapshot
from tests.runs import DATA, SEARCH, essence

SMALL = {**DATA, "objectives": "accuracy", "audience": "all", "test_users": 12, "pages": 2, "worlds": 2}


class SameGenre:
    def rank(self, query):
        genre = query.history[0].categories[0]
        return sorted(range(len(query.candidates)), key=lambda at: query.candidates[at].categories != (genre,))


class Learner:
    """Ranks by the clicks that it has been told of."""

    def __init__(self):
        self.clicks = Counter()

    def update(self, impressions):
        self.clicks.update(each.item.id for each in impressions if each.clicked)

    def rank(self, query):
        return sorted(range(len(query.candidates)), key=lambda at: -self.clicks[query.candidates[at].id])


@pytest.fixture(scope="module")
def agents(tmp_path_factory):
    return evorec.train(out=tmp_path_factory.mktemp("agents"), train_steps=8, **DATA).agents


@pytest.fixture(scope="module")
def planted(agents, tmp_path_factory):
    settings = SMALL | {"test_users": 40, "worlds": 3, "rounds": 5, "out": tmp_path_factory.mktemp("planted")}
    return evorec.simulate(recommender=["random", "popularity", SameGenre()], agents=agents, **settings)


def test_popularity_concentrates_one_genre_narrows_and_a_shuffle_gains_nothing(planted):
    shuffle, popularity, same_genre = planted.results[:3]
    assert popularity.long_run.difference["gini"].low > 0.1
    assert "gini" in popularity.long_run.losses
    assert popularity.long_run.difference["homogenisation"].low > 0
    assert same_genre.long_run.difference["genre_entropy"].high < -0.2
    first, last = shuffle.rounds[0], shuffle.rounds[-1]
    assert last.click_rate.mean < first.click_rate.mean + 0.02
    assert last.gini.mean < first.gini.mean
    assert last.genre_entropy.mean == pytest.approx(first.genre_entropy.mean, abs=0.1)


def test_the_figures_are_those_of_the_impressions(planted):
    catalogue = evorec.load_data(**DATA).catalogue
    shown = pl.read_parquet(f"{planted.out}/rounds.parquet").filter(result=1)
    expected = defaultdict(list)
    for world in shown.partition_by("world"):
        last = world.filter(round=5)
        exposure = [Counter(world["item"])[item] for item in catalogue]
        chosen = [set(its["item"]) for its in world.filter(pl.col("stars") > 0).partition_by("user")]
        expected["clicks"].append((last["stars"] > 0).sum() / 40)
        expected["click_rate"].append((last["stars"] > 0).mean())
        expected["retention"].append(last["user"].n_unique() / 40)
        expected["coverage"].append(world["item"].n_unique() / len(catalogue))
        gaps = sum(abs(a - b) for a, b in itertools.combinations(exposure, 2))
        expected["gini"].append(gaps / (len(exposure) * sum(exposure)))
        expected["homogenisation"].append(fmean(len(a & b) / len(a | b) for a, b in itertools.combinations(chosen, 2)))
        expected["tail_exposure"].append(fmean(not catalogue[item].head for item in last["item"]))
        entropies = defaultdict(list)
        for page in last.partition_by("user", "page"):
            labels = [label for item in page["item"] for label in catalogue[item].categories]
            entropies[page["user"][0]].append(-fmean(math.log(labels.count(each) / len(labels)) for each in labels))
        expected["genre_entropy"].append(fmean(map(fmean, entropies.values())))
    for name, values in expected.items():
        assert getattr(planted.results[1].rounds[-1], name).mean == pytest.approx(fmean(values)), name
    assert len(set(expected["gini"])) == 3


def test_the_report_draws_curves_and_drift_and_names_the_assumptions(planted):
    text = Path(planted.out, "report.html").read_text(encoding="utf-8")
    assert all(words in text for words in ("gini by round", "memory drifted", "Who returns is assumed"))
    assert any(step.added for step in planted.results[1].long_run.drift)


def test_clicks_join_histories_move_popularity_and_are_never_offered_again(agents, out):
    class Watcher:
        def rank(self, query):
            if query.top and len(query.candidates) and not query.clicks:
                queries[query.user].append(query)
            return range(len(query.candidates))

    queries, split = defaultdict(list), evorec.load_data(**DATA)
    settings = SMALL | {"worlds": 1, "pages": 1, "page_size": 12, "churn": 0}
    result = evorec.simulate(recommender=Watcher(), agents=agents, rounds=4, out=out(), **settings)
    clicks = pl.read_parquet(f"{result.out}/rounds.parquet").filter(pl.col("stars") > 0, pl.col("round") < 4)
    assert len(clicks) > 10
    for user, (first, *_, last) in queries.items():
        taken = clicks.filter(user=user)["item"].to_list()
        assert [item.id for item in last.history] == [item.id for item in first.history] + taken
        assert not {item.id for item in last.candidates} & set(taken)
        assert not taken or set(first.candidates) != set(last.candidates)
        for item in last.candidates:
            assert item.popularity == split.catalogue[item.id].popularity + len(clicks.filter(item=item.id))


def test_each_recommender_has_its_own_world_and_the_same_luck(agents, out):
    class Twin(Learner):
        pass

    learner, settings = Learner(), {"agents": agents, "rounds": 3, **SMALL}
    first, _, twin = evorec.simulate(recommender=[learner, "popularity", Twin()], out=out(), **settings).results[:3]
    assert first.rounds == twin.rounds
    assert not learner.clicks
    Twin.update = None
    unlearned = evorec.simulate(recommender=Twin(), out=out(), **settings).results[0]
    assert unlearned.rounds[0] == first.rounds[0]
    assert unlearned.rounds[-1].gini.mean < first.rounds[-1].gini.mean


@pytest.mark.parametrize("served", [{"recommender": "ease"}, {"recommender": Learner()}, {"prompt": "Be popular."}])
def test_a_saved_audience_goes_on_as_if_it_had_never_stopped(agents, out, served):
    settings = {**SMALL, **served, "churn": 0.3, "save_memories": True}
    whole = evorec.simulate(agents=agents, rounds=4, out=out(), **settings)
    begun = evorec.simulate(agents=agents, rounds=2, out=out(), **settings)
    ended = evorec.simulate(agents=begun.out, rounds=2, out=out(), **settings)
    assert begun.results[0].rounds + ended.results[0].rounds == whole.results[0].rounds
    before, after = load_snapshot(agents).memories, load_snapshot(ended.out).memories
    assert after == load_snapshot(whole.out).memories
    assert {part for part, agent in after if after[part, agent] != before.get((part, agent))} == {
        *("short_term", "long_term", "item")
    }
    assert not any("earlier rounds" in each for each in ended.warnings)
    changed = evorec.dry_run("simulate", agents=begun.out, rounds=1, **settings | {"seed": 1, "churn": 0.9})
    assert any(all(name in each for name in ("the data", "--seed", "--churn")) for each in changed.warnings)
    with pytest.raises(evorec.InputError, match="saved in 2 worlds"):
        evorec.simulate(agents=begun.out, rounds=1, out=out(), **settings | {"worlds": 3})


def test_a_learned_baseline_is_refitted(agents, out, monkeypatch):
    from evorec.simulations import _rounds

    settings = {"recommender": "ease", "agents": agents, "rounds": 3, **SMALL}
    refitted = evorec.simulate(out=out(), **settings).results[0].rounds
    fit = _rounds.fit_baseline
    monkeypatch.setattr(_rounds, "fit_baseline", lambda name, split: fit(name, split.logged))
    frozen = evorec.simulate(out=out(), **settings).results[0].rounds
    assert (frozen[0] == refitted[0], frozen[-1] == refitted[-1]) == (True, False)


def test_chained_sessions_and_an_environment_remember_clicks_and_draw_new_pools(agents, out):
    settings = {**DATA, "recommender": "popularity", "test_users": 6, "save_memories": True}
    first = evorec.simulate(agents=agents, out=out(), **settings)
    second = evorec.simulate(agents=first.out, out=out(), **settings)
    both = evorec.simulate(agents=agents, visits=2, out=out(), **settings)
    past = load_snapshot(second.out).past
    assert set(past.visits.values()) == {2}
    assert all(len(set(taken)) == len(taken) for taken in past.clicks.values())
    user, taken = next(iter(past.clicks.items()))
    with evorec.Environment(agents=second.out, **DATA) as env, evorec.Environment(agents=both.out, **DATA) as other:
        query = env.reset(user)
        assert [item.id for item in query.history[-len(taken) :]] == list(taken)
        assert len({item.id for item in query.candidates} & {item.id for item in other.reset(user).candidates}) > 80


def test_churn_and_boredom_act_as_their_settings_say(agents, out):
    def rounds(**assumed):
        settings = {"recommender": SameGenre(), "agents": agents, "rounds": 3, **SMALL}
        return evorec.simulate(out=out(), **settings | assumed).results[0].rounds

    patient, bored = rounds(churn=0, boredom=0), rounds(churn=0, boredom=1)
    assert patient[-1].retention.mean == 1
    assert [each.clicks for each in bored] == [each.clicks for each in patient]
    assert bored[0].satisfaction.mean < 0.9 * patient[0].satisfaction.mean
    deserted = rounds(churn=1, contentment=1, policy=Indifferent())
    assert (deserted[1].retention.mean, deserted[1].clicks.mean, deserted[1].click_rate) == (0, 0, None)


class Indifferent(evorec.AgentPolicy):
    def appeal(self, user, items):
        return [0] * len(items)


def test_a_paid_run_keeps_to_its_cap_and_resumes_in_mid_round(server, out):
    settings = {**SMALL, **server.settings(), "test_users": 3, "train_steps": 0, "rounds": 2, "worlds": 1}
    whole, billed = evorec.simulate(out=out(), **settings), server.billed_tokens
    assert whole.usage.calls <= evorec.dry_run("simulate", **settings).upper_bound.calls
    asked = len(server.answered)
    with pytest.raises(evorec.RunStopped):
        evorec.simulate(out=(folder := out()), max_tokens=billed * 2 // 3, **settings)
    assert billed / 3 < server.billed_tokens - billed <= billed * 2 // 3
    assert essence(evorec.resume(folder, max_tokens=10**9)) == essence(whole)
    assert len(server.answered) == 2 * asked


def test_evolve_searches_on_retention_and_checks_its_choice_over_rounds(agents, out, cli):
    settings = SEARCH | {
        "objectives": "retention,genre_entropy",
        "pages": 1,
        "visits": 2,
        "contentment": 1,
        "budget": 200,
    }
    printed = cli("evolve", agents=agents, rounds=2, worlds=2, recommend="knee", out=(folder := out()), **settings)
    assert printed.code == 0, printed.stderr
    result = evorec.resume(folder)
    chosen = next(each for each in result.front if each.id == result.choice)
    assert [len(each.rounds) for each in (result.seed, chosen)] == [2, 2]
    overall = [each.long_run.overall["clicks"].mean for each in (chosen, result.seed)]
    assert chosen.long_run.difference["clicks"].mean == pytest.approx(overall[0] - overall[1])
    assert 0.81 <= result.seed.test["retention"].mean < 1
    assert "Who returns is assumed" in printed.stdout
    assert "gini by round" in (folder / "report.html").read_text(encoding="utf-8")


def test_a_recommender_that_cannot_be_forked_or_taught_is_refused_before_any_work(out):
    locked, deaf = Learner(), Learner()
    locked.lock, deaf.update = threading.Lock(), lambda: None
    for recommender, mend in ((locked, "__deepcopy__"), (deaf, "evorec.Impression")):
        with pytest.raises(evorec.InputError, match=mend):
            evorec.simulate(recommender=recommender, rounds=2, out=(folder := out()), **SMALL)
        assert not folder.exists()


def test_a_gate_holds_a_limit_to_the_figure_over_the_rounds(agents, out, cli):
    settings = {"recommender": "random", "agents": agents, "rounds": 6, **SMALL, "churn": 0.5, "contentment": 1}
    limits = ("--require", "retention>=0.4", "--require", "gini<=1", "--json")
    printed = cli("simulate", *limits, out=(folder := out()), **settings | {"objectives": "retention", "worlds": 4})
    scores, (retention, gini) = printed.json["results"][0], printed.json["gate"]["checks"]
    assert scores["test"]["retention"]["low"] > 0.4 > retention["estimate"]["high"]
    assert (printed.code, retention["status"], gini["status"]) == (4, "regression", "met")
    assert all(words in (folder / "summary.md").read_text() for words in ("| gini |", "Who returns is assumed"))


def test_worlds_that_tie_leave_room_for_chance(agents, out):
    result = evorec.simulate(recommender=["random", "popularity"], agents=agents, rounds=2, churn=0, out=out(), **SMALL)
    long_run, reach = result.results[1].long_run, 1.96**2 / (24 + 1.96**2)
    assert long_run.overall["retention"].low == pytest.approx(1 - reach, abs=1e-4)
    assert reach < long_run.difference["retention"].high < 3 * reach  # corrected for the number of measures


def test_a_limit_on_what_the_rounds_cannot_measure_has_no_figure_and_is_not_met(agents, out):
    silent = type("Silent", (), {"rank": lambda self, query: []})()
    result = evorec.simulate(recommender=silent, agents=agents, rounds=1, require="click_rate<=1", out=out(), **SMALL)
    assert (result.gate.passed, result.gate.checks[0].estimate) == (False, None)
    assert "Not measured" in Path(result.out, "summary.md").read_text()


def test_repeats_are_offered_again_only_where_they_count(out, tmp_path):
    class Keen(evorec.AgentPolicy):
        def appeal(self, user, items):
            return [1] * len(items)

    rows = [f"u{user},i{(user * 7 + n % 6 * 5) % 150},{n}" for user in range(60) for n in range(10)]
    (orders := tmp_path / "orders.csv").write_text("\n".join(["user,item,order_id", *rows]))
    for repeats in (True, False):
        settings = {"data": orders, "repeats": repeats, "policy": Keen(), "train_steps": 0, "pages": 1}
        asked = {"recommender": "popularity", "objectives": "accuracy", "rounds": 3, "worlds": 1, "out": out()}
        shown = pl.read_parquet(f"{evorec.simulate(**settings, **asked).out}/rounds.parquet")
        assert shown["user", "item"].is_duplicated().any() == repeats
        with evorec.Environment(**settings) as env:
            env.reset(user := env.users[0])
            assert bool({*env.step(range(4)).clicks} & {item.id for item in env.reset(user).candidates}) == repeats


def test_an_unanswered_visit_counts_for_nothing_and_is_no_reason_to_leave(agents, out):
    class Failing(SameGenre):
        def rank(self, query):
            if query.top == 4 and query.user == unlucky:
                raise Unanswered("No answer.")
            return super().rank(query)

    split = evorec.load_data(**DATA)
    unlucky, settings = split.user_id(split.everyone[0]), SMALL | {"worlds": 1, "churn": 1, "contentment": 1}
    result = evorec.simulate(recommender=Failing(), policy=Indifferent(), rounds=2, out=out(), **settings)
    first, second = result.results[0].rounds
    assert (first.retention.mean, second.retention.mean, second.satisfaction) == (1, 1 / 12, None)
    assert unlucky not in pl.read_parquet(f"{result.out}/rounds.parquet")["user"]
    assert any("leave out 2 visits" in each for each in result.warnings)
