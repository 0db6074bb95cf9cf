"""The verdict, against scipy's tests at the levels that it promises and on simulated fronts whose truth is known."""

import numpy as np
import pytest
from scipy import stats

from evorec.metrics import judge, margin_of

MARGIN = 0.03


def standardised(users):
    """Differences with a mean of exactly 0 and a standard error of exactly 1, none of them a tie."""
    values = np.arange(users) ** 1.5
    return (values - values.mean()) / stats.sem(values)


def front(means, error=0.002, users=30):
    """Scores and the seed's, whose differences have exactly these means, one row a prompt, and this standard error."""
    seed = np.full((users, np.shape(means)[1]), 0.5)
    return seed + np.array(means)[:, None, :] + error * standardised(users)[:, None], seed


def judged(means, searched=1, chosen=None, **spread):
    return judge(*front(means, **spread), searched, np.full(np.shape(means)[1], MARGIN), chosen)


def test_the_best_prompt_decides_the_verdict():
    nothing, paid, free, unsearched = (0, 0), (0.1, -0.1), (0.1, 0), (0, 0.2)
    judgement = judged([nothing, paid, free, unsearched])
    assert [*map(judgement.of, range(4))] == ["no_detectable_gain", "trade_off", "improved", "no_detectable_gain"]
    assert judgement.overall == "improved"
    assert judgement.gains.dtype == judgement.risks.dtype == judgement.losses.dtype == bool
    assert judged([nothing, paid]).overall == "trade_off"
    assert judged([nothing, unsearched]).overall == "no_detectable_gain"


@pytest.mark.parametrize(
    ("chosen", "levels"),
    [
        (None, [0.025]),
        (0, [0.025]),
        (None, [0.025 / 4] * 4),
        (0, [0.0125, 0.0125]),
        (1, [0.0125 / 3, 0.0125, 0.0125 / 3, 0.0125 / 3]),
    ],
)
@pytest.mark.parametrize("searched", [1, 3])
def test_gains_share_the_error_rate_among_prompts_and_objectives_and_risks_among_prompts(chosen, levels, searched):
    """Every difference is put just short of its critical value, and then just beyond."""
    error, levels = 0.002, np.array(levels)[:, None]
    for factor in (0.999, 1.001):
        means = factor * error * stats.t.isf(levels / searched, 29) * np.ones(4)
        gains = judged(means, searched, chosen).gains
        assert gains.tolist() == [[factor > 1] * searched + [False] * (4 - searched)] * len(levels)
        means = factor * error * stats.t.isf(levels, 29) * np.ones(4) - MARGIN
        assert judged(means, searched, chosen).risks.tolist() == [[factor < 1] * 4] * len(levels)


def test_a_loss_is_a_risk_whose_own_interval_lies_below_zero():
    edge = 0.02 * stats.t.isf(0.025, 29)
    doubtful = judged([(0.2, -0.999 * edge), (0.2, -1.001 * edge)], error=0.02)
    assert doubtful.overall == "trade_off"
    assert doubtful.risks.tolist() == [[False, True], [False, True]]
    assert doubtful.losses.tolist() == [[False, False], [False, True]]
    slight = judged([(0.2, -MARGIN / 2)])
    assert slight.overall == "improved"
    assert not slight.losses.any()


def test_each_measure_has_its_own_margin():
    assert judge(*front([(-0.02, -0.02)]), 1, np.array([0.03, 0.01])).risks.tolist() == [[False, True]]


def test_a_measure_that_nobody_can_change_is_no_risk_even_without_a_margin():
    scores, seed = front([(0.1, 0)])
    scores[..., 1] = seed[:, 1]
    assert judge(scores, seed, 2, np.zeros(2)).overall == "improved"


def test_hits_are_judged_as_hits():
    """McNemar's test, for a gain. And 40 users who all tie cannot rule out a loss of 0.03, as 200 can."""
    for wins, gained in [(13, False), (14, True)]:
        seed = np.array([0.0] * wins + [1.0] * (40 - wins))[:, None]
        scores = np.array([1.0] * wins + [0.0] * 5 + [1.0] * (35 - wins))[None, :, None]
        assert gained == ((wins - 5) / np.sqrt(wins + 5) > stats.norm.isf(0.025))
        assert judge(scores, seed, 1, np.array([MARGIN])).gains.item() == gained
    for users, losses, expected in [(40, 0, (True, False)), (200, 0, (False, False)), (40, 4, (True, True))]:
        scores = (np.arange(users) >= losses)[None, :, None].astype(float)
        judgement = judge(scores, np.ones((users, 1)), 1, np.array([MARGIN]))
        assert (judgement.risks.item(), judgement.losses.item()) == expected


@pytest.mark.parametrize(("prompts", "searched", "needed"), [(1, 1, 6), (10, 2, 10)])
def test_users_who_all_agree_count_only_once_the_sign_test_would_pass(prompts, searched, needed):
    assert 0.5**needed < 0.025 / (prompts * searched) < 0.5 ** (needed - 1)
    for users in (needed - 1, needed):
        judgement = judged(np.full((prompts, 2), 0.3), searched, users=users)
        assert judgement.overall == ("improved" if users == needed else "no_detectable_gain")
        assert (judgement.detectable == 1).tolist() == [users < needed] * 2


