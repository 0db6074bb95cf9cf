"""The objectives `tokens` and `cost`, whose bounds depend on the models and on how a request is laid out."""

from typing import NamedTuple

from evorec.concurrency import run_sync
from evorec.data import Query, Split, card
from evorec.errors import InputError
from evorec.models import Gateway, Usage, likely_tokens
from evorec.prompts import Prompt
from evorec.recommenders import Display, worked_examples
from evorec.runs import Journal
from evorec.runtime._forecast import OwnRequest
from evorec.runtime._model_factory import ModelFactory
from evorec.runtime._plugins import Plugins
from evorec.settings import ModelSettings, RankingSettings
from evorec.simulations import Objective, World

SERVING_OBJECTIVES = ("tokens", "cost")
_RANKINGS_PRICED = 1000
_AIM = "use fewer words"


class RequestLimits(NamedTuple):
    """What decides how large a run's requests can be."""

    models: ModelSettings
    task: RankingSettings
    own: OwnRequest | None


def serving_objective(
    name: str, split: Split, serving: RequestLimits, longest_prompt: int, plugins: Plugins
) -> Objective:
    """Its bound is the largest request that the run's settings allow, and a larger one counts as that."""
    factories = _factories(split, serving, plugins)
    for factory in factories:
        if factory.is_pipeline():
            raise InputError(f"{name} measures a request, and a pipeline writes its own. Leave it out of --objectives.")
        if name == "cost" and (unpriced := factory.unpriced("recommender")):
            raise InputError(f"cost needs a price for {unpriced}. Add --price {unpriced}=INPUT/OUTPUT, or use tokens.")

    async def measure() -> list[tuple[int, float]]:
        # Factories of their own: this may run in another thread, which a journal cannot cross.
        return [await _largest(each, split, serving, longest_prompt) for each in _factories(split, serving, plugins)]

    tokens, dollars = map(max, zip(*run_sync(measure()), strict=True))
    if name == "tokens":
        return Objective(name, lambda o: min(o.tokens, tokens), False, (0, tokens), _AIM, needs="request")
    if not dollars:
        raise InputError("cost is 0 for every request, since the recommender is free. Use tokens.")
    bounds = (0, _RANKINGS_PRICED * dollars)
    return Objective(name, lambda o: _RANKINGS_PRICED * min(o.cost, dollars), False, bounds, _AIM, needs="request")


def _factories(split: Split, serving: RequestLimits, plugins: Plugins) -> list[ModelFactory]:
    return list(ModelFactory(Gateway(serving.models, Journal()), split.seed, plugins).variants)


async def _largest(
    factory: ModelFactory, split: Split, serving: RequestLimits, longest_prompt: int
) -> tuple[int, float]:
    models, task, own = serving
    count = World(split, task).candidate_count()
    if own:
        size = longest_prompt + (task.history_length + count) * own.longest_line
        usage = Usage(likely_tokens(size), models.answer_tokens, tier=factory.tier("recommender"))
        tokens, dollars = usage.input_tokens + usage.output_tokens, factory.cost("recommender", usage) or 0.0
        return task.shuffles * tokens, task.shuffles * dollars
    items = sorted(map(split.item, range(split.item_count)), key=lambda item: -len(card(item, "cards").encode()))
    query = Query("", tuple(items[: task.history_length]), tuple(items[:count]))
    display = Display("cards", task.history_length, task.strategy, examples=worked_examples(split, "cards"))
    return await factory.serving(Prompt("x" * longest_prompt), display, query, task.shuffles, None)
