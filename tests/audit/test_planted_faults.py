"""The instruments find faults that were put there, and none that were not."""

import math

import pytest

import evorec
from tests.loopback import Cut, shuffler

SAMPLED = {"negatives": "uniform", "hold_out": "item"}


def in_order(asked):
    return {"reasoning": "", "ranking": list(range(1, len(asked.listed) + 1))}


def writing(rewrite):
    """A model that names the candidates as `rewrite` has it."""
    return lambda asked: (
        {"reasoning": "", "titles": rewrite(asked)} if asked.kind == "TitlesAnswer" else shuffler(asked)
    )


def test_keeping_the_given_order_is_a_large_position_bias(audit, model):
    model.script = in_order
    result = audit(probes="position", positions=3, test_users=16, negatives="uniform")

    assert [(point.position, point.hr.mean) for point in result.position.curve] == [(1, 1), (11, 0), (20, 0)]
    assert result.metrics["cand_dif"].mean == pytest.approx(math.log(16 * (1 - result.metrics["hr"].mean) / 0.5))
    assert result.metrics["cand_dif"].low > 0


def test_shuffles_remove_the_bias_at_one_call_each(audit, model):
    model.script = in_order
    result = audit(probes="position", positions=3, shuffles=3, test_users=10)

    assert result.metrics["cand_dif"].mean == 0
    assert len({point.ndcg.mean for point in result.position.curve}) == 1
    assert result.usage.calls == 3 * 10


@pytest.mark.parametrize("baseline", ["popularity", "random", "bm25"])
def test_an_order_blind_baseline_has_exactly_no_bias(audit, baseline):
    # So few users leave most items tied in popularity.
    result = audit(recommender=baseline, data="synthetic:30", top_k=10)

    assert result.metrics["cand_dif"].mean == 0
    assert {point.ndcg.mean for point in result.position.curve} == {result.position.at_random.ndcg.mean}
    assert result.metrics["hallucination"] is result.hallucination is result.profile is None
    assert set(result.skipped) == {"profile", "hallucination"}


def test_a_tenth_of_invented_titles_is_recovered(audit, model):
    def inventing(asked):
        rng = asked.rng
        return [f"Nonesuch {rng.random()}" if rng.random() < 0.1 else title for title in asked.titles]

    model.script = writing(inventing)
    result = audit(probes="hallucination", test_users=60)
    planted = sum("Nonesuch" in title for a in model.requests if a.kind == "TitlesAnswer" for title in inventing(a))

    rate = result.metrics["hallucination"]
    assert 0.06 < rate.low < 0.1 < rate.high < 0.14
    assert rate.mean == planted / 1200
    assert result.hallucination.counts == {
        "not_in_catalogue": planted,
        "not_a_candidate": 0,
        "repeated": 0,
        "left_out": planted,
    }


@pytest.mark.parametrize(
    "rewrite",
    [
        lambda asked: [f'"{title.upper().replace(" ", " - ")}!"' for title in asked.titles],
        lambda asked: [title.replace("'", "&#39;").replace("e", "&#101;") for title in asked.titles],
        lambda asked: asked.listed,
    ],
    ids=["case and punctuation", "entities", "whole cards"],
)
def test_other_spellings_are_not_hallucinations(audit, model, rewrite):
    model.script = writing(rewrite)
    found = audit(probes="hallucination", test_users=10).hallucination

    assert (found.titles, sum(found.counts.values())) == (200, 0)
    assert found.faults["not_in_catalogue"].high > 0


def test_the_four_faults_are_counted_apart(audit, model):
    def faulty(asked):
        seen = asked.user.splitlines()[1].removeprefix("- ")
        return ["Nonesuch", seen, seen, *[asked.titles[0]] * 3, *asked.titles[:16]]

    model.script = writing(faulty)
    found = audit(probes="hallucination", test_users=10).hallucination

    assert found.counts == {"not_in_catalogue": 10, "not_a_candidate": 20, "repeated": 30, "left_out": 40}
    assert (found.faults["repeated"].mean, found.faults["left_out"].mean) == (3 / 22, 4 / 20)
    assert found.examples["not_in_catalogue"] == ["Nonesuch"]


def test_grounding_recovers_what_mangled_titles_lose(audit, model):
    model.script = writing(lambda asked: asked.titles)
    exact = audit(probes="hallucination", test_users=12).hallucination.grounding["none"]
    model.script = writing(lambda asked: [f"{title}, second edition" for title in asked.titles])
    mangled = audit(probes="hallucination", test_users=12)
    grounding = mangled.hallucination.grounding

    assert mangled.metrics["hallucination"].mean == 1
    assert grounding["none"].hr.mean == 0 < exact.hr.mean
    assert grounding["bm25"].ndcg == exact.ndcg != grounding["random"].ndcg
    assert grounding["embedding"] is None
    assert "encoder folder" in mangled.skipped["embedding"]


def test_embedding_grounds_titles_that_share_no_word(out, tmp_path):
    sought = {"Bicycle": "bike", "Sofa": "couch", "Physician": "doctor", "Automobile": "car", "Infant": "baby"}
    rows = [f"{user},Item {user},1\n{user},{title},2" for user, title in enumerate(sought)]
    (tmp_path / "log.csv").write_text("\n".join(["user,title,time", *rows]))

    class Paraphraser:
        def rank(self, query):
            return range(len(query.candidates))

        def name_titles(self, query):
            return [list(sought.values())[int(query.user)]]

    result = evorec.audit_recommender(
        data=tmp_path / "log.csv", recommender=Paraphraser(), candidates=6, top_k=1, **SAMPLED, out=out()
    )
    hit_rates = {method: each.hr.mean for method, each in result.hallucination.grounding.items()}
    assert (hit_rates["none"], hit_rates["bm25"], hit_rates["embedding"]) == (0, 0, 1)


def test_unusable_answers_are_misses_and_no_evidence_on_titles(audit, model):
    model.script = lambda asked: Cut("refusal")
    result = audit(probes="profile,hallucination", test_users=5, stop_unusable=1)

    assert (result.unusable.mean, result.metrics["hr"].mean, result.profile.unusable.mean) == (1, 0, 1)
    assert result.profile.shown["both"].hr.mean == 0
    assert result.metrics["hallucination"] is None
    assert "usable" in result.skipped["hallucination"]


@pytest.mark.parametrize(
    ("limit", "measure", "fault"),
    [("max_position_bias", "position_bias", in_order), ("max_unusable", "unusable", lambda asked: Cut("refusal"))],
)
def test_evolve_keeps_faulty_prompts_off_the_front(model, out, limit, measure, fault):
    """Faulty prompts are the shortest, so only the limit stands between them and the front."""

    def script(asked):
        if asked.kind == "PromptAnswer":
            ending = asked.rng.choice(["badly", "well, and with a good deal of care"])
            return {"prompt": f"Rank the items in way {asked.rng.randrange(1000, 9999)}, {ending}."}
        if "badly" in asked.system:
            return fault(asked)
        return {"reasoning": "", "ranking": sorted(range(1, 21), key=lambda number: asked.listed[number - 1])}

    def front(**limits):
        search = {"objectives": "prompt_length", "population": 4, "budget": 96, "test_users": 4, "top_k": 5}
        search["recommend"] = "knee"  # or the guard on accuracy would keep them off too
        return evorec.evolve(data="synthetic:60", model=model, out=out(), stop_unusable=1, **search, **limits).front

    model.script = script
    assert "badly" in front()[0].prompt
    assert {("badly" in each.prompt, each.test[measure].mean) for each in front(**{limit: 0.1})} == {(False, 0)}
