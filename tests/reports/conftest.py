"""Small real runs, made once. Tests that write into one take a copy."""

import csv
import itertools
import random
import shutil
from pathlib import Path

import pytest

import evorec
from evorec.runs import read_run
from tests.loopback import Server, shuffler
from tests.rsbench_files import write_rsbench

HOSTILE = "</script><img src=x onerror=window.pwned=1><b>&amp; {{7*7}} %{x} $a$"
SMALL = {"population": 3, "budget": 90, "test_users": 8, "candidates": 8, "top_k": 3}
FEW_AGENTS = {"train_users": 6, "train_steps": 2}


def hostile_model(asked):
    """Every text that it writes holds markup, and its prompts begin as formulas."""
    answer = shuffler(asked)
    lead = "=" * (asked.kind == "PromptAnswer")
    return {key: f"{lead}{value} {HOSTILE}" if isinstance(value, str) else value for key, value in answer.items()}


class HostileRecommender:
    name = '<a href="x">a</a><b>&lt;'

    def rank(self, query):
        return range(len(query.candidates))


def stored_result(folder, kind=evorec.EvolveResult):
    with read_run(folder) as run:
        return kind(**run.fact("result"))


def restate(folder, result):
    """Reports the run as if it had this result."""
    with read_run(folder) as run:
        run.note({"result": result.model_dump(mode="json")})
    evorec.report(folder)


def near(mean, half=0.02):
    return evorec.Estimate(mean=mean, low=mean - half, high=mean + half)


@pytest.fixture(scope="session")
def shop(tmp_path_factory):
    """Purchases of items whose titles hold markup."""
    path, rng = tmp_path_factory.mktemp("data") / "shop.csv", random.Random(0)
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(["user", "item", "title", "categories", "time"])
        for user in range(40):
            for time, item in enumerate(rng.sample(range(60), 6)):
                writer.writerow([f"buyer{user}@example.org", item, f"Café {item} </script><i>", f"c{item % 7}", time])
    return path


@pytest.fixture(scope="session")
def runs(tmp_path_factory, shop):
    """Gives the folder of a run by its name."""
    root, made = tmp_path_factory.mktemp("runs"), set()
    six = ["accuracy", "diversity", "fairness", "ndcg", "arp", "prompt_length"]
    own = evorec.Objective("<b>first</b>", lambda outcome: float(outcome.ranking[0] == 0))
    ranking = {"test_users": 6, "candidates": 8, "top_k": 3}
    recipes = {
        "evolve": (
            evorec.evolve,
            SMALL
            | FEW_AGENTS
            | {"prompt": f"=Café\n{HOSTILE}", "objectives": ["engagement", "fairness", own]}
            | {"baselines": ["popularity", HostileRecommender()]},
        ),
        "one objective": (
            evorec.evolve,
            SMALL | {"objectives": "accuracy", "baselines": [], "recommend": "knee", "negatives": "uniform"},
        ),
        "six objectives": (evorec.evolve, SMALL | {"objectives": six}),
        "simulate": (
            evorec.simulate,
            ranking | FEW_AGENTS | {"prompt": HOSTILE, "recommender": HostileRecommender(), "pages": 2, "visits": 2},
        ),
        "gate": (
            evorec.simulate,
            ranking
            | FEW_AGENTS
            | {"recommender": ["popularity", "random", "ease", "bm25", HostileRecommender()], "pages": 1}
            | {"require": "accuracy>=seed-1", "rounds": 2, "worlds": 2, "test_users": 4, "reflections": 0},
        ),
        "train": (evorec.train, FEW_AGENTS),
        "fidelity": (evorec.fidelity, ranking | FEW_AGENTS | {"test_users": 3}),
        "audit": (evorec.audit_recommender, ranking | {"prompt": HOSTILE, "baselines": [HostileRecommender()]}),
        "bench": (
            evorec.bench,
            {"population": 2, "budget": 48, "test_users": 3, "instances": 1, "seeds": 0, "algorithms": "nsga2"},
        ),
    }

    def folder(name):
        if name not in made:
            command, settings = recipes[name]
            data = write_rsbench(root / "rsbench") if name == "bench" else shop
            with Server(hostile_model) as server:
                command(data=data, out=root / name, **settings, **server.settings())
            made.add(name)
        return root / name

    return folder


@pytest.fixture
def copy(runs, tmp_path):
    numbers = itertools.count()
    return lambda name: Path(shutil.copytree(runs(name), tmp_path / f"copy{next(numbers)}"))
