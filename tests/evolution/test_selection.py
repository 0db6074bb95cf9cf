"""Each algorithm against its paper's definition, written out in plain loops."""

import itertools
import math
from collections import Counter

import numpy as np
import pytest
from scipy.spatial.distance import pdist
from scipy.stats import chisquare

from evorec.evolution import IBEA, MOEAD, NSGA2, Fitness
from evorec.evolution._ibea import indicator_fitness, pairwise_losses
from evorec.evolution._moead import riesz_weights
from evorec.evolution._nsga2 import crowding_distance
from evorec.evolution._selection import constrained_ranks, non_dominated
from tests.evolution.points import clouds, peeled


def fitness_of(points, violations):
    return {n: Fitness(tuple(point), violations[n]) for n, point in enumerate(points.tolist())}


def test_constrained_fronts_are_those_that_peeling_gives():
    for points, violations in clouds():
        fronts, ranks = peeled(points, violations), constrained_ranks(points, violations)
        assert [np.flatnonzero(ranks == rank).tolist() for rank in range(ranks.max() + 1)] == fronts
        assert non_dominated([None, *range(len(points)), *fronts[0]], fitness_of(points, violations)) == fronts[0]


@pytest.mark.parametrize("kind", [NSGA2, IBEA, lambda size: MOEAD(size, 1)], ids=["nsga2", "ibea", "moead"])
def test_too_few_founders_are_repeated_in_turn(kind):
    algorithm = kind(5)
    assert algorithm.result() == algorithm.population == []
    algorithm.tell([7, None, 3, 7], {7: Fitness((0.9,)), 3: Fitness((0.1,))})
    assert algorithm.population == [7, 3, 7, 3, 7]
    assert algorithm.result() == [7]


def test_mates_win_binary_tournaments():
    """The chance of each pair is counted over every draw that two tournaments can make."""
    quality = {10: 0.2, 11: 0.9, 12: 0.4, 13: 0.6}
    chances = Counter()
    for entrants in itertools.product(quality, repeat=2):
        first = max(entrants, key=quality.get)
        for rivals in itertools.product(quality.keys() - {first}, repeat=2):
            chances[first, max(rivals, key=quality.get)] += 1 / (16 * 9)
    algorithm, rng = NSGA2(4), np.random.default_rng(0)
    algorithm.tell(list(quality), {n: Fitness((value,)) for n, value in quality.items()})
    seen = Counter(mating for _ in range(250) for mating in algorithm.ask(rng))
    assert seen.keys() == chances.keys()
    assert chisquare([seen[pair] for pair in chances], [1000 * chance for chance in chances.values()]).pvalue > 0.01


def crowding(front):
    """Deb et al.'s crowding-distance-assignment. An objective on which all agree sets nobody apart."""
    distance = [0.0] * len(front)
    for values in zip(*front, strict=True):
        if min(values) == max(values):
            continue
        line = sorted(range(len(front)), key=values.__getitem__)
        distance[line[0]] = distance[line[-1]] = math.inf
        for below, point, above in zip(line, line[1:], line[2:], strict=False):
            distance[point] += (values[above] - values[below]) / (max(values) - min(values))
    return distance


def test_crowding_is_the_sides_of_the_cuboid_between_neighbours():
    for points, _ in [*clouds(10), *clouds(4, size=40), *clouds(4, size=1)]:
        assert crowding_distance(points) == pytest.approx(crowding(points))


def test_nsga2_keeps_whole_fronts_and_then_the_least_crowded():
    for points, violations in clouds():
        expected = []
        for front in peeled(points, violations):
            room = dict(zip(front, crowding(points[front]), strict=True))
            expected += sorted(front, key=room.get, reverse=True)
        assert NSGA2(6).survivors(points, violations) == expected[:6]


def epsilon_fitness(points):
    """Zitzler and Künzli's adaptive IBEA. Gives the fitness of a point among those still alive."""
    columns = [[(x - min(xs)) / (max(xs) - min(xs) or 1) for x in xs] for xs in zip(*points, strict=True)]
    pairs = itertools.product(range(len(points)), repeat=2)
    shift = {(a, b): max(column[b] - column[a] for column in columns) for a, b in pairs}  # for a to cover b
    c = max(map(abs, shift.values())) or 1
    return lambda point, alive: sum(-math.exp(-shift[other, point] / (c * 0.05)) for other in alive if other != point)


def test_ibea_fitness_is_the_papers():
    for points, _ in [*clouds(10), (np.full((3, 2), 0.5), None)]:
        fitness, everyone = epsilon_fitness(points), range(len(points))
        assert indicator_fitness(pairwise_losses(points)) == pytest.approx([fitness(n, everyone) for n in everyone])


def test_ibea_drops_the_worst_and_scores_the_rest_again():
    for points, violations in itertools.islice(clouds(40), 1, None, 2):  # off the grid, where nothing ties
        fitness, alive = epsilon_fitness(points), list(range(len(points)))
        for size in range(len(points), 2, -1):
            standing = {n: (violations[n], -fitness(n, alive[:size])) for n in alive[:size]}
            alive = sorted(standing, key=standing.get)
        assert IBEA(3).survivors(points, violations) == alive


