"""Writes evorec/commands/_api.py from the settings, so that keywords and flags cannot drift apart.

Run `python -m tools.signatures` after changing a setting. A test fails until you do.
"""

from pathlib import Path
from types import UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from evorec.settings import (
    RUN_SETTINGS,
    DataSettings,
    EnvironmentSettings,
    ExamplesSettings,
    ExportSettings,
    MemorySettings,
    Settings,
)

TARGET = Path(__file__).parents[1] / "evorec" / "commands" / "_api.py"

HEADER = '''"""The commands as functions. Each takes its command's flags as keyword arguments, with underscores.

Written by `python -m tools.signatures`: edit that, or the settings.
"""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Literal, cast

from evorec.agents import AgentPolicy
from evorec.commands._examples import write_examples
from evorec.commands._export import export_run
from evorec.commands._keywords import (
    DEFAULT,
    DataFrame,
    FilePath,
    estimate,
    given,
    run_command,
    split_data,
    suggesting,
    summarise_data,
)
from evorec.commands._memory import inspect_memory
from evorec.commands._running import resume_run
from evorec.data import DataSummary, Split
from evorec.evolution import Algorithm, Variation
from evorec.models import ChatModel
from evorec.progress import Progress
from evorec.recommenders import Pipeline, Recommender
from evorec.results import (
    AuditResult,
    BenchResult,
    DryRun,
    EvolveResult,
    ExamplesResult,
    ExportResult,
    FidelityResult,
    Generation,
    MemoryResult,
    Result,
    SimulateResult,
    TrainResult,
)
from evorec.runtime import LiveEnvironment
from evorec.simulations import Objective
'''

# What a keyword takes besides, or in place of, the text that its flag takes.
OBJECTS = {
    **dict.fromkeys(("data", "test_data", "items", "users", "impressions"), "FilePath | DataFrame"),
    **dict.fromkeys(("out", "agents", "encoder", "from_run", "to", "responses", "against", "template"), "FilePath"),
    **dict.fromkeys(
        ("model", "agent_model", "recommender_model", "operator_model", "compare_model"), "str | ChatModel"
    ),
    "recommender": "str | Recommender | Pipeline",
    "baselines": "str | Recommender",
    "answer_schema": "FilePath | Mapping[str, object]",
    "objectives": "str | Objective",
    "policy": "AgentPolicy",
    "variation": "Variation[str]",
    "algorithm": "Algorithm",
}
CALLBACK = {"on_generation": "Callable[[Generation], object] | None"}
COMMANDS = {
    "evolve": "Evolves prompts and confirms the front on held-out users.",
    "simulate": "Scores each `prompt` and `recommender` on ranked lists and browsing sessions.",
    "train": "Trains agents, or folds new interactions into the given `agents`.",
    "fidelity": "Compares the agents with what users really did.",
    "audit": "The audit command: how a `prompt` or `recommender` fails, beside `baselines`.",
    "bench": "Runs RSBench's instances beside controls.",
}
NOT_FOR_ENVIRONMENTS = ("dry_run", "cluster", "variation", "operator_model", "recommender_model", "rank_by")


def alternatives(name: str, annotation: Any) -> list[str]:
    origin, inner = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        return alternatives(name, inner[0])
    if origin in (Union, UnionType):
        return [each for part in inner for each in alternatives(name, part)]
    if origin is Literal:
        return ["Literal[" + ", ".join(f'"{value}"' for value in inner) + "]"]
    if origin is tuple:
        one = alternatives(name, inner[0])
        return ["str", *(each for each in one if not each.startswith("Literal")), f"Sequence[{' | '.join(one)}]"]
    if annotation is str:
        return OBJECTS.get(name, "str").split(" | ")
    return ["None" if annotation is type(None) else annotation.__name__]


