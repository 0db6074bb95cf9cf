"""The objectives `tokens` and `cost`, whose bounds depend on the models and on how a request is laid out."""

from typing import Any

import numpy as np

from evorec.arrays import Values
from evorec.concurrency import run_sync
from evorec.data import Query, card
from evorec.errors import InputError
from evorec.evaluation import Measure, Outcomes
from evorec.models import Gateway, Usage, likely_tokens
from evorec.prompts import Prompt
from evorec.recommenders import Display, worked_examples
from evorec.runs import Journal
from evorec.runtime import Experiment, ModelFactory

SERVING_MEASURES = ("tokens", "cost")
_RANKINGS_PRICED = 1000


def serving_measure(name: str, experiment: Experiment[Any], longest_prompt: int) -> Measure:
    """Its bound is the largest request that the run's settings allow, and a larger one counts as that."""

    async def largest() -> list[tuple[int, float]]:
        # A factory of its own: this may run in another thread, which a journal cannot cross.
        gateway = Gateway(experiment.settings.models, Journal())
        factories = ModelFactory(gateway, experiment.split.seed, experiment.plugins).variants
        for factory in factories:
            if factory.is_pipeline():
                raise InputError(
                    f"{name} measures a request, and a pipeline writes its own. Leave it out of --objectives."
                )
            if name == "cost" and (model := factory.unpriced("recommender")):
                raise InputError(f"cost needs a price for {model}. Add --price {model}=INPUT/OUTPUT, or use tokens.")
        return [await _largest(each, experiment, longest_prompt) for each in factories]

    column, scale = SERVING_MEASURES.index(name), _RANKINGS_PRICED if name == "cost" else 1
    if not (most := max(each[column] for each in run_sync(largest()))):
        raise InputError("cost is 0 for every request, since the recommender is free. Use tokens.")

    def values(outcomes: Outcomes) -> Values:
        assert outcomes.requests is not None
        return np.asarray(scale * np.minimum(outcomes.requests[:, column], most))

    return Measure(name, values, "use fewer words", (0, scale * most), maximise=False, needs=["request"])


async def _largest(factory: ModelFactory, experiment: Experiment[Any], longest_prompt: int) -> tuple[int, float]:
    split, task, count = experiment.split, experiment.settings.ranking, experiment.candidates.width
    if own := experiment.own_request:
        size = longest_prompt + (task.history_length + count) * own.longest_line
        usage = Usage(likely_tokens(size), experiment.settings.models.answer_tokens, tier=factory.tier("recommender"))
        tokens, dollars = usage.input_tokens + usage.output_tokens, factory.cost("recommender", usage) or 0.0
        return task.shuffles * tokens, task.shuffles * dollars
    items = sorted(map(split.item, range(split.item_count)), key=lambda item: -len(card(item, "cards").encode()))
    query = Query("", tuple(items[: task.history_length]), tuple(items[:count]))
    display = Display("cards", task.history_length, task.strategy, examples=worked_examples(split, "cards"))
    return await factory.serving(Prompt("x" * longest_prompt), display, query, task.shuffles, None)
