"""The pooled estimates, against dense textbook formulas and against simulated archives whose truth is known."""

import numpy as np
import pytest

from evorec.evolution import Change
from evorec.evolution._pooling import SHARED_NOISE, Pooled, _evidence

CHANGES = [Change(f"word{n}") for n in range(12)]


def archive(seed, count=40, noise=(0.15,), slope=0.0):
    """Genomes of three changes, each on a few of 30 users. The first measure follows the last by `slope`."""
    rng = np.random.default_rng(seed)
    effects = rng.normal(0, 0.1, (len(CHANGES), len(noise))) * (rng.random((len(CHANGES), 1)) < 0.5)
    effects[:, 0] = slope * effects[:, -1] if slope else effects[:, 0]
    held = [[], *(rng.choice(len(CHANGES), 3, replace=False) for _ in range(count))]
    truth = np.array([0.5 + effects[list(each)].sum(axis=0) for each in held])
    tried, users = np.array([(n, (n // 4 * 3 + step) % 30) for n in range(count) for step in range(5)]).T
    scores = truth[tried] + rng.normal(0, 0.2, (30, len(noise)))[users] + rng.normal(0, noise, (len(tried), len(noise)))
    return (scores, tried, users, [frozenset(CHANGES[at] for at in each) for each in held]), truth


def fitted(scores, tried, users, genomes):
    """The last genome was never scored."""
    return Pooled(scores, tried, users, genomes[:-1]).predict(genomes, frozenset())


def test_the_evidence_is_that_of_generalised_least_squares():
    (scores, tried, users, _), _ = archive(0, count=12, noise=(0.1, 0.3))
    wording = (np.random.default_rng(0).random((12, 6)) < 0.5) * 1.0
    evidence, totals = _evidence(scores, tried, users, wording, ease := np.array([0.5, 2.0]))
    lengths = np.linalg.norm(wording, axis=1).clip(1)
    alike = (wording @ wording.T / np.outer(lengths, lengths))[np.ix_(tried, tried)]
    design, same = np.eye(12)[tried], np.equal.outer(users, users)
    for at in range(2):
        precision = np.linalg.inv(same * (ease[at] + np.where(np.eye(len(tried)), 1, SHARED_NOISE * alike)))
        assert evidence[at] == pytest.approx(design.T @ precision @ design)
        assert totals[at] == pytest.approx(design.T @ precision @ scores[:, at])


def test_pooling_is_nearer_the_truth_than_plain_means_and_its_errors_are_about_right():
    pooled, plain, claimed = [], [], []
    for seed in range(8):
        (scores, tried, *rest), truth = archive(seed)
        means, errors = fitted(scores, tried, *rest)
        pooled.append(means[1:, 0] - means[0, 0] - (truth[1:, 0] - truth[0, 0]))
        plain.append(np.std(np.bincount(tried, scores[:, 0]) / np.bincount(tried) - truth[:-1, 0]))
        claimed.append(errors[1:].mean())
    assert np.mean(np.std(pooled, axis=1)) < 0.5 * np.mean(plain)
    assert np.mean(claimed) == pytest.approx(np.sqrt(np.mean(np.square(pooled))), rel=0.4)


def test_a_genome_that_was_never_scored_is_predicted_from_its_changes():
    for seed in range(3):
        trials, truth = archive(seed, noise=(0.01,))
        means, _ = fitted(*trials)
        assert means[-1] - means[0] == pytest.approx(truth[-1] - truth[0], abs=0.02)


def test_a_paraphrase_inherits_evidence_through_its_words():
    texts = [f"Sentence{n} {'popular' if n % 2 else 'plain'}." for n in range(10)]
    genomes = [frozenset([Change(text)]) for text in (*texts, "Choose popular things.", "Choose plain things.")]
    tried, users = np.divmod(np.arange(40), 4)
    means, _ = Pooled((0.6 + 0.2 * (tried % 2))[:, None], tried, users, genomes[:10]).predict(genomes[10:], frozenset())
    assert means[0, 0] - means[1, 0] == pytest.approx(0.2, abs=0.03)


def test_a_well_measured_objective_informs_a_noisy_one_that_it_trades_against():
    together, alone = [], []
    for seed in range(6):
        (scores, *rest), truth = archive(seed, noise=(0.4, 0.02), slope=-1)
        together.append(np.std(fitted(scores, *rest)[0][:, 0] - truth[:, 0]))
        alone.append(np.std(fitted(scores[:, :1], *rest)[0][:, 0] - truth[:, 0]))
    assert np.mean(together) < 0.9 * np.mean(alone)


def test_an_easy_user_flatters_nobody():
    """The worse genome has the higher plain mean, having alone met the user who likes everything."""
    scores, genomes = np.array([[0.3], [0.4], [0.2], [0.3], [0.9]]), [frozenset(), frozenset(CHANGES[:1])]
    means, _ = Pooled(scores, np.array([0, 0, 1, 1, 1]), np.array([0, 1, 0, 1, 2]), genomes).predict(
        genomes, frozenset()
    )
    assert means[0, 0] - means[1, 0] == pytest.approx(0.1, abs=0.005)


def test_constant_and_repeated_measures_disturb_no_other():
    (scores, *rest), _ = archive(0)
    means, errors = fitted(np.column_stack([np.full(len(scores), 0.5), scores, scores]), *rest)
    assert (means[:, 0] == 0.5).all()
    assert errors[:, 0].max() < 1e-6
    assert means[:, 1:] == pytest.approx(np.tile(fitted(scores, *rest)[0], 2), abs=1e-6)


@pytest.mark.parametrize(("count", "users"), [(1, 1), (1, 4), (4, 1), (2, 2)])
def test_the_smallest_archives_are_estimated(count, users):
    tried, met = np.divmod(np.arange(count * users), users)
    genomes = [frozenset(CHANGES[:n]) for n in range(count)]
    means, errors = Pooled((0.1 + 0.2 * tried)[:, None], tried, met, genomes).predict(genomes, frozenset())
    assert means[:, 0] == pytest.approx(0.1 + 0.2 * np.arange(count), abs=0.01)
    assert np.isfinite(errors).all()
