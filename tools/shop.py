"""Writes the tables of the made-up gift shop in examples/shop."""

from datetime import date, timedelta
from pathlib import Path

import numpy as np
import polars as pl

FOLDER = Path(__file__).parents[1] / "examples" / "shop"
KINDS = ("Mug", "Candle", "Notebook", "Scarf", "Puzzle", "Lantern")
STYLES = ("Blue", "Red", "Striped", "Floral", "Tiny", "Grand", "Nordic", "Vintage", "Golden", "Plain")
CUSTOMERS, ORDERS, OFFERED = 240, 3, 12

if __name__ == "__main__":
    rng = np.random.default_rng(0)
    products = pl.DataFrame(
        {"sku": f"{kind[0]}{number:02}", "title": f"{style} {kind}", "category": kind}
        for kind in KINDS
        for number, style in enumerate(STYLES)
    ).with_columns(price=rng.integers(3, 40, 60) + 0.5, in_stock=np.where(rng.random(60) < 0.75, "yes", "no"))
    in_stock, orders, impressions = (products["in_stock"] == "yes").to_numpy(), [], []
    for customer in (f"C{number}" for number in range(CUSTOMERS)):
        taste = np.where(products["category"] == rng.choice(KINDS), 25.0, 1.0) * in_stock
        *bought, clicked = rng.choice(60, ORDERS + 1, replace=False, p=taste / taste.sum()).tolist()
        days = [date(2025, 1, 1) + timedelta(int(day)) for day in np.sort(rng.choice(300, ORDERS + 1, replace=False))]
        orders += [
            (customer, f"O{len(orders) + at}", products["sku"][item], days[at]) for at, item in enumerate(bought)
        ]
        others = rng.permutation([item for item in range(60) if item not in (*bought, clicked)])[: OFFERED - 1]
        shown = rng.permutation([clicked, *others]).tolist()
        impressions += [
            (customer, f"R{customer[1:]}", products["sku"][at], int(at == clicked), days[-1]) for at in shown
        ]
    countries = rng.choice(["UK", "France", "Germany"], CUSTOMERS, p=[0.5, 0.3, 0.2])
    tables = {
        "products": products,
        "customers": pl.DataFrame({"customer": [f"C{number}" for number in range(CUSTOMERS)], "country": countries}),
        "orders": pl.DataFrame(orders, ["customer", "order_id", "sku", "date"], orient="row"),
        "impressions": pl.DataFrame(impressions, ["customer", "request_id", "sku", "clicked", "date"], orient="row"),
    }
    for name, table in tables.items():
        table.write_csv(FOLDER / f"{name}.csv")
