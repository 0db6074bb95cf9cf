"""What usage costs, in US dollars."""

import functools
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from evorec.errors import InputError
from evorec.models._chat import ChatModel, Usage
from evorec.models._known_models import vendor_id
from evorec.models._providers import Provider
from evorec.settings import OMIT, VENDOR_HOSTS, Endpoint, is_vendors

_CACHE_WRITE_SURCHARGE = 1.25


class Prices:
    """The genai-prices table, beneath the user's overrides of the form MODEL=INPUT/OUTPUT."""

    def __init__(self, overrides: Sequence[str] = ()) -> None:
        self._overrides = dict(map(parse_price, overrides))

    def cost(self, model: ChatModel, usage: Usage) -> float | None:
        """None if the model has no known price. Unless `usage` names its tier, the dearest that it may be counts."""
        provider, _, name = model.name.partition(":")
        rates = self._overrides.get(model.name) or self._overrides.get(name)
        if rates is not None:
            billed_input = usage.input_tokens + (_CACHE_WRITE_SURCHARGE - 1) * usage.cache_write_tokens
            return (billed_input * rates[0] + usage.output_tokens * rates[1]) / 1e6
        if provider == "local":
            return 0.0
        if provider not in VENDOR_HOSTS:
            return None
        endpoint = model.endpoint if isinstance(model, Provider) else Endpoint(provider, name)
        if (listing := _listing(endpoint)) is None:
            return None
        tiers = {usage.tier} if usage.tier else {"", endpoint.options.service_tier or ""}
        return max(_listed_cost(*listing, replace(usage, tier=tier)) for tier in tiers)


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
def _listing(endpoint: Endpoint) -> tuple[str, str] | None:
    """The table's provider and model. Who is paid depends on the address: open weights are free on one's own server."""
    from genai_prices import data_snapshot

    listing: tuple[str, str] | None = endpoint.protocol, endpoint.model
    if not is_vendors(endpoint.protocol, endpoint.base_url):
        try:
            listing = data_snapshot.get_snapshot().find_provider(None, None, endpoint.base_url).id, endpoint.model
        except LookupError:
            listing = vendor_id(endpoint)  # a proxy
    try:
        # Routers list a model that stands for many at nothing.
        is_priced = listing and (_listed_cost(*listing, Usage(1, 1)) > 0 or endpoint.model.endswith(":free"))
    except LookupError:
        return None
    return listing if is_priced else None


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
    context: Any = {"service_tier": usage.tier} if usage.tier not in ("", OMIT) else None
    return float(genai_prices.calc_price(counted, name, provider_id=provider, price_context=context).total_price)
