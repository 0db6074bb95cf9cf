"""Writes the list of public names at the end of docs/api.md, from their signatures and docstrings.

Run `python -m tools.reference` after changing one. A test fails until you do.
"""

import dataclasses
import inspect
from importlib import import_module
from pathlib import Path
from typing import Any

import evorec
from evorec import testing

TARGET = Path(__file__).parents[1] / "docs" / "api.md"
HEADING = "## Public names\n"
INTRODUCTION = (
    "These keep working in every later release. Any other name may change. `help(NAME)` says more of each,\n"
    "and lists a result's fields."
)

PUBLIC = {
    "evorec": [name for name in evorec.__all__ if not inspect.ismodule(getattr(evorec, name))],
    "evorec.agents": [
        *("Choice", "ChoiceFeedback", "ItemAgent", "Reflection"),
        *("Response", "SessionReview", "UserAgent", "Visit", "Wish"),
    ],
    "evorec.data": ["Split"],
    "evorec.evolution": [
        *("Algorithm", "Feedback", "Fitness", "IBEA", "MOEAD"),
        *("NSGA2", "Solution", "Variation", "optimise"),
    ],
    "evorec.memory": ["Snapshot", "load_snapshot"],
    "evorec.metrics": [
        *("average_popularity", "category_diversity", "discounted_share", "gini", "hit", "hypervolume"),
        *("intra_list_diversity", "long_tail_share", "mean_estimate", "ndcg", "paired_estimate", "reciprocal_rank"),
        *("self_information", "serendipity"),
    ],
    "evorec.testing": testing.__all__,
}
# Where only some of a class's members are public.
MEMBERS = {
    "Split": ["search", "selection", "test", "catalogue", "user_id", "history", "case"],
    **dict.fromkeys(("IBEA", "MOEAD", "NSGA2"), ("ask", "tell", "result")),
    "Snapshot": ["memories", "learned"],
}
_MOST_KEYWORDS = 7  # more are a command's settings, which --help lists


def parameters(function: Any) -> str:
    names = [name for name in inspect.signature(function).parameters if name != "self"]
    return ", ".join(names) if len(names) <= _MOST_KEYWORDS else "..."


def members(kind: type) -> list[str]:
    if kind.__name__ in MEMBERS:
        return list(MEMBERS[kind.__name__])
    names = [field.name for field in dataclasses.fields(kind)] if dataclasses.is_dataclass(kind) else []
    for base in kind.__mro__:
        if base.__module__.startswith("evorec"):
            names += [
                name for name, value in vars(base).items() if inspect.isfunction(value) or type(value) is property
            ]
    return [name for name in dict.fromkeys(names) if not name.startswith("_")]


def row(name: str, value: Any) -> str:
    is_class = inspect.isclass(value)
    doc = (value.__dict__.get("__doc__") if is_class else value.__doc__) or ""
    summary = "" if doc.startswith(f"{name}(") else " ".join(doc.split("\n\n")[0].split())
    if is_class and (its := members(value)):
        summary += " Members: " + ", ".join(f"`{each}`" for each in its) + "."
    return f"| `{name if is_class else f'{name}({parameters(value)})'}` | {summary.strip().replace('|', ' or ')} |"


def page() -> str:
    parts = [TARGET.read_text(encoding="utf-8").partition(HEADING)[0] + HEADING, INTRODUCTION + "\n"]
    for module, names in PUBLIC.items():
        rows = [row(name, getattr(import_module(module), name)) for name in sorted(names, key=str.casefold)]
        parts.append("\n".join([f"| `{module}` | |", "|---|---|", *rows, ""]))
    return "\n".join(parts)


if __name__ == "__main__":
    TARGET.write_text(page(), encoding="utf-8")
