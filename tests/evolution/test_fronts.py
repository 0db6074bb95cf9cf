import itertools
import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evorec.metrics import best_subset, dominates, hypervolume, knee, pareto_ranks
from tests.evolution.points import beats, clouds, peeled, point_sets


def volume(points):
    """Of the union of the points' boxes, by inclusion and exclusion."""
    subsets = (subset for size in range(1, len(points) + 1) for subset in itertools.combinations(points, size))
    return sum((-1) ** (len(subset) + 1) * math.prod(map(min, zip(*subset, strict=True))) for subset in subsets)


def test_dominance_is_no_worse_anywhere_and_better_somewhere():
    for a, b in itertools.product(itertools.product((0, 0.5, 1), repeat=2), repeat=2):
        assert dominates(a, b) is beats(a, b)


@given(point_sets())
def test_fronts_partition_the_points_as_peeling_does(points):
    expected = {point: rank for rank, front in enumerate(peeled(points)) for point in front}
    assert dict(enumerate(pareto_ranks(points).tolist())) == expected


@given(point_sets(min_size=0, max_size=6))
def test_hypervolume_agrees_with_inclusion_and_exclusion(points):
    assert hypervolume(points) == pytest.approx(volume(points), abs=1e-9)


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


def test_a_subset_goes_front_by_front_and_each_pick_adds_the_most():
    for (points, _), size in zip(clouds(20, size=7), itertools.cycle((1, 3, 5, 9))):
        chosen = best_subset(points, size)
        assert len(set(chosen)) == len(chosen) == min(size, len(points))
        for front in peeled(points):
            picks, chosen = chosen[: len(front)], chosen[len(front) :]
            for count, pick in enumerate(picks):
                volumes = {n: volume(points[[*picks[:count], n]].tolist()) for n in front if n not in picks[:count]}
                assert volumes[pick] == pytest.approx(max(volumes.values()))


def test_the_knee_is_nearest_to_the_ideal_point():
    for points, _ in clouds():
        best, worst = points.max(axis=0), points.min(axis=0)
        distances = [math.hypot(*(best - point) / (best - worst)) for point in points]
        assert distances[knee(points)] == pytest.approx(min(distances))


def test_of_two_ends_the_knee_is_the_one_with_more_hypervolume():
    ends = [(0.9, 0.3, 0.5), (0.4, 0.6, 0.5)]
    assert (knee(ends), knee(ends[::-1])) == (0, 1)


def test_the_knee_is_the_balanced_point_whatever_the_scales():
    assert knee([(0.9, 0.50), (0.8, 0.58), (0.1, 0.60)]) == 1
    assert knee([(0.9, 0.50), (0.8, 0.58), (0.1, 0.60)], eligible=[True, False, True]) == 0
