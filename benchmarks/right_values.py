"""RSBench's three objectives for two rankings that need no model, to check the equations."""

import argparse
from pathlib import Path

import evorec
from benchmarks._shared import scratch

OBJECTIVES = ("accuracy", "diversity", "fairness")


class InOrder:
    def rank(self, query: evorec.Query) -> range:
        return range(len(query.candidates))


class MostPopularFirst:
    """Ties keep the order given. The `popularity` baseline breaks them by a hash, to be blind to order."""

    def rank(self, query: evorec.Query) -> list[int]:
        return sorted(range(len(query.candidates)), key=lambda place: -query.candidates[place].popularity)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rsbench", type=Path)
    root = parser.parse_args().rsbench
    for name in ("movie", "game"):
        with scratch() as folder:
            result = evorec.simulate(
                data=root / name,
                recommender=[InOrder(), MostPopularFirst()],
                objectives=OBJECTIVES,
                test_users=1000,
                out=folder,
            )
        for each in result.results[:2]:
            print(name, each.prompt, *(f"{each.test[objective].mean:.4f}" for objective in OBJECTIVES))
