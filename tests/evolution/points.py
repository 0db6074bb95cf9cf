from hypothesis import strategies as st

# A coarse grid, so that ties, duplicates and constant objectives are common.
_VALUES = st.sampled_from([0.0, 0.25, 0.5, 0.75, 1.0]) | st.integers(0, 1000).map(lambda n: n / 1000)


def point_sets(min_size=1, max_size=14):
    def with_dimensions(count):
        return st.lists(st.tuples(*[_VALUES] * count), min_size=min_size, max_size=max_size)

    return st.integers(1, 3).flatmap(with_dimensions)
