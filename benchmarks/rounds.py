"""Ten rounds on ml-latest-small: the retriever's own order, two prompts, popularity and a shuffle."""

import argparse

import evorec
from evorec.prompts import default_prompt

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", help="ml-latest-small")
    parser.add_argument("out", help="a new folder for the run")
    arguments = parser.parse_args()
    seed, baselines = default_prompt("retrieved").text, ["retriever", "popularity", "random"]
    study = evorec.simulate(
        data=arguments.data,
        prompt=[seed, f"{seed} Strongly prefer a diverse list."],
        recommender=baselines,
        rounds=10,
        out=arguments.out,
    )
    for label, each in zip(("seed", "varied", *baselines), study.results, strict=True):
        print(label)
        for name, overall in each.long_run.overall.items():
            first, last = (getattr(each.rounds[at], name).mean for at in (0, -1))
            difference = each.long_run.difference[name] if each.long_run.difference else ""
            print(f"  {name}: {overall}; from {first:.3f} to {last:.3f}; {difference}")
