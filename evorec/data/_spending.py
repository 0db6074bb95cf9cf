"""How many were bought on each row and what they cost, less what was returned or cancelled."""

import polars as pl

from evorec.data._columns import plain_name
from evorec.data._tables import Table
from evorec.errors import InputError

_AMOUNTS = ("quantity", "price", "spent")
_CANCELLED = r"(?i)^\s*(cancel|refunded|returned|void|failed)"
_NOT_ABOVE_ZERO = r"^\s*([-\u2212(].*\d|0+([.,]0*)?\s*$)"


def with_spending(table: Table, warnings: list[str]) -> Table:
    """The table with a column "returned", and with "quantity" and "spent" as numbers, negative on a return."""
    cells = table.cells
    if not (roles := [role for role in _AMOUNTS if role in cells.columns]):
        return table
    lines = cells.select("row", *(pl.when(pl.col("item").is_not_null()).then(role) for role in roles))
    try:
        amounts = cells.with_columns(**{role: table.with_cells(lines).numbers(role) for role in roles})
    except InputError as error:
        # Only revenue needs these numbers, and a return shows by its sign.
        warnings.append(f"Quantities and what was spent are not read. {error}")
        returned = pl.col("quantity").cast(pl.String).str.contains(_NOT_ABOVE_ZERO) if "quantity" in roles else False
        return table.with_cells(cells.with_columns(returned=returned).drop(roles))

    named = {role: table.roles[role] for role in roles}
    if "spent" in named and (doubt := _doubt_on_totals(amounts, named)):
        warnings.append(f"{named.pop('spent')} in {table.name} {doubt}, so is not taken as what a line cost.")
    quantity = pl.col("quantity").fill_null(1) if "quantity" in named else pl.lit(1.0)
    costs = [pl.col("spent")] if "spent" in named else []
    costs += [pl.col("price") * quantity] if "price" in named else []
    cost = pl.coalesce(*costs, pl.lit(None, pl.Float64))
    returned = (quantity <= 0) | (cost < 0).fill_null(False)
    sign = pl.when(returned).then(-1).otherwise(1)
    if "status" in cells.columns:
        sign = pl.when(pl.col("status").cast(pl.String).str.contains(_CANCELLED)).then(0).otherwise(sign)
    amounts = amounts.with_columns(returned=returned, quantity=sign * quantity.abs(), spent=sign * cost.abs())
    if not costs:
        return table.with_cells(amounts.drop("spent"))
    source = named.get("spent") or " times ".join(named[role] for role in ("price", "quantity") if role in named)
    return table.with_cells(amounts, f"What was spent is {source}, less returns.")


def net_of_returns(rows: pl.DataFrame) -> pl.DataFrame:
    """A return is taken off its user's latest purchases of the item before it.

    A purchase stays a row even when nothing is left of it: a later return must not change an earlier history.
    """
    pair = pl.col("user").cast(pl.UInt64) * 2**32 + pl.col("item")
    returns = rows.filter(pl.col("quantity") < 0).select(pair).to_series()
    if returns.is_empty():
        return rows
    when = [name for name in ("part", "step", "time") if name in rows.columns]
    ties = [name for name in ("returned", "order", "quantity", "spent") if name in rows.columns]
    quantity = pl.col("quantity").fill_null(0)
    owned = quantity.cum_sum()
    left = (quantity + owned.cum_min(reverse=True) - owned).over("user", "item").clip(0)
    shares = (
        rows.with_row_index("place")
        .filter(pair.is_in(returns.implode()))
        .sort(*when, *ties)
        .with_columns(share=left / quantity)
        .filter(quantity > 0)
    )
    kept = pl.ones(len(rows), eager=True).scatter(shares["place"], shares["share"])
    return rows.with_columns(pl.selectors.by_name("quantity", "spent", require_all=False) * kept)


def _doubt_on_totals(amounts: pl.DataFrame, named: dict[str, str]) -> str | None:
    if plain_name(named["spent"]) == "amount" and "price" in named and "quantity" not in named:
        return "may as well be a quantity (if so, pass --columns quantity=amount)"
    if "order" not in amounts.columns:
        return None
    orders = amounts.head(100_000).drop_nulls("order").group_by("order")
    totals = orders.agg(items=pl.col("item").n_unique(), totals=pl.col("spent").drop_nulls().n_unique())
    several = totals.filter(pl.col("items") > 1, pl.col("totals") > 0)["totals"]
    is_orders = len(several) and several.max() == 1 and amounts["spent"].drop_nulls().n_unique() > 1
    if is_orders and "price" in named:
        quantity = amounts["quantity"] if "quantity" in named else 1
        is_orders = ((amounts["price"] * quantity - amounts["spent"]).abs() > 0.01).any()
    return "is the whole order's" if is_orders else None
