import numpy as np

from evorec.metrics._verdict import judge


def differences(gain, accuracy, users=200, seed=0):
    """Ten prompts on one objective and accuracy. Only the first differs from the seed."""
    noise = np.random.default_rng(seed).normal(0, 0.1, (10, users, 2))
    noise[0] += (gain, accuracy)
    return noise


def test_a_free_gain_is_an_improvement_and_a_paid_one_a_trade_off():
    assert judge(differences(0.1, 0.0), 1, margin=0.03).overall == "improved"
    paid = judge(differences(0.1, -0.1), 1, margin=0.03)
    assert paid.overall == "trade_off"
    assert paid.risks[0].tolist() == [False, True]


def test_a_loss_that_cannot_be_ruled_out_is_no_improvement():
    assert judge(differences(0.3, 0.0, users=12), 1, margin=0.01).overall == "trade_off"


def test_a_gain_in_what_was_not_searched_does_not_count():
    assert judge(differences(0.0, 0.2), 1, margin=0.03).overall == "no_detectable_gain"


def test_luck_among_many_prompts_is_seldom_a_gain():
    verdicts = [judge(differences(0, 0, seed=seed), 2, 0.03).overall for seed in range(400)]
    assert verdicts.count("no_detectable_gain") >= 380


def test_a_few_users_who_agree_prove_nothing():
    assert judge(np.ones((10, 4, 2)), 2, 0.03).overall == "no_detectable_gain"


def test_the_smallest_detectable_gain_is_detected_four_times_in_five():
    smallest = judge(differences(0, 0), 1, 0.03).detectable[0]
    found = [judge(differences(smallest, 0, seed=seed), 1, 0.03).gains[0, 0] for seed in range(400)]
    assert 0.72 < np.mean(found) < 0.88