def neighbourhoods(weights, size):
    """Each subproblem, and then those with the nearest weights."""
    everyone = range(len(weights))
    return [sorted(everyone, key=lambda j: (j != i, math.dist(weights[i], weights[j])))[:size] for i in everyone]


@pytest.mark.parametrize("one_at_a_time", [False, True])
def test_moead_follows_zhang_and_lis_steps(one_at_a_time):
    size, replaced = 5, 0
    for points, violations in clouds(6, size=30):
        fitness, rng = fitness_of(points, violations), np.random.default_rng(0)
        algorithm = MOEAD(size, points.shape[1], one_at_a_time=True) if one_at_a_time else MOEAD(size, points.shape[1])
        weights, population, told = algorithm.weights, list(range(size)), list(range(size))
        near, turns = neighbourhoods(weights, 3), itertools.cycle(range(size))
        algorithm.tell(told, fitness)
        archive = peeled(points[told], violations[told])[0]
        for start in range(size, len(points), batch := 1 if one_at_a_time else size):
            children = [None if n % 7 == 0 else n for n in range(start, start + batch)]
            born = [child for child in children if child is not None]
            ideal = points[archive + population + born].max(axis=0)
            told += born
            archive = [told[at] for at in peeled(points[told], violations[told])[0]]
            parents = list(population)
            for mating, child in zip(algorithm.ask(rng), children, strict=True):
                subproblem = next(turns)
                assert mating in itertools.permutations([parents[j] for j in near[subproblem]], 2)
                for j in near[subproblem] if child is not None else ():
                    new, old = (
                        (violations[n], max(weights[j] * abs(points[n] - ideal))) for n in (child, population[j])
                    )
                    if new < old:
                        population[j] = child
                        replaced += j != subproblem
            algorithm.tell(children, fitness)
            assert algorithm.population == population
            assert sorted(algorithm.result()) == archive
    assert replaced > 10


def test_moead_holds_the_middle_of_a_concave_front():
    """No weighted sum prefers (0.4, 0.4) to both ends."""
    fitness = dict(enumerate(map(Fitness, [(1.0, 0.0), (0.0, 1.0), (0.0, 0.0), (0.4, 0.4)])))
    algorithm = MOEAD(3, 2)
    algorithm.tell([0, 2, 1], fitness)
    algorithm.ask(np.random.default_rng(0))
    algorithm.tell([3, None, None], fitness)
    assert algorithm.population == [0, 3, 1]
    assert algorithm.tchebycheff(1, fitness[3]) == pytest.approx((0, 0.5 * 0.6), abs=0.005)


def test_a_moead_subproblem_at_a_corner_still_sees_the_other_objective():
    fitness = dict(enumerate(map(Fitness, [(1.0, 0.0), (0.0, 1.0), (1.0, 0.5)])))
    algorithm = MOEAD(2, 2)
    algorithm.tell([0, 1], fitness)
    algorithm.ask(np.random.default_rng(0))
    algorithm.tell([2, None], fitness)
    assert algorithm.population == [2, 1]


def test_moead_subproblems_with_equal_weights_each_keep_their_own_child():
    size = 20
    fitness = {n: Fitness((n / 100,)) for n in range(2 * size)}
    algorithm = MOEAD(size, 1, neighbours=2)
    algorithm.tell(range(size), fitness)
    algorithm.ask(np.random.default_rng(0))
    algorithm.tell(range(size, 2 * size), fitness)
    assert algorithm.population == [2 * size - 1, *range(size + 1, 2 * size)]


def test_riesz_weights_are_the_known_optima():
    assert riesz_weights(3, 1).tolist() == [[1], [1], [1]]
    assert riesz_weights(3, 3).tolist() == np.eye(3).tolist()
    assert riesz_weights(3, 2) == pytest.approx(np.array([(1, 0), (0.5, 0.5), (0, 1)]), abs=0.002)
    lattice = [point for point in itertools.product((0, 0.5, 1), repeat=3) if sum(point) == 1]
    assert np.array(sorted(riesz_weights(6, 3).round(1).tolist())) == pytest.approx(np.array(lattice))


@pytest.mark.parametrize(("count", "dimensions"), [(7, 2), (8, 3)])
def test_no_small_move_of_one_weight_lowers_the_riesz_energy(count, dimensions):
    weights = riesz_weights(count, dimensions)
    assert (weights == riesz_weights(count, dimensions)).all()
    energy = (pdist(weights) ** -(dimensions + 2)).sum()
    for point, (source, sink) in itertools.product(range(count), itertools.permutations(range(dimensions), 2)):
        moved = weights.copy()
        moved[point, [source, sink]] += np.array([-1, 1]) * min(moved[point, source], 0.004 * 10 ** (dimensions - 2))
        assert (pdist(moved) ** -(dimensions + 2)).sum() > energy * 0.99  # the weights come from a finite pool