def test_users_who_tie_do_not_count_towards_the_sign_test():
    """Five wins of six pass McNemar's test, but have a chance of 1 in 32."""
    seed = np.array([0.0] * 5 + [1.0])[:, None]
    assert not judge(np.ones((1, 6, 1)), seed, 1, np.zeros(1)).gains.item()


@pytest.mark.parametrize(("chosen", "level"), [(None, 0.025 / 8), (0, 0.0125 / 6)])
def test_the_smallest_detectable_gain_is_detected_four_times_in_five(chosen, level):
    """For the median prompt of those that differ from the seed, by the noncentral t distribution."""
    errors = np.array([(0.001, 0.004, 0), (0.002, 0.004, 0), (0.009, 0.004, 0), (0, 0.004, 0)])
    seed = np.full((30, 3), 0.5)
    detectable = judge(seed + errors[:, None] * standardised(30)[:, None], seed, 2, np.zeros(3), chosen).detectable
    power = stats.nct.sf(stats.t.isf(level, 29), 29, detectable[:2] / (0.002, 0.004))
    assert power == pytest.approx(0.8, abs=0.01)
    assert 0.5 ** (30 * detectable[2]) == pytest.approx(level)  # where all tie, the sign test sets the limit


def test_no_detectable_gain_exceeds_the_whole_range():
    seed = np.arange(6.0)[:, None] % 2
    assert judge(1 - seed[None], seed, 1, np.zeros(1)).detectable.tolist() == [1]


@pytest.mark.parametrize(
    ("bounds", "seed_mean", "margin"), [((0, 1), 0.7, 0.03), ((2, 12), 9, 0.3), ((0, 1), 0.1, 0.01), ((-9, 9), -2, 0.2)]
)
def test_a_margin_is_a_share_of_the_range_and_at_most_a_tenth_of_the_seeds_mean(bounds, seed_mean, margin):
    assert margin_of(0.03, bounds, seed_mean) == pytest.approx(margin)


def test_a_sure_loss_of_revenue_is_named_however_wide_its_bounds():
    """30% of a mean of 4.6 is less than a hundredth of the range."""
    revenue = np.random.default_rng(0).exponential(size=200)
    revenue *= 4.6 / revenue.mean()
    scores, seed = front([(0.1, 0)], users=200)
    scores[0, :, 1], seed[:, 1] = 0.7 * revenue / 195, revenue / 195
    judgement = judge(scores, seed, 2, np.array([MARGIN, margin_of(MARGIN, (0, 195), 4.6) / 195]))
    assert judgement.overall == "trade_off"
    assert judgement.losses.tolist() == [[False, True]]


def simulated(runs, users, gain, win, loss, chosen=None):
    """Verdicts on ten prompts that gain on one objective, and win and lose a hit with these chances."""
    rng = np.random.default_rng(0)
    for _ in range(runs):
        seed = np.column_stack([rng.uniform(0.3, 0.6, users), rng.random(users) < 0.7])
        flips = rng.random((10, users)) < np.where(seed[:, 1], loss / 0.7, win / 0.3)
        scores = np.stack([seed[:, 0] + rng.normal(gain, 0.05, (10, users)), flips != seed[:, 1]], axis=2)
        yield judge(scores, seed, 1, np.full(2, MARGIN), chosen).overall


@pytest.mark.parametrize(
    ("users", "win", "loss", "chosen"), [(200, 0, 0.031, 0), (200, 0.05, 0.081, None), (40, 0, 0.06, None)]
)
def test_prompts_that_all_lose_more_than_the_margin_are_seldom_called_improved(users, win, loss, chosen):
    verdicts = list(simulated(120, users, 0.1, win, loss, chosen))
    assert verdicts.count("improved") <= 0.05 * len(verdicts)
    assert "no_detectable_gain" not in verdicts


def test_luck_among_many_prompts_is_seldom_a_gain():
    verdicts = list(simulated(120, 40, 0, 0, 0))
    assert verdicts.count("no_detectable_gain") >= 0.95 * len(verdicts)


def test_a_free_gain_is_usually_called_improved():
    assert list(simulated(20, 1000, 0.1, 0.01, 0.01, chosen=0)).count("improved") >= 18


def test_a_large_loss_that_few_users_feel_is_seldom_called_improved():
    """6% of users lose 0.55, which is 0.033 on average, while a tenth change by a hair."""
    rng, shape, verdicts = np.random.default_rng(0), (10, 40), []
    for _ in range(40):
        seed = rng.uniform(0.6, 0.8, (40, 2))
        change = rng.normal(0, 0.01, shape) * (rng.random(shape) < 0.1) - 0.55 * (rng.random(shape) < 0.06)
        scores = seed + np.stack([rng.normal(0.1, 0.02, shape), change], axis=2)
        verdicts.append(judge(scores, seed, 1, np.full(2, MARGIN), 0).overall)
    assert verdicts.count("improved") <= 0.05 * len(verdicts)


def test_a_measure_on_which_every_score_is_zero_is_no_risk():
    scores, seed = front([(0.1, 0)], users=200)
    scores[..., 1] = seed[:, 1] = 0
    assert judge(scores, seed, 2, np.array([MARGIN, margin_of(MARGIN, (0, 1), 0)])).overall == "improved"
