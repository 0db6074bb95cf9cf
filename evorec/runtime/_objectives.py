"""Objectives by name."""

import itertools
from collections.abc import Sequence

import numpy as np

from evorec.arrays import Numbers, from_lists
from evorec.data import Item, Split
from evorec.errors import InputError
from evorec.runtime._plugins import PREFIX, Plugins, plugged
from evorec.runtime._serving_cost import SERVING_OBJECTIVES, RequestLimits, serving_objective
from evorec.settings import RoundSettings, SessionSettings, suggestion
from evorec.simulations import (
    Objective,
    Outcome,
    built_in,
    chance_of_leaving,
    genre_entropy,
    goal,
    is_goal,
    less_boredom,
    most_entropy,
)
from evorec.text import one_line

NEED_CATEGORIES = ("ild", "diversity", "genre_entropy")


def choose_objectives(
    names: Sequence[str],
    default: Sequence[str],
    split: Split,
    sessions: SessionSettings,
    longest_prompt: int,
    plugins: Plugins,
    serving: RequestLimits | None = None,
    long_run: RoundSettings | None = None,
) -> list[Objective]:
    """The named objectives, or else those of the default that the data allows."""
    known = built_in(split, sessions, longest_prompt)
    lasting = _long_run_objectives(split, long_run) if long_run else {}
    if not split.dataset.has_categories:
        if wanting := [name for name in map(str.lower, names) if name in NEED_CATEGORIES]:
            raise InputError(
                f"{wanting[0]} needs categories, and this data has none. Name their column with --columns "
                "categories=NAME, or leave it out of --objectives."
            )
        default = [name for name in default if name not in NEED_CATEGORIES]
    chosen: dict[str, Objective] = {}
    for name in names or default:
        if name.startswith(PREFIX):
            objective = plugged(plugins.objectives, name)
            if objective.name in (*known, "unusable", "position_bias"):
                raise InputError(f"{objective.name} is a built-in objective. Give yours another name.")
        elif is_goal(name):
            objective = goal(name, split)
        elif (key := name.lower().replace("-", "_")) in known | lasting:
            objective = (known | lasting)[key]
        elif serving and key in SERVING_OBJECTIVES:
            objective = serving_objective(key, split, serving, longest_prompt, plugins)
        else:
            close = suggestion(name, [*known, *lasting, *(SERVING_OBJECTIVES if serving else ())])
            raise InputError(f"There is no objective called {one_line(name, 40)!r}. {close}")
        if chosen.setdefault(objective.name, objective) is not objective or names.count(name) > 1:
            raise InputError(f"--objectives names {objective.name} twice. Name it once.")
    return list(chosen.values())


def _long_run_objectives(split: Split, settings: RoundSettings) -> dict[str, Objective]:
    def numbers(pages: Sequence[Sequence[Item]]) -> Numbers:
        return from_lists([[split.item_numbers[item.id] for item in page] for page in pages])

    def retention(outcome: Outcome) -> float:
        shown = [[], *(each.shown for each in outcome.sessions)]
        pairs = numbers([before + now for before, now in itertools.pairwise(shown)])
        felt = less_boredom(np.array([each.satisfaction for each in outcome.sessions]), split, pairs, settings)
        return float(np.prod(1 - chance_of_leaving(felt, settings)))

    def entropy(outcome: Outcome) -> float:
        pages = [page.items for each in outcome.sessions for page in each.pages]
        return float(genre_entropy(split, numbers(pages)[None])[0]) if pages else 0.0

    objectives = [
        Objective("retention", retention, True, (0, 1), "fit the user's taste without sameness", needs="sessions"),
        Objective("genre_entropy", entropy, True, (0, most_entropy(split)), "mix many categories", needs="sessions"),
    ]
    return {each.name: each for each in objectives}
