"""What to change when a host rejects a request, or its answers are of no use."""

import re

from evorec.models._known_models import least_effort
from evorec.runs import Call
from evorec.settings import OMIT, Endpoint, ModelSpec, RequestOptions

CONTEXT_FIX = (
    "Give the server a longer context (for Ollama, OLLAMA_CONTEXT_LENGTH), or lower --context-tokens in a new run."
)


def unusable_fix(call: Call) -> str:
    if "neither_yes_nor_no" in call.faults:
        return "Choose a model that answers at once, or --rank-by list or likelihood, in a new run"
    if call.role == "recommender" and call.finish == "stop" and "empty" not in call.faults:
        return (
            "Ask for one list, best first; for a template, check --answer and --answer-key. Or choose a more "
            "capable model in a new run"
        )
    effort = least_effort(ModelSpec.parse(call.model).name) or "none"
    thinking = f", turn thinking down with --request-options reasoning_effort={effort}" if effort != OMIT else ""
    return {
        "length": f"Raise --answer-tokens in a new run{thinking}",
        "refusal": "Choose another model or host in a new run",
        "too_long": "Lower --context-tokens in a new run, give the server a longer context",
    }.get(call.finish, "Choose a more capable model in a new run")


def rejection_fix(endpoint: Endpoint, sent: RequestOptions, status: int, said: str) -> str:
    """Hosts name the parameter that they reject, each in its own words."""

    def names(pattern: str) -> bool:
        return bool(re.search(pattern, said, re.IGNORECASE))

    def add(option: str) -> str:
        return f"Add {endpoint.flag('request_options', option)}."

    for path, _ in sent.body:
        if names(rf"\b{re.escape(path.partition('.')[0])}\b"):
            return f"Correct body.{path} in {endpoint.flag('request_options')}."
    if names(r"v1/responses|responses.(api|endpoint)"):
        return (
            "This model takes only the Responses API, which evorec does not use. Choose one that takes chat "
            f"completions with {endpoint.flag('model')}, or put a proxy that translates in {endpoint.flag('base_url')}."
        )
    if names("log.?prob"):
        return "This model gives no log-probabilities. Leave out --rank-by and --judge-by, or choose another."
    if names(r"max_(completion_)?tokens"):
        if endpoint.protocol == "anthropic" or names(r"too (large|high|big)|at most|less than|greater|range|<="):
            return "Lower --answer-tokens in a new run."
        return add(f"token_limit={'max_completion_tokens' if sent.token_limit == 'max_tokens' else 'max_tokens'}")
    if sent.temperature != OMIT and names("temperature"):
        return add("temperature=omit")
    if sent.reasoning_effort != OMIT and names("reasoning|effort|thinking"):
        # With no effort named, a model that cannot stop thinking may think hard.
        return add(f"reasoning_effort={'low' if sent.reasoning_effort in ('none', 'minimal') else OMIT}")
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
