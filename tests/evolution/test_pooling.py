"""The pooled estimates, against dense textbook formulas and against simulated archives whose truth is known."""

from typing import NamedTuple

import numpy as np
import pytest

from evorec.evolution._pooling import genome_effects


class Trials(NamedTuple):
    scores: np.ndarray
    genomes: np.ndarray
    users: np.ndarray
    parents: list


def bred(seed, count=12, users=10, least=7, step=0.05, ease=0.2, noise=(0.1,), slope=0.0):
    """Trials drawn from the model, and the true effects. The first objective follows the last by `slope`."""
    rng = np.random.default_rng(seed)
    parents = [[] if n < 3 else rng.choice(n, 1 + (n % 3 > 0)).tolist() for n in range(count)]
    truth = np.zeros((count, len(noise)))
    for n, its in enumerate(parents):
        truth[n] = (truth[its].mean(axis=0) if its else 0) + rng.normal(0, step, len(noise))
    truth[:, 0] += slope * truth[:, -1]
    truth += 0.5
    genomes, met = np.array([(n, user) for n in range(count) for user in range(rng.integers(least, users + 1))]).T
    scores = truth[genomes] + rng.normal(0, ease, (users, len(noise)))[met]
    return Trials(scores + rng.normal(0, noise, scores.shape), genomes, met, parents), truth


def indicators(labels):
    return np.eye(labels.max() + 1)[labels]


def least_squares(values, trials):
    """Two-way analysis of variance: genome effects, the residual mean square, and the users' variance."""
    design = np.hstack([indicators(trials.genomes), indicators(trials.users)])
    fit, _, rank, _ = np.linalg.lstsq(design, values)
    count = len(trials.parents)
    return fit[:count], ((values - design @ fit) ** 2).sum() / (len(values) - rank), fit[count:].var()


def relationships(parents):
    """The covariance of effects, in steps, by the breeder's tabular method."""
    table = np.zeros((len(parents), len(parents)))
    for n, its in enumerate(parents):
        if its:
            table[n, :n] = table[:n, n] = table[its, :n].mean(axis=0)
        table[n, n] = 1 + (table[np.ix_(its, its)].mean() if its else 0)
    return table


def blup(values, trials):
    """The predictor in its covariance form, mean + G Z' V^-1 (y - mean), which needs no mixed-model equations.

    The variance of a step is the scatter about parents less what noise explains, and at least a quarter of it.
    """
    plain, noise, ease = least_squares(values, trials)
    founders = [n for n, its in enumerate(trials.parents) if not its]
    scatter = np.mean([(plain[n] - plain[its or founders].mean()) ** 2 for n, its in enumerate(trials.parents)])
    z, w = indicators(trials.genomes), indicators(trials.users)
    step = max(scatter - np.mean(noise / z.sum(axis=0)), scatter / 4)
    g = step * relationships(trials.parents)
    precision = np.linalg.inv(z @ g @ z.T + ease * w @ w.T + noise * np.eye(len(values)))
    mean = (precision @ values).sum() / precision.sum()
    return mean + g @ z.T @ precision @ (values - mean), (z.sum(axis=0) / noise + 1 / step) ** -0.5


@pytest.mark.parametrize("step", [0.002, 0.05, 0.5])
def test_one_objective_gets_the_best_linear_unbiased_prediction(step):
    for seed in range(3):
        trials, _ = bred(seed, step=step)
        assert np.ravel(genome_effects(*trials)) == pytest.approx(np.ravel(blup(trials.scores[:, 0], trials)), 1e-6)


