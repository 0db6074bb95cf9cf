"""A run in which small language models play every role, beside random search at the same budget."""

import argparse
import time
from pathlib import Path
from typing import Any

import numpy as np

import evorec
from evorec.metrics import hypervolume
from evorec.models import Gateway, UsageTag
from evorec.runs import Journal
from evorec.runtime import ModelFactory, Plugins
from evorec.settings import ModelSettings, with_files

CONFIG = Path(__file__).parents[1] / "examples" / "small_language_run.toml"
LARGER = {"population": 4, "budget": 130, "candidates": 8, "top_k": 3, "train_users": 8, "test_users": 30}


class Unbred:
    """The same operator, never shown a parent or feedback."""

    def __init__(self, model: str, seed_prompt: str) -> None:
        factory = ModelFactory(Gateway(ModelSettings(model=model), Journal()), 0, Plugins())
        self.initial = factory.variation(seed_prompt, {}, 1200, UsageTag()).initial

    def child(self, parents: tuple[str, str], feedback: object, draw: str) -> Any:
        return self.initial(draw)


def scores(result: evorec.EvolveResult) -> np.ndarray:
    """By prompt of the front, test user and objective."""
    rows = evorec.read_scores(result.out).filter(group="test").sort("user")
    return np.array([rows.filter(prompt_id=each.id).select(result.objectives).to_numpy() for each in result.front])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", help="ml-latest-small")
    parser.add_argument("out", type=Path, help="a folder for the two runs; those that it holds are resumed")
    parser.add_argument("--operator", default="local:HuggingFaceTB/SmolLM2-1.7B-Instruct")
    arguments = parser.parse_args()
    out, fronts = arguments.out, []
    settings = with_files({"config": CONFIG, "data": arguments.data, "operator_model": arguments.operator, **LARGER})
    unbred = {"variation": Unbred(arguments.operator, settings["prompt"]), "agents": out / "bred"}
    for name, own in (("bred", {}), ("random", unbred)):
        began, folder = time.process_time(), out / name
        result = evorec.resume(folder, **own) if folder.exists() else evorec.evolve(out=folder, **settings, **own)
        print(f"{name}: {result.rankings} rankings, {result.verdict}, {time.process_time() - began:.0f} s of CPU")
        for label, each in (("seed", result.seed), *((each.id, each) for each in result.front)):
            print(f"  {label}", *(f"{name} {value}" for name, value in each.test.items()), each.prompt, sep=" | ")
        fronts.append(scores(result))
    users = fronts[0].shape[1]
    samples = [np.arange(users), *np.random.default_rng(0).integers(users, size=(2000, users))]
    volumes = np.array([[hypervolume(front[:, sample].mean(axis=1)) for front in fronts] for sample in samples])
    low, high = np.quantile(volumes[1:, 0] - volumes[1:, 1], [0.025, 0.975])
    print(
        f"Hypervolumes {volumes[0].round(3)}; difference {volumes[0, 0] - volumes[0, 1]:+.3f} [{low:+.3f}, {high:+.3f}]"
    )
