"""An objective that sees the agents' clicks, and a run's results as data frames."""

import polars as pl

import evorec


def niche_clicks(outcome: evorec.Outcome) -> float:
    return sum(not item.head for item in outcome.clicks) / outcome.k


discovery = evorec.Objective("niche_clicks", niche_clicks, needs="response")
result = evorec.simulate(
    data="synthetic:100", train_steps=2, objectives=[discovery], recommender=["popularity", "random"]
)

print(evorec.read_scores(result.out).group_by("recommender").agg(pl.mean("niche_clicks")))
print("Most clicked:", evorec.read_events(result.out).filter("clicked")["item"].mode().sort().to_list())
