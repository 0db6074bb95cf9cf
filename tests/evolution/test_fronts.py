import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.fronts import hypervolume_gain
from evorec.metrics._fronts import best_subset, dominates, hypervolume, knee, pareto_ranks
from tests.evolution.points import point_sets


@given(point_sets(min_size=3, max_size=3))
def test_dominance_is_a_strict_partial_order(points):
    for a, b, c in itertools.permutations(points):
        assert not dominates(a, a)
        assert not (dominates(a, b) and dominates(b, a))
        assert dominates(a, c) or not (dominates(a, b) and dominates(b, c))


@given(point_sets())
def test_fronts_partition_the_points_as_peeling_by_hand_does(points):
    left, expected, rank = set(range(len(points))), {}, 0
    while left:
        front = {i for i in left if not any(dominates(points[j], points[i]) for j in left)}
        expected |= dict.fromkeys(front, rank)
        left, rank = left - front, rank + 1
    assert dict(enumerate(pareto_ranks(points).tolist())) == expected


@given(point_sets(max_size=6))
def test_hypervolume_agrees_with_inclusion_and_exclusion(points):
    subsets = (subset for size in range(1, len(points) + 1) for subset in itertools.combinations(points, size))
    expected = sum((-1) ** (len(subset) + 1) * np.min(subset, axis=0).prod() for subset in subsets)
    assert hypervolume(points) == pytest.approx(expected, abs=1e-9)


@given(point_sets(min_size=2), st.randoms())
def test_hypervolume_grows_with_points_and_ignores_dominated_ones_and_order(points, random):
    assert hypervolume(points) >= hypervolume(points[1:]) - 1e-12
    dominated = tuple(value / 2 for value in points[0])
    assert hypervolume(random.sample([*points, dominated], len(points) + 1)) == pytest.approx(hypervolume(points))


@given(point_sets())
def test_a_subset_with_room_for_the_front_loses_no_hypervolume(points):
    chosen = best_subset(points, int((pareto_ranks(points) == 0).sum()))
    assert len(set(chosen)) == len(chosen)
    assert hypervolume([points[index] for index in chosen]) == pytest.approx(hypervolume(points))


def test_the_knee_is_the_balanced_point_whatever_the_scales():
    assert knee([(0.9, 0.50), (0.8, 0.58), (0.1, 0.60)]) == 1
    assert knee([(0.9, 0.50), (0.8, 0.58), (0.1, 0.60)], eligible=[True, False, True]) == 0


def test_a_paired_gain_is_found_beneath_large_differences_between_users():
    users = np.random.default_rng(0).uniform(0.1, 0.9, (1, 100, 2))
    gain = hypervolume_gain(users + 0.01, users)
    assert 0 < gain.low <= gain.mean <= gain.high < 0.02