def keywords(*kinds: type[Settings], config: bool = True) -> dict[str, str]:
    types: dict[str, list[str]] = {}
    for kind in kinds:
        for name, field in kind.flat_fields().items():
            types.setdefault(name, []).extend(alternatives(name, field.annotation))
    if "compare_model" in types:
        types["model"].append("Sequence[str | ChatModel]")
    if "prompt" in types:
        types["prompt"].append("None")
        types["prompt_file"] = ["FilePath", "Sequence[FilePath]", "None"]
    if config:
        types["config"] = ["FilePath", "None"]
    return {
        name: " | ".join(sorted(dict.fromkeys(each), key=lambda one: one == "None")) for name, each in types.items()
    }


def function(name: str, positional: str, named: dict[str, str], returns: str, doc: str, body: str) -> str:
    parameters = [
        *filter(None, positional.split(", ")),
        "*",
        *(f"{key}: {kind} = DEFAULT" for key, kind in named.items()),
    ]
    lines = ["@suggesting", f"def {name}(", *(f"    {each}," for each in parameters), f") -> {returns}:"]
    return "\n".join([*lines, f'    """{doc}"""', f"    {body}"])


def source() -> str:
    parts = [
        function(
            "audit_recommender" if command == "audit" else command,
            "",
            keywords(RUN_SETTINGS[command]) | (CALLBACK if command == "evolve" else {}),
            result := f"{command.capitalize()}Result",
            doc,
            f'return cast({result}, run_command("{command}", given(locals())))',
        )
        for command, doc in COMMANDS.items()
    ]
    everything = keywords(*RUN_SETTINGS.values()) | CALLBACK
    parts += [
        function(
            "dry_run",
            "command: str, /",
            everything,
            "DryRun",
            'What a command such as "evolve" would spend with these settings. It makes no call.',
            'return estimate(command, given(locals(), "command"))',
        ),
        function(
            "resume",
            "folder: FilePath, /",
            everything,
            "Result",
            "Finishes a run and returns its command's result. Python objects that it was given must be given again.",
            'return resume_run(Path(folder), given(locals(), "folder"), Progress())',
        ),
        function(
            "describe_data",
            "",
            keywords(DataSettings),
            "DataSummary",
            "A data set in figures, with warnings where a run on it would be meaningless.",
            "return summarise_data(given(locals()))",
        ),
        function(
            "load_data",
            "",
            keywords(DataSettings),
            "Split",
            "A data set as the commands see it: cleaned, with its held-out items and its groups of users.",
            "return split_data(given(locals()))",
        ),
        function(
            "read_memory",
            "",
            keywords(MemorySettings),
            "MemoryResult",
            "Shows a `user`'s or an `item`'s memory, or searches all of them.",
            "return inspect_memory(given(locals()))",
        ),
        function(
            "export_examples",
            "",
            keywords(ExamplesSettings),
            "ExamplesResult",
            "Writes conversations to fine-tune a chat model on, `to` a JSON Lines file. They hold search users' items.",
            "return write_examples(given(locals()))",
        ),
        function(
            "export",
            "folder: FilePath, /",
            keywords(ExportSettings, config=False),
            "ExportResult",
            "Writes export.json and front.csv, `to` a folder. `prompt_id` or `require` overrides the recommendation.",
            'return export_run(Path(folder), given(locals(), "folder"))',
        ),
    ]
    constructor = function(
        "__init__",
        "self",
        {name: kind for name, kind in keywords(EnvironmentSettings).items() if name not in NOT_FOR_ENVIRONMENTS},
        "None",
        "Trains the agents, unless `agents` names some. With `out`, calls are journalled there and paid for once.",
        'LiveEnvironment.__init__(self, given(locals(), "self"))',
    )
    environment = 'class Environment(LiveEnvironment):\n    """An audience of agents, to step through visits."""\n\n'
    parts.append(environment + "\n".join(f"    {line}" for line in constructor.splitlines()))
    return HEADER + "\n\n" + "\n\n\n".join(parts) + "\n"


if __name__ == "__main__":
    TARGET.write_text(source(), encoding="utf-8")
