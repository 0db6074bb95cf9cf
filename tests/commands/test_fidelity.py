import pytest

import evorec
from tests.loopback import shuffler
from tests.runs import DATA, WITH_AGENTS


@pytest.mark.slow
def test_embedded_agents_beat_the_controls_and_popularity_fails_when_matched(cli, out):
    printed = cli("fidelity", data="synthetic:150", train_steps=6, ablations=True, out=(folder := out()))
    assert "The taste test" in printed.stdout
    result = evorec.resume(folder)
    assert set(result.ranking) == {"retrieved", "uniform", "matched"}
    assert set(result.ranking["uniform"]) >= {"no_item_memory", "agents_retrieval", "agents_history", "no_user_agent"}
    assert result.advantage["matched"]["popularity"].low > 0
    assert result.advantage["uniform"]["random"].low > 0
    matched = result.taste["matched"]["1:3"]
    assert matched["agents"]["balanced_accuracy"].mean > 0.55 > matched["popularity"]["balanced_accuracy"].low
    bias = result.position_bias  # no user's hit depends on the place, which so few users cannot prove of all
    assert bias.mean == 0 and -0.1 < bias.low < 0 < bias.high < 0.1
    assert result.agreement["uniform"].correlation.mean > 0.5


def test_agents_that_keep_the_given_order_are_exposed(model, out):
    def in_order(asked):
        return shuffler(asked) | ({"ranking": [*range(1, 21)]} if asked.kind == "PreferenceAnswer" else {})

    model.script = in_order
    result = evorec.fidelity(train_steps=0, train_users=4, test_users=16, out=out(), **DATA, model=model)
    assert result.position_bias.low > 0
    assert any("not significantly better than random" in warning for warning in result.warnings)


def test_evolve_warns_of_agents_that_guess(model, out):
    result = evorec.evolve(out=out(), **WITH_AGENTS, model=model)
    assert any("not significantly better than" in warning for warning in result.warnings)
