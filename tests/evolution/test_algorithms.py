"""The contract of every algorithm, and what each promises besides."""

import itertools

import numpy as np
import pytest
from hypothesis import given

from evorec.evolution import MOEAD, NSGA2, Fitness, Method, make_algorithm, optimise
from evorec.evolution._ibea import indicator_fitness, pairwise_losses
from evorec.evolution._moead import riesz_weights
from evorec.keyed import keyed_rng
from evorec.metrics import dominates, hypervolume
from evorec.testing import check_algorithm
from tests.evolution.points import point_sets

NAMES = ("nsga2", "moead", "ibea")
SIZE = 4


def play(algorithm, points, violations=None):
    """Tells the points as successive generations, yielding what has been told after each."""
    fitness = {n: Fitness(point, violations[n] if violations else 0) for n, point in enumerate(points)}
    algorithm.tell(range(min(SIZE, len(points))), fitness)
    yield fitness
    for start in range(SIZE, len(points), SIZE):
        matings = algorithm.ask(keyed_rng(start))
        assert len(matings) == SIZE
        assert {parent for mating in matings for parent in mating} <= set(algorithm.population)
        algorithm.tell([n if n < len(points) else None for n in range(start, start + SIZE)], fitness)
        yield fitness


def new(name, objectives, size=SIZE):
    return make_algorithm(Method(name, "robust"), size, objectives)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("objectives", [1, 2, 3])
def test_every_algorithm_keeps_its_contract(name, objectives):
    check_algorithm(new(name, objectives), objectives=objectives, examples=15, seed=objectives)


@pytest.mark.parametrize("size", [2, 5])
def test_moead_keeps_its_contract_on_the_original_schedule(size):
    check_algorithm(MOEAD(size, 2, one_at_a_time=True), examples=15)


@pytest.mark.parametrize("name", NAMES)
def test_constant_objectives_are_survived(name):
    algorithm = new(name, 2)
    with np.errstate(all="raise"):
        list(play(algorithm, [(0.5, 0.5)] * 12))
    assert len(algorithm.population) == SIZE


@pytest.mark.parametrize("name", NAMES)
def test_a_feasible_point_beats_better_infeasible_ones(name):
    algorithm = new(name, 2)
    list(play(algorithm, [(0.9, 0.9)] * 7 + [(0.1, 0.1)], violations=[0.2] * 7 + [0]))
    assert algorithm.result() == [7]
    assert 7 in algorithm.population


@pytest.mark.parametrize("name", NAMES)
def test_a_survivor_whose_estimate_falls_loses_its_place(name):
    algorithm = new(name, 2)
    fitness = {0: Fitness((0.9, 0.9))} | {n: Fitness((0.5, 0.5)) for n in (1, 2, 3)}
    algorithm.tell([0, 1, 2, 3], fitness)
    algorithm.ask(keyed_rng(0))
    algorithm.tell([None] * SIZE, fitness | {0: Fitness((0.1, 0.1))})
    assert 0 not in algorithm.result()


@given(point_sets())
def test_nsga2_never_drops_a_point_that_dominates_one_it_keeps(points):
    kept = NSGA2(SIZE).survivors(np.array(points), np.zeros(len(points)))
    dropped = set(range(len(points))) - set(kept)
    assert not any(dominates(points[gone], points[stays]) for gone in dropped for stays in kept)


@given(point_sets(min_size=2 * SIZE))
def test_a_replacement_never_worsens_a_moead_subproblem(points):
    algorithm, before = MOEAD(SIZE, len(points[0])), None
    for fitness in play(algorithm, points):
        for subproblem, (old, now) in enumerate(zip(before or [], algorithm.population, strict=False)):
            assert algorithm.tchebycheff(subproblem, fitness[now]) <= algorithm.tchebycheff(subproblem, fitness[old])
        before = list(algorithm.population)


@given(point_sets(min_size=2))
def test_ibea_fitness_respects_dominance(points):
    fitness = indicator_fitness(pairwise_losses(np.array(points)))
    for a, b in itertools.permutations(range(len(points)), 2):
        assert fitness[a] > fitness[b] or not dominates(points[a], points[b])


def test_riesz_weights_spread_over_the_simplex():
    weights = riesz_weights(10, 3)
    assert weights.sum(axis=1) == pytest.approx(1)
    assert weights.max(axis=0) == pytest.approx(1)
    # The regular lattice of ten points has 0.471.
    assert min(np.linalg.norm(a - b) for a, b in itertools.combinations(weights, 2)) > 0.4


class Zdt1:
    """Five variables, with both objectives turned into gains."""

    @staticmethod
    def values(x):
        g = 1 + 9 * np.mean(x[1:])
        return 1 - x[0], (10 - g * (1 - np.sqrt(x[0] / g))) / 10

    async def initial(self, draw):
        return tuple(keyed_rng(draw).random(5))

    async def child(self, parents, feedback, draw):
        rng = keyed_rng(draw)
        crossed = np.where(rng.random(5) < 0.5, *parents)
        return tuple((crossed + rng.normal(0, 0.15, 5) * (rng.random(5) < 0.4)).clip(0, 1))


def solve_zdt1(name):
    return [each.values for each in optimise(new(name, 2, size=20), Zdt1(), Zdt1.values, generations=49, seed=1)]


@pytest.mark.parametrize("name", NAMES)
def test_each_converges_on_zdt1_with_a_numeric_genome(name):
    front = solve_zdt1(name)
    # In ZDT1's own units, from the point (1, 1), the true front has a hypervolume of 2/3.
    assert hypervolume([(first, max(0, 10 * second - 9)) for first, second in front]) > 0.62
    assert front == solve_zdt1(name)
