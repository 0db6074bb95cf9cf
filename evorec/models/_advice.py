"""The flag that would make a host accept what it has rejected."""

import re

from evorec.settings import OMIT, Endpoint, RequestOptions


def rejection_mend(endpoint: Endpoint, sent: RequestOptions, status: int, said: str) -> str:
    """Hosts name the parameter that they reject, each in its own words."""

    def names(pattern: str) -> bool:
        return bool(re.search(pattern, said, re.IGNORECASE))

    def add(option: str) -> str:
        return f"Add {endpoint.flag('request_options', option)}."

    for path, _ in sent.body:
        if names(rf"\b{re.escape(path.partition('.')[0])}\b"):
            return f"Correct body.{path} in {endpoint.flag('request_options')}."
    if names(r"max_(completion_)?tokens"):
        if endpoint.protocol == "anthropic" or names(r"too (large|high|big)|at most|less than|greater|range|<="):
            return "Lower --answer-tokens in a new run."
        return add(f"token_limit={'max_completion_tokens' if sent.token_limit == 'max_tokens' else 'max_tokens'}")
    if sent.temperature != OMIT and names("temperature"):
        return add("temperature=omit")
    if sent.reasoning_effort != OMIT and names("reasoning|effort|thinking"):
        return add("reasoning_effort=omit")
    if sent.service_tier != OMIT and names(r"service.tier|\bflex\b"):
        return add("service_tier=omit")
    if sent.cache != OMIT and names("prompt_cache|cache_control"):
        return add("cache=omit")
    if sent.json != "prompt" and names(
        r"response.?format|output.(config|format)|schema|json.(object|mode)|structured|grammar"
    ):
        return add("json=object" if (sent.json, endpoint.protocol) == ("schema", "openai") else "json=prompt")
    if status in (404, 405) or 300 <= status < 400 or names(r"\bmodel|deployment"):
        ending = "usually ends in /v1" if endpoint.protocol == "openai" else "leaves /v1 out"
        return f"Check the model's name in {endpoint.flag('model')}, and {endpoint.flag('base_url')}, which {ending}."
    return (
        f"If it names a parameter, set that with {endpoint.flag('request_options')}; json=prompt asks least of a host."
    )