def test_each_objective_is_regressed_on_the_better_measured_and_the_rest_is_predicted():
    trials, _ = bred(0, noise=(0.3, 0.01, 0.06), slope=-1)
    # The order goes by the share of noise, so the noisiest comes last even in units that make it the smallest.
    trials = trials._replace(scores=trials.scores * (0.02, 1, 1))
    effects, errors = genome_effects(*trials)
    for objective, known in [(1, []), (2, [1]), (0, [1, 2])]:
        values = trials.scores[:, objective]
        plain, noise, _ = least_squares(values, trials)
        centred = effects[:, known] - effects[trials.genomes][:, known].mean(axis=0)
        # Ridge regression with a standard normal prior on the slopes, as least squares with added rows.
        rows = np.vstack([centred[trials.genomes], np.sqrt(noise) * np.eye(len(known))])
        predicted = centred @ np.linalg.lstsq(rows, np.append(plain[trials.genomes], [0] * len(known)))[0]
        rest, error = blup(values - predicted[trials.genomes], trials)
        assert effects[:, objective] == pytest.approx(predicted + rest, 1e-5)
        assert errors[:, objective] == pytest.approx(error, 1e-4)


def spread(misses):
    """Selection compares genomes, so a miss that all share is none."""
    return np.sqrt(np.mean(np.var(misses, axis=1)))


def test_pooling_is_nearer_the_truth_than_plain_means_and_its_errors_are_about_right():
    pooled, plain, claimed = [], [], []
    for seed in range(10):
        trials, truth = bred(seed, count=30, users=16, least=3, noise=(0.15,))
        effects, errors = genome_effects(*trials)
        pooled.append(effects[:, 0] - truth[:, 0])
        plain.append(np.bincount(trials.genomes, trials.scores[:, 0]) / np.bincount(trials.genomes) - truth[:, 0])
        claimed.append(errors.mean())
    assert spread(pooled) < 0.65 * spread(plain)
    assert np.mean(claimed) == pytest.approx(spread(pooled), rel=0.25)


def test_a_well_measured_objective_informs_a_noisy_one_that_it_trades_against():
    together, alone = [], []
    for seed in range(6):
        trials, truth = bred(seed, count=30, least=4, step=(0.01, 0.1), noise=(0.3, 0.02), slope=-1)
        together.append(genome_effects(*trials)[0][:, 0] - truth[:, 0])
        alone.append(genome_effects(trials.scores[:, :1], *trials[1:])[0][:, 0] - truth[:, 0])
    assert spread(together) < 0.8 * spread(alone)


def test_an_easy_user_flatters_nobody():
    """The worse genome has the higher plain mean, having alone met the user who likes everything."""
    scores = np.array([[0.3], [0.4], [0.2], [0.3], [0.9]])
    effects, _ = genome_effects(scores, np.array([0, 0, 1, 1, 1]), np.array([0, 1, 0, 1, 2]), [[], []])
    assert effects[0, 0] - effects[1, 0] == pytest.approx(0.1, abs=0.002)


@pytest.mark.parametrize("ease", [0, 0.2])
def test_scores_without_noise_are_taken_at_their_word(ease):
    trials, truth = bred(0, least=10, ease=ease, noise=(0, 0))
    effects, errors = genome_effects(*trials)
    shared = (trials.scores - truth[trials.genomes]).mean(axis=0)
    assert effects == pytest.approx(truth + shared, abs=1e-6)
    assert 0 < errors.min() <= errors.max() < 1e-4


def test_a_constant_objective_stays_constant_and_disturbs_no_other():
    trials, _ = bred(0)
    with np.errstate(all="raise"):
        effects, errors = genome_effects(np.insert(trials.scores, [0, 0], (0, 0.5), axis=1), *trials[1:])
    assert effects[:, :2] == pytest.approx(np.tile((0, 0.5), (len(effects), 1)), abs=1e-6)
    assert errors[:, :2].max() < 1e-6
    assert effects[:, 2:] == pytest.approx(genome_effects(*trials)[0])


@pytest.mark.parametrize(("count", "users"), [(1, 1), (1, 4), (4, 1), (2, 2)])
def test_the_smallest_archives_are_estimated(count, users):
    trials, _ = bred(1, count=count, users=users, least=users, step=0.5)
    effects, errors = genome_effects(*trials)
    if min(count, users) == 1:  # nothing is left over to tell noise by
        assert effects[:, 0] == pytest.approx(trials.scores.reshape(count, users).mean(axis=1), abs=1e-4)
    else:
        assert np.ravel([effects, errors]) == pytest.approx(np.ravel(blup(trials.scores[:, 0], trials)))
