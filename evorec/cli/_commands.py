"""The commands, and which of their flags the help shows."""

from typing import NamedTuple

from evorec.settings import (
    CHANGEABLE,
    FOR_TEMPLATES,
    RUN_SETTINGS,
    CallsSettings,
    DataSettings,
    ExamplesSettings,
    ExportSettings,
    MemorySettings,
    OnlineSettings,
    Settings,
)


class Command(NamedTuple):
    """`--help` shows the `everyday` flags, or all if it names none. `unused` are in its groups, but have no effect."""

    function: str  # in evorec.commands
    kinds: tuple[type[Settings], ...]
    everyday: tuple[str, ...] = ()
    unused: frozenset[str] = frozenset()
    summary: str | None = None
    folders: int = 0
    takes_config: bool = True


def _of_role(role: str) -> set[str]:
    return {f"{role}_{name}" for name in ("model", "base_url", "key_variable", "request_options")}


def _run(name: str, everyday: tuple[str, ...], unused: set[str]) -> Command:
    common = ("data", "seed", "model", "base_url", "key_variable", "max_cost", "out", "dry_run")
    return Command("start_run", (RUN_SETTINGS[name],), (*common, *everyday), frozenset(unused))


_AGENT, _RECOMMENDER = {"judge_by", *_of_role("agent")}, {"rank_by", *_of_role("recommender")}
_OPERATOR = _of_role("operator")
_LOG = ("items", "columns", "min_rating")
_RANKING = ("test_users", "top_k", "retrieved")
_SCORING = (*_LOG, *_RANKING, "prompt", "template", "objectives", "require", "agents", "personas")
_NOT_IN_RSBENCH = {"test_data", "items", "users", "impressions", "columns", "item_columns", "events", "seed"}
_NOT_IN_RSBENCH |= {"retrieved", "retriever", "repeats", "new_users", "all_items", "keep_dislikes"}
_NOT_IN_RSBENCH |= {"personas", "launch", "launch_round"}

COMMANDS = {
    "evolve": _run("evolve", (*_SCORING, "budget", "population", "baselines"), set()),
    "simulate": _run("simulate", (*_SCORING, "recommender", "lists", "against", "rounds"), _OPERATOR),
    "train": _run("train", (*_LOG, "agents", "train_users", "train_steps", "personas"), _RECOMMENDER | _OPERATOR),
    "ask": _run(
        "ask", (*_LOG, "personas", "agents", "question", "item", "user", "segment", "count"), _RECOMMENDER | _OPERATOR
    ),
    "fidelity": _run(
        "fidelity", (*_LOG, *_RANKING, "agents", "recommender", "responses", "lists"), {*_OPERATOR, *FOR_TEMPLATES}
    ),
    "audit": _run(
        "audit",
        (*_LOG, *_RANKING, "prompt", "template", "recommender", "from_run", "prompt_id", "baselines", "probes"),
        _AGENT | _OPERATOR,
    ),
    "bench": _run(
        "bench",
        ("instances", "algorithms", "protocol", "seeds", "budget", "population", "show", "cluster"),
        {*_AGENT, *FOR_TEMPLATES, *_NOT_IN_RSBENCH},
    ),
    "resume": Command(
        "resume_run",
        tuple(RUN_SETTINGS.values()),
        ("budget", "max_cost", "max_tokens", "concurrency", "skip_failing", "base_url", "key_variable", "data"),
        # These are read, so that the run can refuse by name one that would change.
        frozenset({name for kind in RUN_SETTINGS.values() for name in kind.flat_fields()} - (CHANGEABLE - {"out"})),
        "Finish an interrupted run, or go on with a higher budget or cap.",
        folders=1,
    ),
    "data": Command(
        "describe_data",
        (DataSettings,),
        ("data", *_LOG, "users", "impressions", "events", "date_order", "decimal_mark", "hold_out", "split_date"),
        summary="Describe a data set, and warn where a run on it would be meaningless.",
    ),
    "memory": Command("read_memory", (MemorySettings,)),
    "report": Command(
        "report", (), summary="Write report.html for a run, finished or not.", folders=1, takes_config=False
    ),
    "calls": Command("show_calls", (CallsSettings,), folders=1, takes_config=False),
    "compare": Command(
        "compare",
        (),
        summary="Say what changed between two runs, and which scores can be compared.",
        folders=2,
        takes_config=False,
    ),
    "export": Command("export", (ExportSettings,), folders=1, takes_config=False),
    "online": Command("online", (OnlineSettings,), folders=1, takes_config=False),
    "examples": Command(
        "export_examples",
        (ExamplesSettings,),
        ("data", *_LOG, "to", "prompt", "count", "answers", "candidates", "show", "history_length"),
        frozenset({"test_users", "shuffles", *FOR_TEMPLATES}),
    ),
}
