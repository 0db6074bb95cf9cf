"""What the bench command returns."""

from typing import Any

from pydantic import BaseModel

from evorec.results._base import Result


class BenchRun(BaseModel):
    """One method on one instance with one seed. `variety` is the front's mean distance in wording.

    `evolve` holds the keywords with which `evorec.evolve` repeats a search. Give an object of your own again.
    """

    instance: int
    method: str
    seed: int
    train_hypervolume: float | None
    validation_hypervolume: float
    seconds: float
    tokens: int
    rankings: int
    draws: int = 0  # prompts asked of the operator
    variety: float | None
    prompts: list[str]
    evolve: dict[str, Any] | None = None


class Spread(BaseModel):
    """Over seeds; the deviation is null for one."""

    mean: float
    sd: float | None


class BenchRow(BaseModel):
    instance: int
    data: str
    objectives: list[str]
    method: str
    train_hypervolume: Spread | None
    validation_hypervolume: Spread
    seconds: float
    tokens: float
    variety: float | None


class BenchResult(Result):
    """`rows` sum up the `runs` over seeds."""

    rows: list[BenchRow]
    runs: list[BenchRun]
