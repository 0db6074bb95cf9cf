"""The choice, the veto and the export, in a world whose truth is planted."""

import json
import random
import re
import sqlite3
from contextlib import closing

import pytest

import evorec
from evorec.data import Split, load_dataset
from evorec.prompts import DEFAULT_PROMPT
from evorec.settings import DataSettings
from tests.loopback import Asked

SPLIT = Split(load_dataset(DataSettings(data="synthetic:300", hold_out="item")), 0)
# A user is known by the last titles of their history, which is all that a model is told of them.
USERS = {tuple(item.title for item in SPLIT.history(user)[-3:]): user for user in range(SPLIT.user_count)}


class Planted:
    """A "niche" prompt gains fairness at no cost, a "reckless" one gains more and misses, any other is the seed.

    `fickle` makes niche prompts miss too, for the test users alone.
    """

    name = "planted"

    def __init__(self, kinds, fickle=False):
        self.kinds, self.fickle = kinds, fickle

    def complete(self, request):
        asked = Asked(request.schema["title"], request.system, request.user)
        if asked.kind == "PromptAnswer":
            inherited = re.findall("niche|reckless|plain", asked.user)[:1] * 3
            kind = asked.rng.choice([*self.kinds, *inherited])
            return evorec.ChatReply(json.dumps({"prompt": f"Be {kind} {asked.rng.random()}."}))
        user = USERS[tuple(re.findall(r"^- (.*?) \[", asked.user, re.MULTILINE)[-3:])]
        target = asked.titles.index(SPLIT.item(SPLIT.target(user)).title)
        others = random.Random(user).sample([at for at in range(20) if at != target], 19)
        niche, reckless = "niche" in asked.system, "reckless" in asked.system
        if niche or reckless:
            others.sort(key=lambda at: "(popular" in asked.listed[at])
        misses = reckless or (niche and self.fickle and user in SPLIT.test)
        order = [*others, target] if misses else [target, *others]
        return evorec.ChatReply(json.dumps({"reasoning": "", "ranking": [at + 1 for at in order]}))


def evolve(folder, model, **settings):
    small = {"objectives": "fairness", "population": 4, "budget": 200, "test_users": 200, "baselines": ()}
    return evorec.evolve(
        data="synthetic:300", hold_out="item", negatives="uniform", model=model, out=folder, **small | settings
    )


def test_the_best_free_gain_is_recommended_over_a_larger_costly_one(out):
    result = evolve(folder := out(), Planted(["niche", "reckless", "plain"]))
    assert "niche" in result.recommended.prompt
    assert result.choice == result.recommended.id
    assert result.summary.startswith(f"Prompt {result.choice} gains fairness")
    assert not any("reckless" in each.prompt for each in result.front)
    evorec.export(folder, require="accuracy>=seed")
    assert json.loads((folder / "export.json").read_text())["evidence"]["used_to_choose"] is False


def test_with_only_costly_trade_offs_the_seed_is_kept_and_their_price_is_shown(out):
    result = evolve(folder := out(), Planted(["reckless", "plain"]))
    assert (result.verdict, result.choice, result.recommended.prompt) == ("trade_off", 0, DEFAULT_PROMPT)
    assert "only trade-offs" in result.summary
    costly = next(each for each in result.front if "reckless" in each.prompt)
    assert (costly.standing("fairness"), costly.standing("accuracy")) == ("gains", "loses")
    exported = evorec.export(folder, require="fairness>=seed+0.05")
    assert "reckless" in exported.prompt
    assert "also used to choose" in exported.warnings[-1]


@pytest.mark.parametrize(
    "settings",
    [
        {"recommend": "knee"},
        *(pytest.param({"require": each}, marks=pytest.mark.slow) for each in ("accuracy>=0", "fairness>=0.95")),
    ],
)
def test_a_user_who_asks_for_a_costly_gain_gets_it_with_its_price(out, settings):
    result = evolve(out(), Planted(["reckless", "plain"]), **settings)
    assert "reckless" in result.recommended.prompt
    assert "loses accuracy -1.000" in result.summary


def test_test_users_can_veto_the_choice_and_never_change_it(out):
    confirmed, vetoed = (evolve(out(), Planted(["niche", "plain"], fickle)) for fickle in (False, True))
    assert confirmed.recommended.id == confirmed.choice == vetoed.choice != 0
    assert [each.id for each in confirmed.front] == [each.id for each in vetoed.front]
    assert vetoed.recommended.id == 0
    assert f"prompt {vetoed.choice}, gave up ndcg" in vetoed.summary


