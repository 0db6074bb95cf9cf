"""Which item a written title names, on catalogues with awkward titles."""

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import evorec
from evorec.audit._hallucination import pooled_share
from tests.loopback import shuffler

LONG = "Extra gentle herbal shampoo with conditioner for dry hair " * 4


def shop(titles):
    rows = [(user, (user + 7 * step) % len(titles)) for user in range(len(titles)) for step in range(3)]
    return pl.DataFrame(
        [(user, item, titles[item], "Goods [new]|Sale") for user, item in rows],
        schema=["user", "item", "title", "categories"],
        orient="row",
    )


@pytest.fixture
def faults(audit, model):
    def count(catalogue, rewrite, **settings):
        def script(asked):
            return {"reasoning": "", "titles": rewrite(asked)} if asked.kind == "TitlesAnswer" else shuffler(asked)

        model.script = script
        found = audit(data=shop(catalogue), probes="hallucination", test_users=4, model=model, **settings).hallucination
        return {fault: number for fault, number in found.counts.items() if number}

    return count


@pytest.mark.parametrize("context", [8192, 2400])
@pytest.mark.parametrize(
    "rewrite",
    [
        lambda asked: asked.titles,
        lambda asked: [title.replace("…", "...") for title in asked.titles],
        lambda asked: [f"{number}. {card}" for number, card in enumerate(asked.listed, 1)],
    ],
    ids=["titles", "three points", "numbered cards"],
)
def test_titles_that_were_shown_cut_short_match(faults, model, rewrite, context):
    assert faults([f"No. {number}: {LONG}" for number in range(30)], rewrite, context_tokens=context) == {}
    shown = model.requests[-1].titles[0]
    assert shown.endswith("…")
    assert (len(shown) < 100) == (context == 2400)


def test_a_title_that_the_model_cut_short_itself_is_not_in_the_catalogue(faults):
    titles = [f"The Film Number {number} (1999)" for number in range(30)]
    assert faults(titles, lambda asked: [asked.titles[0][:10], "The...", *asked.titles]) == {"not_in_catalogue": 8}


def test_a_shared_title_may_be_named_once_for_each_candidate(faults):
    titles = [f"Greatest Hits {number % 3}" for number in range(30)]
    assert faults(titles, lambda asked: asked.titles) == {}
    assert faults(titles, lambda asked: [*asked.titles, asked.titles[0]]) == {"repeated": 4}


def test_titles_of_symbols_or_other_scripts_are_told_apart(faults):
    titles = ["!" * (number + 1) for number in range(15)] + [f"千と千尋 {number}" for number in range(15)]
    assert faults(titles, lambda asked: [*asked.titles, "?!", "千尋"]) == {"not_in_catalogue": 8}


def test_any_title_of_the_catalogue_is_known(faults):
    titles = [f"Tom &amp; Jerry {number}" for number in range(30)]
    assert faults(titles, lambda asked: [f"tom & jerry {number}" for number in range(30)]) == {"not_a_candidate": 40}


def test_only_the_titles_asked_for_can_be_left_out(faults, model):
    assert faults([f"Book {n}" for n in range(30)], lambda asked: asked.titles[:4], titles=5) == {"left_out": 4}
    assert "the best 5 candidates" in model.requests[-1].user


def test_titles_must_be_text(audit):
    class Numbers:
        def rank(self, query):
            return [0]

        name_titles = rank

    with pytest.raises(evorec.InputError, match="name_titles must return a list of strings"):
        audit(recommender=Numbers(), probes="hallucination")


@given(st.lists(st.tuples(st.integers(0, 20), st.integers(1, 20)), min_size=1, max_size=30))
def test_a_pooled_share_lies_inside_its_interval(answers):
    share = pooled_share([min(answer) for answer in answers], [total for _, total in answers])
    assert 0 <= share.low <= share.mean <= share.high <= 1
    assert share.low < share.high


def test_faults_that_cluster_in_answers_widen_the_interval():
    spread, clustered = pooled_share([2] * 50, [20] * 50), pooled_share([20] * 5 + [0] * 45, [20] * 50)
    assert spread.mean == clustered.mean == 0.1
    assert clustered.high - clustered.low > 4 * (spread.high - spread.low)


def test_a_title_that_plainly_names_a_candidate_is_no_fault(faults):
    titles = [f"Film Number {number}, The (1999)" for number in range(30)]
    assert faults(titles, lambda asked: [f"The {title.partition(',')[0]} 5/5" for title in asked.titles]) == {}
