"""What a run will spend, worked out with no call."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from evorec._keyed import keyed_rng
from evorec.agents._chat import ITEM_NOTES_LENGTH, USER_MEMORY_LENGTH
from evorec.data._cards import LONGEST_CARD, card
from evorec.data._split import Split
from evorec.experiments._cast import ModelCast, is_embedded
from evorec.models._chat import TEMPLATE_TOKENS, Usage, likely_tokens
from evorec.models._settings import Role
from evorec.reports._results import DryRun, Forecast
from evorec.runs._journal import total_cost

_INSTRUCTIONS = 900  # bytes; more than any request's fixed words and schema
_BYTES_PER_CHARACTER = 4  # at most, in text that a model writes
_WORDS_OF_REASONING = 40
_ITEMS_WITH_NOTES = 0.1  # a paid training sample reaches few of the items


class Calls(NamedTuple):
    """Calls of one kind. Each request names `items` items and holds up to `text` characters besides."""

    role: Role
    likely: float
    most: int
    items: int
    text: int
    answer_tokens: int
    text_used: float = 0.25  # the likely share of `text`


def rankings(count: int, history: int, candidates: int, prompt: int, likely: float | None = None) -> Calls:
    answer = _WORDS_OF_REASONING + 3 * candidates
    return Calls("recommender", count if likely is None else likely, count, history + candidates, prompt, answer)


def agent_calls(count: int, items: int, likely: float | None = None, answer_tokens: int = 70) -> Calls:
    text = USER_MEMORY_LENGTH + ITEM_NOTES_LENGTH * items
    used = (0.75 * USER_MEMORY_LENGTH + _ITEMS_WITH_NOTES * ITEM_NOTES_LENGTH * items) / text
    return Calls("agent", count if likely is None else likely, count, items, text, answer_tokens, used)


def forecast(calls: Sequence[Calls], split: Split, cast: ModelCast) -> DryRun:
    settings = cast.gateway.settings
    paid = [each for each in calls if each.most and not is_embedded(settings, each.role)]
    sample = keyed_rng("forecast").integers(split.item_count, size=200).tolist()
    typical_card = float(np.mean([len(card(split.item(number), "cards").encode()) for number in sample]))
    largest_card = LONGEST_CARD * max(1, min(_BYTES_PER_CHARACTER, _widest_character(split))) if paid else 0
    answer_limit = min(settings.answer_tokens, settings.context_tokens // 2)
    # Requests are shortened until they fit the context at three bytes a token.
    largest_request = 3 * (settings.context_tokens - answer_limit)

    def likely(each: Calls) -> tuple[float, Usage]:
        size = 0.5 * _INSTRUCTIONS + 0.7 * each.items * typical_card + each.text_used * each.text
        return each.likely, Usage(likely_tokens(min(int(size), largest_request)), min(each.answer_tokens, answer_limit))

    def most(each: Calls) -> tuple[float, Usage]:
        size = _INSTRUCTIONS + each.items * largest_card + each.text * _BYTES_PER_CHARACTER
        tokens = min(size, largest_request) + TEMPLATE_TOKENS + 64
        return each.most, Usage(tokens, answer_limit, cache_write_tokens=tokens)

    def total(parts: list[tuple[float, Usage]]) -> Forecast:
        costs = ((count, cast.cost(each.role, usage)) for each, (count, usage) in zip(paid, parts, strict=True))
        return Forecast(
            calls=round(sum(count for count, _ in parts)),
            input_tokens=round(sum(count * usage.input_tokens for count, usage in parts)),
            output_tokens=round(sum(count * usage.output_tokens for count, usage in parts)),
            cost=total_cost(None if cost is None else count * cost for count, cost in costs),
        )

    return DryRun(estimate=total([*map(likely, paid)]), upper_bound=total([*map(most, paid)]))


def _widest_character(split: Split) -> int:
    """The most bytes per character, rounded up, in any title."""
    return max(-(-len(title.encode()) // max(len(title), LONGEST_CARD // 2)) for title in split.dataset.titles)
