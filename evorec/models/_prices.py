"""What usage costs, in US dollars."""

import functools
from collections.abc import Sequence

from evorec.errors import InputError
from evorec.models._chat import Usage

_CACHE_WRITE_SURCHARGE = 1.25


class Prices:
    """The genai-prices table, beneath the user's overrides of the form MODEL=INPUT/OUTPUT."""

    def __init__(self, overrides: Sequence[str] = ()) -> None:
        self._overrides = dict(map(parse_price, overrides))

    def cost(self, model: str, usage: Usage) -> float | None:
        """None if the model has no known price."""
        provider, _, name = model.partition(":")
        rates = self._overrides.get(model) or self._overrides.get(name)
        if rates is not None:
            billed_input = usage.input_tokens + (_CACHE_WRITE_SURCHARGE - 1) * usage.cache_write_tokens
            return (billed_input * rates[0] + usage.output_tokens * rates[1]) / 1e6
        if provider == "local":
            return 0.0
        return _listed_cost(provider, name, usage) if _is_listed(provider, name) else None


def parse_price(text: str) -> tuple[str, tuple[float, float]]:
    model, _, rates = text.rpartition("=")
    try:
        per_input, per_output = map(float, rates.split("/"))
    except ValueError:
        per_input = per_output = -1
    if not (model and 0 <= per_input < 1e6 and 0 <= per_output < 1e6):
        raise InputError(
            f"--price {text} is not understood. Give dollars per million input and output tokens, "
            "as in --price openai:my-model=0.10/0.50."
        )
    return model.strip(), (per_input, per_output)


@functools.cache
def _is_listed(provider: str, name: str) -> bool:
    try:
        _listed_cost(provider, name, Usage(1, 1))
    except LookupError:
        return False
    return provider in ("openai", "anthropic")


@functools.lru_cache(maxsize=8192)
def _listed_cost(provider: str, name: str, usage: Usage) -> float:
    import genai_prices

    read = min(usage.cache_read_tokens, usage.input_tokens)
    counted = genai_prices.Usage(
        input_tokens=usage.input_tokens,
        output_tokens=usage.output_tokens,
        cache_read_tokens=read,
        cache_write_tokens=min(usage.cache_write_tokens, usage.input_tokens - read),
    )
    return float(genai_prices.calc_price(counted, name, provider_id=provider).total_price)
