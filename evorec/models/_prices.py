"""What usage costs, in US dollars."""

import functools
import json
from collections.abc import Sequence
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

from evorec.errors import InputError
from evorec.models._chat import ChatModel, Usage
from evorec.models._known_models import listings
from evorec.models._providers import Provider
from evorec.settings import OMIT, Endpoint, ModelSpec, is_vendors

_CACHE_WRITE_SURCHARGE = 1.25
_REGIONAL_SURCHARGE = 1.1


class Prices:
    """The genai-prices table, beneath the user's overrides of the form MODEL=INPUT/OUTPUT."""

    def __init__(self, overrides: Sequence[str] = ()) -> None:
        self._overrides = dict(map(_parse_price, overrides))

    def cost(self, model: ChatModel, usage: Usage) -> float | None:
        """None if the model has no known price. Unless `usage` names its tier, the dearest that it may be counts."""
        spec = ModelSpec.parse(model.name)
        rates = self._overrides.get(model.name) or self._overrides.get(spec.name)
        if rates is not None:
            billed_input = usage.input_tokens + (_CACHE_WRITE_SURCHARGE - 1) * usage.cache_write_tokens
            return (billed_input * rates[0] + usage.output_tokens * rates[1]) / 1e6
        if not spec.is_served:
            return 0.0 if spec.kind == "local" else None
        return _table_cost(model.endpoint if isinstance(model, Provider) else Endpoint(spec.kind, spec.name), usage)


def _parse_price(text: str) -> tuple[str, tuple[float, float]]:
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


@functools.lru_cache(maxsize=8192)
def _table_cost(endpoint: Endpoint, usage: Usage) -> float | None:
    if (listing := _listing(endpoint)) is None:
        return None
    # The table prices some fields of the request, such as Anthropic's speed.
    fields = {path: json.loads(value) for path, value in endpoint.options.body if value.startswith('"')}
    tiers = {usage.tier} if usage.tier else {"", endpoint.options.service_tier or ""}
    contexts = (fields if tier in ("", OMIT) else fields | {"service_tier": tier} for tier in tiers)
    is_regional = str(urlsplit(endpoint.base_url or "").hostname).endswith(".api.openai.com")
    return max(_listed_cost(*listing, usage, each) for each in contexts) * (_REGIONAL_SURCHARGE if is_regional else 1)


@functools.cache
def _listing(endpoint: Endpoint) -> tuple[str, str] | None:
    """The table's provider and model. Who is paid depends on the address: open weights are free on one's own server."""
    from genai_prices import data_snapshot

    known = listings(endpoint.model)  # behind a proxy
    if is_vendors(endpoint.protocol, endpoint.base_url):
        known.insert(0, (endpoint.protocol, endpoint.model))
    with suppress(LookupError):
        known.insert(0, (data_snapshot.get_snapshot().find_provider(None, None, endpoint.base_url).id, endpoint.model))
    for listing in known:
        with suppress(LookupError):
            # Routers list a model that stands for many at nothing.
            if _listed_cost(*listing, Usage(1, 1), {}) > 0 or endpoint.model.endswith(":free"):
                return listing
    return None


def _listed_cost(provider: str, name: str, usage: Usage, context: Any) -> float:
    import genai_prices

    read = min(usage.cache_read_tokens, usage.input_tokens)
    counted = genai_prices.Usage(
        input_tokens=usage.input_tokens,
        output_tokens=usage.output_tokens,
        cache_read_tokens=read,
        cache_write_tokens=min(usage.cache_write_tokens, usage.input_tokens - read),
    )
    return float(genai_prices.calc_price(counted, name, provider_id=provider, price_context=context).total_price)
