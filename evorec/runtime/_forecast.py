"""What a run will spend, worked out with no call."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from evorec.agents import ITEM_NOTES_LENGTH, USER_MEMORY_LENGTH
from evorec.data import LONGEST_CARD, Split, card
from evorec.keyed import keyed_rng
from evorec.models import Usage, likely_tokens, worst_case
from evorec.results import DryRun, Forecast
from evorec.runs import total_cost
from evorec.runtime._model_factory import ModelFactory
from evorec.settings import Role

_INSTRUCTIONS = 900  # bytes; more than any request's fixed words and schema
_BYTES_PER_CHARACTER = 4  # at most, in text that a model writes
_WORDS_OF_REASONING = 40
_SAMPLED_ITEMS = 200
_MEMORY_USED = 0.75  # of its limit, by a usual user
_CARD_USED = 0.7  # a past item is named without its popularity
_ITEMS_WITH_NOTES = 0.1  # a paid training sample reaches few of the items

ANY_MODEL = "*"  # a search may choose any of the compared models, so the dearest is reckoned with


class Calls(NamedTuple):
    """Calls of one kind. Each request names `items` items and holds up to `text` characters besides."""

    role: Role
    likely: float
    most: int
    items: int
    text: int
    answer_tokens: int
    text_used: float = 0.25  # the likely share of `text`
    judged: int = 0  # how many of the items an answer is about
    model: str = ""  # if not the role's own


class OwnRequest(NamedTuple):
    """In bytes: a user's template, which is sent whole, and an item's usual and longest line in it."""

    size: int
    usual_line: float
    longest_line: int


def rankings(count: int, history: int, candidates: int, prompt: int, likely: float | None = None) -> Calls:
    answer = _WORDS_OF_REASONING + 3 * candidates
    likely = count if likely is None else likely
    return Calls("recommender", likely, count, history + candidates, prompt, answer, judged=candidates)


def agent_calls(count: int, items: int, likely: float | None = None, answer_tokens: int = 70) -> Calls:
    text = USER_MEMORY_LENGTH + ITEM_NOTES_LENGTH * items
    used = (_MEMORY_USED * USER_MEMORY_LENGTH + _ITEMS_WITH_NOTES * ITEM_NOTES_LENGTH * items) / text
    return Calls("agent", count if likely is None else likely, count, items, text, answer_tokens, used, items)


def forecast(calls: Sequence[Calls], split: Split, factory: ModelFactory, own: OwnRequest | None = None) -> DryRun:
    settings = factory.gateway.settings
    if any(each.model == ANY_MODEL for each in calls):
        choices = (
            [each._replace(model=name) if each.model == ANY_MODEL else each for each in calls]
            for name in ("", *settings.compared)
        )
        return max((forecast(each, split, factory, own) for each in choices), key=_dearness)
    asked = (_as_asked(each, factory.for_model(each.model)) for each in calls if each.most)
    paid = [each for each in asked if not factory.for_model(each.model).is_free(each.role)]
    sample = keyed_rng("forecast").integers(split.item_count, size=_SAMPLED_ITEMS).tolist()
    typical_card = float(np.mean([len(card(split.item(number), "cards").encode()) for number in sample]))
    largest_card = LONGEST_CARD * max(1, min(_BYTES_PER_CHARACTER, _widest_character(split))) if paid else 0
    answer_limit = min(settings.answer_tokens, settings.context_tokens // 2)
    # Requests are shortened until they fit the context at three bytes a token.
    largest_request = 3 * (settings.context_tokens - answer_limit)

    def likely(each: Calls) -> Usage:
        size = _INSTRUCTIONS / 2 + _CARD_USED * each.items * typical_card + each.text_used * each.text
        if own and each.role == "recommender":
            size = own.size + each.items * own.usual_line
        tokens = likely_tokens(min(int(size), largest_request))
        return Usage(tokens, min(each.answer_tokens, answer_limit), tier=factory.tier(each.role))

    def most(each: Calls) -> Usage:
        size = _INSTRUCTIONS + each.items * largest_card + each.text * _BYTES_PER_CHARACTER
        if own and each.role != "agent":  # the operator is shown the template too
            size += own.size + each.items * own.longest_line
        return worst_case(min(size, largest_request), answer_limit)

    def total(counts: list[float], usage_of: Callable[[Calls], Usage]) -> Forecast:
        usages = [usage_of(each) for each in paid]
        costs = [factory.for_model(each.model).cost(each.role, usage_of(each)) for each in paid]
        return Forecast(
            calls=round(sum(counts)),
            input_tokens=round(np.dot(counts, [usage.input_tokens for usage in usages])),
            output_tokens=round(np.dot(counts, [usage.output_tokens for usage in usages])),
            cost=total_cost(cost and count * cost for count, cost in zip(counts, costs, strict=True)),
        )

    estimate = total([each.likely for each in paid], likely)
    return DryRun(estimate=estimate, upper_bound=total([each.most for each in paid], most))


def _dearness(plan: DryRun) -> tuple[float, int]:
    most = plan.upper_bound
    return math.inf if most.cost is None else most.cost, most.input_tokens


def _as_asked(calls: Calls, factory: ModelFactory) -> Calls:
    if not (calls.judged and factory.asks_per_item(calls.role)):
        return calls
    times = calls.judged
    return calls._replace(
        likely=calls.likely * times, most=calls.most * times, items=calls.items - times + 1, answer_tokens=1
    )


def _widest_character(split: Split) -> int:
    """The most bytes per character, rounded up, in any title."""
    return max(-(-len(title.encode()) // max(len(title), LONGEST_CARD // 2)) for title in split.dataset.titles)
