"""What the default run recommends over several seeds, rescored on later likes behind other retrievers."""

import argparse

import evorec
from benchmarks._shared import scratch
from evorec.metrics import mean_estimate, paired_estimate, signed

TOLERANCE = 0.05  # of the seed's score
EVERYONE = {"audience": "all", "test_users": 10**6}


def shuffle_less(name: str, folder: str) -> evorec.Estimate:
    scores = evorec.read_scores(folder).filter(group="test").sort("user")
    return paired_estimate(scores.filter(label="random")["engagement"], scores.filter(label=name)["engagement"])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data")
    parser.add_argument("--seeds", type=int, nargs="+", default=range(10))
    parser.add_argument("--retrievers", nargs="+", default=["ease", "bpr"])
    arguments = parser.parse_args()
    changes: dict[str, list[float]] = {}
    new, worse = 0, set()
    for seed in arguments.seeds:
        with scratch() as folder:
            data = {"data": arguments.data, "seed": seed}
            result = evorec.evolve(**data, out=folder / "run")
            print(f"seed {seed}: {result.summary}\n  {result.recommended.prompt}")
            for name in ("seed", "retriever"):
                print(f"  a shuffle's engagement less the {name}'s: {signed(shuffle_less(name, result.out))}")
            if not result.recommended.id:
                continue
            new += 1
            prompts = [result.seed.prompt, result.recommended.prompt]
            for retriever in arguments.retrievers:
                settings = {"retriever": retriever, "objectives": "ndcg,ild,fairness", **EVERYONE}
                before, after, _ = evorec.simulate(**data, **settings, prompt=prompts, out=folder / retriever).results
                for name, by in after.difference.items():
                    changes.setdefault(f"{name} behind {retriever}", []).append(by.mean / before.test[name].mean)
                    if name in ("ndcg", "accuracy") and by.high < -TOLERANCE * before.test[name].mean:
                        worse.add(seed)
                shown = ", ".join(f"{name} {signed(by)}" for name, by in after.difference.items())
                print(f"  behind {retriever}: {shown}", flush=True)
    print(f"{new} of {len(arguments.seeds)} are new prompts; {len(worse)} are significantly worse by over 5%")
    for name, relative in changes.items():
        print(f"{name}: relative change {signed(mean_estimate(relative))}, at worst {min(relative):+.3f}")
