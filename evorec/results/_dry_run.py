"""What --dry-run returns."""

from pydantic import BaseModel

from evorec.results._base import Described


class Forecast(BaseModel):
    """`cost` is in US dollars, and null where a model has no known price."""

    calls: int
    input_tokens: int
    output_tokens: int
    cost: float | None


class DryRun(Described):
    """The upper bound assumes that no attempt fails, and leaves the caps aside."""

    estimate: Forecast
    upper_bound: Forecast
    warnings: list[str] = []
