"""Objectives by name."""

from collections.abc import Sequence

from evorec.data import Split
from evorec.errors import InputError
from evorec.runtime._plugins import PREFIX, Plugins, plugged
from evorec.runtime._serving_cost import SERVING_OBJECTIVES, RequestLimits, serving_objective
from evorec.settings import RoundSettings, SessionSettings, suggestion
from evorec.simulations import Objective, built_in, goal, is_goal, long_run_objectives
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
    lasting = long_run_objectives(split, long_run) if long_run else {}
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
