"""Intervals for a difference on the same users, against their definitions and by how often they cover the truth."""

import math

import numpy as np
import pytest
from scipy import stats
from scipy.optimize import minimize_scalar
from scipy.special import xlogy

from evorec.metrics import paired_estimate

Z = stats.norm.isf(0.025)


def hits(wins, losses, users):
    ties = [user % 2 for user in range(users - wins - losses)]
    return [1] * wins + [0] * losses + ties, [0] * wins + [1] * losses + ties


def ends(estimate):
    return estimate.low, estimate.high


def score_statistic(wins, losses, users, difference):
    """Pearson's statistic, which is the score test's, at the likeliest chances that have this difference."""
    seen = np.array([wins, losses, users - wins - losses])

    def chances(loss):
        return np.array([loss + difference, loss, 1 - 2 * loss - difference])

    possible = max(0, -difference), (1 - difference) / 2
    fit = minimize_scalar(lambda loss: -xlogy(seen, chances(loss)).sum(), bounds=possible, options={"xatol": 1e-12})
    expected = users * chances(fit.x)
    return ((seen - expected) ** 2 / expected).sum()


@pytest.mark.parametrize("tail", [0.025, 0.001])
@pytest.mark.parametrize("counts", [(12, 3, 50), (1, 9, 20), (0, 4, 40), (7, 0, 9), (5, 5, 10), (0, 0, 1)])
def test_paired_hits_end_where_the_score_test_begins_to_reject(counts, tail):
    wins, losses, users = counts
    estimate = paired_estimate(*hits(*counts), (0, 1), tail)
    assert estimate.low < estimate.mean == pytest.approx((wins - losses) / users)
    assert estimate.mean < estimate.high
    for end in ends(estimate):
        assert score_statistic(*counts, end) == pytest.approx(stats.chi2.isf(2 * tail, 1), rel=1e-5)


@pytest.mark.parametrize("users", [1, 40, 200])
def test_no_discordant_user_leaves_wilsons_bound_on_each_side(users):
    bound = stats.binomtest(0, users).proportion_ci(method="wilson").high
    assert ends(paired_estimate(*hits(0, 0, users), (0, 1))) == pytest.approx((-bound, bound))


def test_hits_never_differ_by_more_than_one():
    for users in (1, 2, 5):
        for wins, losses in np.ndindex(users + 1, users + 1):
            if wins + losses <= users:
                low, high = ends(paired_estimate(*hits(wins, losses, users), (0, 1)))
                assert -1 <= low < high <= 1
                assert (low == -1, high == 1) == (losses == users, wins == users)


def test_hits_are_recognised_on_any_bounds():
    plain = paired_estimate(*hits(6, 2, 30), (0, 1))
    assert ends(paired_estimate(*(2 + 3 * np.array(hits(6, 2, 30))), (2, 5))) == pytest.approx(
        3 * np.array(ends(plain))
    )


def test_the_exact_coverage_of_paired_hits():
    """Every outcome of 40 users is weighed by its chance, so nothing is simulated."""
    users = 40
    counts = np.array([(w, n, users - w - n) for w, n in np.ndindex(users + 1, users + 1) if w + n <= users])
    low, high = np.array([ends(paired_estimate(*hits(wins, losses, users), (0, 1))) for wins, losses, _ in counts]).T
    for win, loss in [(0, 0.031), (0, 0.06), (0.01, 0.01), (0.02, 0.08), (0.1, 0.1), (0.3, 0.1), (0.05, 0.6)]:
        chance = stats.multinomial.pmf(counts, users, [win, loss, 1 - win - loss])
        assert chance[(low <= win - loss) & (win - loss <= high)].sum() > 0.94
        assert chance[low > win - loss].sum() < 0.035


@pytest.mark.parametrize("users", [2, 30])
def test_scores_without_ties_get_students_interval(users):
    ours, theirs = np.random.default_rng(0).random((2, users))
    test = stats.ttest_rel(ours, theirs)
    assert paired_estimate(ours, theirs).mean == pytest.approx(ours.mean() - theirs.mean())
    assert ends(paired_estimate(ours, theirs)) == pytest.approx(test.confidence_interval())
    assert ends(paired_estimate(ours, theirs, tail=0.005)) == pytest.approx(test.confidence_interval(0.99))


@pytest.mark.parametrize(("changes", "size"), [([], 0.6), ([0.1], 0.1), ([0.1, -0.7], 0.5)])
def test_ties_add_the_spread_of_imagined_users_who_differ(changes, size):
    """Z² of them if everyone ties. They differ as the real ones do, or else by the whole range of the scores."""
    theirs = np.linspace(0.8, 0.2, 20)
    differences = np.append(changes, np.zeros(20 - len(changes)))
    imagined = Z**2 * np.mean(differences == 0)
    error = math.hypot(stats.sem(differences), math.sqrt(imagined) * size / 20)
    estimate = paired_estimate(theirs + differences + 1e-15, theirs, (0, 1))
    assert ends(estimate) == pytest.approx(stats.t.interval(0.95, 19, differences.mean(), error))


@pytest.mark.parametrize("share", [0.05, 0.2, 1])
def test_a_loss_that_few_users_feel_is_covered(share):
    rng = np.random.default_rng(0)
    theirs = rng.uniform(0.4, 1, (500, 40))
    ours = theirs - rng.uniform(0, 0.4, theirs.shape) * (rng.random(theirs.shape) < share)
    low, high = np.array([ends(paired_estimate(*pair, (0, 1))) for pair in zip(ours, theirs, strict=True)]).T
    assert np.mean((low <= -0.2 * share) & (-0.2 * share <= high)) > 0.92


def test_too_few_users_leave_the_whole_range_and_no_more():
    assert ends(paired_estimate([4.5], [3], (2, 5))) == (-3, 3)
    assert ends(paired_estimate([4.5, 2], [3, 4], (2, 5))) == (-3, 3)
    assert ends(paired_estimate([4.5], [3])) == (1.5, 1.5)
