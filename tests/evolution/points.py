import numpy as np
from hypothesis import strategies as st

# A coarse grid, so that ties, duplicates and constant objectives are common.
_VALUES = st.sampled_from([0.0, 0.25, 0.5, 0.75, 1.0]) | st.integers(0, 1000).map(lambda n: n / 1000)


def point_sets(min_size=1, max_size=14):
    def with_dimensions(count):
        return st.lists(st.tuples(*[_VALUES] * count), min_size=min_size, max_size=max_size)

    return st.integers(1, 3).flatmap(with_dimensions)


def clouds(count=30, size=10):
    """Seeded points and violations: far cheaper than hypothesis, and on scales that differ by objective.

    Every other cloud lies on a grid, and every third has points that break a constraint.
    """
    for seed in range(count):
        rng = np.random.default_rng(seed)
        points = rng.random((size, 1 + seed % 5 % 3 + (seed % 5 == 3)))
        points = (points if seed % 2 else (points * 4).round() / 4) * rng.uniform(0.1, 0.8, points.shape[1]) + 0.1
        yield points, rng.choice([0, 0, 0.1, 0.3], size) * (seed % 3 == 2)


def beats(a, b, a_violation=0, b_violation=0):
    """Deb's constrained dominance, with objectives maximised."""
    if a_violation != b_violation:
        return a_violation < b_violation
    return all(x >= y for x, y in zip(a, b, strict=True)) and tuple(a) != tuple(b)


def peeled(points, violations=None):
    """The fronts, best first: each is what nothing left beats."""
    violations = [0] * len(points) if violations is None else violations
    left, fronts = list(range(len(points))), []
    while left:
        fronts.append(
            [i for i in left if not any(beats(points[j], points[i], violations[j], violations[i]) for j in left)]
        )
        left = [i for i in left if i not in fronts[-1]]
    return fronts
