"""Twenty rounds on ml-latest-small: popularity, BPR refitted each round, the seed prompt and an evolved one."""

import argparse
from pathlib import Path

import evorec

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", help="ml-latest-small")
    parser.add_argument("out", type=Path, help="a new folder for the two runs")
    arguments = parser.parse_args()
    data = {"data": arguments.data, "min_rating": 4}
    evolved = evorec.evolve(out=arguments.out / "evolved", **data)
    print(evolved.recommended.prompt)
    prompts = [evolved.seed.prompt, evolved.recommended.prompt]
    study = evorec.simulate(
        prompt=prompts,
        recommender=["popularity", "bpr", "random"],
        agents=evolved.out,
        rounds=20,
        out=arguments.out / "rounds",
        **data,
    )
    for label, each in zip(("seed", "evolved", "popularity", "bpr", "random"), study.results, strict=True):
        print(label, f"accuracy {each.test['accuracy']}")
        for name, overall in each.long_run.overall.items():
            first, last = (getattr(each.rounds[at], name).mean for at in (0, -1))
            difference = each.long_run.difference[name] if each.long_run.difference else ""
            print(f"  {name}: {overall}; from {first:.3f} to {last:.3f}; {difference}")