@pytest.mark.slow
def test_limits_steer_the_budget_away_from_prompts_that_miss_them(out):
    few = {"budget": 400, "test_users": 2}

    def reckless_rankings(steer):
        evolve(folder := out(), Planted(["niche", "reckless"]), require="accuracy>=seed", steer=steer, **few)
        return evorec.read_scores(folder)["recommender"].str.contains("reckless").sum()

    assert reckless_rankings(steer=True) < 0.6 * reckless_rankings(steer=False)


def test_a_limit_that_nothing_meets_is_named(out):
    result = evolve(out(), Planted(["niche"]), require="fairness>=2", budget=80, test_users=2)
    assert result.recommended.id == 0
    assert "although it misses fairness>=2" in result.recommended.reason


def test_an_embedded_prompt_keeps_sentences_with_those_that_they_refer_to(out):
    seed = "Be brief. Group the history. Rank by those groups. Avoid sequels."
    evorec.evolve(
        data="synthetic:60",
        prompt=seed,
        objectives="accuracy,fairness",
        budget=300,
        test_users=2,
        out=(folder := out()),
    )
    with closing(sqlite3.connect(folder / "run.db")) as db:
        prompts = [
            text
            for (text,) in db.execute(
                "SELECT text FROM prompts JOIN texts ON texts.id = text_id WHERE origin != 'trimmed'"
            )
        ]
    whole = [text.startswith("Be brief. Group the history. Rank by those groups.") for text in prompts]
    assert whole == ["group" in text.lower() for text in prompts]
    assert 0 < sum(whole) < len(whole)
    assert not any(re.search("Avoid sequels.*(unlike|unrelated)", text) for text in prompts)


def test_no_searched_objective_is_given_up_unless_a_limit_allows_it(out):
    """Niche prompts raise fairness, and so lower this."""
    mainstream = evorec.Objective(
        "mainstream", lambda o: 0.9 + sum(item.head for item in o.top) / o.k / 2, bounds=(0, 2)
    )
    objectives = ["fairness", "aplt", mainstream]
    assert evolve(out(), Planted(["niche", "plain"]), objectives=objectives).recommended.id == 0
    allowed = evolve(out(), Planted(["niche", "plain"]), objectives=objectives, require="mainstream>=seed-0.5")
    assert "niche" in allowed.recommended.prompt


class AsGiven:
    def rank(self, query, prompt):
        return list(range(len(query.candidates)))


def worded(name, other):
    """Rises by a fifth under a prompt with its word, unless the prompt has the other's too."""
    return evorec.Objective(name, lambda o: 0.5 + 0.1 * (name in o.prompt and other not in o.prompt), bounds=(0, 1))


@pytest.mark.parametrize(("first", "second"), [("north", "south"), ("south", "north")])
def test_of_equal_gains_the_first_objectives_is_recommended(out, first, second):
    settings = {"prompt": ["Plain.", "Go north.", "Go south."], "population": 3, "budget": 300, "baselines": ()}
    objectives = [worded(first, second), worded(second, first)]
    result = evorec.evolve(data="synthetic:300", recommender=AsGiven(), objectives=objectives, out=out(), **settings)
    assert first in result.recommended.prompt and second not in result.recommended.prompt


class Indifferent(evorec.AgentPolicy):
    """Clicks whatever is niche, whoever the user is."""

    def appeal(self, user, items):
        return [float(not each.item.head) for each in items]


class ByPrompt:
    def rank(self, query, prompt):
        places = random.Random(query.user).sample(range(len(query.candidates)), len(query.candidates))
        return sorted(places, key=lambda at: "iche" in prompt and query.candidates[at].head)


def test_a_gain_with_agents_who_cannot_tell_the_seed_from_a_shuffle_recommends_nothing(out):
    settings = {"objectives": "engagement", "require": "ndcg>=0", "population": 4, "budget": 160, "train_steps": 0}
    own = {"recommender": ByPrompt(), "policy": Indifferent(), "prompt": ["Plain.", "Niche."]}
    result = evorec.evolve(data="synthetic:300", negatives="uniform", out=out(), **settings, **own)
    assert result.choice and not result.recommended.id
    assert "cannot tell the seed from a shuffle" in result.summary


def test_a_user_is_told_first_if_no_reranking_beats_every_prompt(cli, out):
    settings = {"objectives": "fairness", "prompt": "Strongly prefer niche items.", "population": 3, "budget": 120}
    printed = cli("evolve", data="synthetic:600", out=out(), **settings).stdout
    assert printed.startswith("Verdict: consider no re-ranking")
    assert re.match(
        r"The retriever's order, with no re-ranking, beats .*, but is worse on fairness -0", printed.splitlines()[1]
    )
    assert printed.count("beats") == 1
