"""Rehearse a shop that has no log yet."""

from pathlib import Path

import polars as pl

import evorec

tastes = ["Collects mugs, and hates candles.", "Wants a candle for every room.", "Loves anything blue."]
personas = pl.DataFrame({"user": range(30), "persona": tastes * 10})

result = evorec.simulate(
    personas=personas,
    items=Path(__file__).with_name("shop") / "products.csv",
    prompt="Prefer a diverse list.",
    recommender="random",
    audience="all",
)

print("A rehearsal:", result.rehearsal, result.results[0].test["engagement"])
