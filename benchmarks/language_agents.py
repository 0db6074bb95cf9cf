"""Agents played by a small language model foretell Jester's held-out ratings, beside embedded agents and controls."""

import argparse
import asyncio
import time
from pathlib import Path

import numpy as np

import evorec
from benchmarks._shared import scratch
from evorec.agents import Audience, Meetings, choice_model
from evorec.data import Responses, Split, read_responses
from evorec.evaluation import response_scores
from evorec.memory import open_store
from evorec.models import Gateway, UsageTag
from evorec.runs import Journal
from evorec.runtime import ModelFactory, Plugins
from evorec.settings import DataSettings, ModelSettings
from evorec.simulations import Forecasts, control_forecasts


def forecasts(name: str, data: dict, split: Split, asked: Responses, **training: int) -> tuple[Forecasts, Forecasts]:
    """The agents' chances, and the model's own judgements before any track record is weighed beside them."""
    with scratch() as folder:
        evorec.train(model=name, out=folder, **data, **training)
        with open_store(folder) as store:
            snapshot = store.load(store.resolve(None))
    factory = ModelFactory(Gateway(ModelSettings(model=name), Journal()), split.seed, Plugins())
    policy, (chances, own) = factory.policy(snapshot.calibration, UsageTag()), np.zeros((2, len(asked)))
    audience, model = Audience(split, snapshot.memories, policy), choice_model(policy)

    async def ask() -> None:
        for number in np.unique(asked.users):
            user, rows = audience.user(asked.user_ids[number]), asked.rows_of(asked.user_ids[number])
            items = [audience.item(asked.catalogue[item]) for item in asked.items[rows].tolist()]
            meetings = Meetings.of([user], [items])
            judgements = await model.judge(meetings)
            chances[rows], own[rows] = model.given(meetings, judgements).liking, judgements[:, -1]

    asyncio.run(ask())
    no_stars = np.full(len(asked), np.nan)
    return Forecasts(chances, no_stars), Forecasts(own, no_stars, calibrated=False)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jester", type=Path)
    parser.add_argument("--model", default="local:ibm-granite/granite-4.0-350m")
    parser.add_argument("--users", type=int, default=50)
    parser.add_argument("--responses", type=int, default=5, help="of each user, drawn at random")
    parser.add_argument("--train-users", type=int, default=8, help="whose responses calibrate the model")
    arguments = parser.parse_args()
    data, began = {"data": str(arguments.jester / "ratings.csv"), "min_rating": 5}, time.process_time()
    split = evorec.load_data(**data)
    held_out, _ = read_responses(str(arguments.jester / "held-out" / "responses.csv"), DataSettings(**data), split)
    rng, kept = np.random.default_rng(0), np.zeros(len(held_out), dtype=bool)
    for user in split.test[: arguments.users].tolist():
        kept[rng.permutation(np.r_[held_out.rows_of(split.user_id(user))])[: arguments.responses]] = True
    asked = held_out.where(kept)
    agents, alone = forecasts(arguments.model, data, split, asked, train_users=arguments.train_users, train_steps=0)
    embedded, _ = forecasts("embedded", data, split, asked)
    judges = {"agents": agents, "the model alone": alone, "embedded": embedded, **control_forecasts(split, asked)}
    for name, each in response_scores(asked, judges).items():
        print(name, f"{each.responses} of {each.users} users", each.auc, each.user_auc, each.auc_lead, sep=" | ")
    print(f"{time.process_time() - began:.0f} s of CPU")
