"""Putting a search for prompts together, for evolve and bench alike."""

from collections.abc import Sequence
from typing import NamedTuple

from evorec._errors import InputError
from evorec.evolution import _paper, _robust
from evorec.evolution._archive import Archive
from evorec.evolution._ibea import IBEA
from evorec.evolution._moead import MOEAD
from evorec.evolution._nsga2 import NSGA2
from evorec.evolution._prompt_rules import DEFAULT_PROMPT, PromptRules
from evorec.evolution._seams import Algorithm, Floor
from evorec.evolution._search import DRAWS, Search
from evorec.evolution._settings import AlgorithmName, ProtocolName, SearchSettings
from evorec.experiments._cast import ModelCast
from evorec.experiments._forecast import Calls
from evorec.simulations._evaluation import PromptProblem

PROTOCOLS = {"robust": _robust, "paper": _paper}


class Method(NamedTuple):
    """How to search. The last three are what RSBench's ablations and ours take away."""

    algorithm: AlgorithmName
    protocol: ProtocolName
    neighbours: int = 3
    feedback: bool = False
    example: bool = True
    inherit: bool = True


def make_algorithm(method: Method, size: int, objectives: int) -> Algorithm:
    if method.algorithm == "moead":
        return MOEAD(size, objectives, method.neighbours, one_at_a_time=method.protocol == "paper")
    return NSGA2(size) if method.algorithm == "nsga2" else IBEA(size)


def make_search(
    method: Method,
    settings: SearchSettings,
    problem: PromptProblem,
    cast: ModelCast,
    trials: int,
    start: str = DEFAULT_PROMPT,
    floors: Sequence[Floor] = (),
) -> Search[str]:
    split = problem.evaluator.world.split
    aims = {objective.name: objective.aim or objective.name.replace("_", " ") for objective in problem.searched}
    longest = longest_prompt(settings, start)
    return Search(
        make_algorithm(method, settings.population, len(aims)),
        cast.variation(start if method.example else None, aims, longest),
        Archive(problem, floors),
        start,
        trials,
        split.seed,
        feedback=method.feedback,
        inherit=method.inherit,
        flaw=PromptRules(longest, split.dataset.titles, start).flaw,
    )


def longest_prompt(settings: SearchSettings, start: str) -> int:
    """A long seed must leave its children room."""
    return max(settings.max_prompt_length, len(start) * 3 // 2)


def check_budget(settings: SearchSettings, protocol: ProtocolName, rankings_per_trial: int) -> list[str]:
    """Refuses a budget that allows no generation, and returns a warning if it allows few."""
    smallest = PROTOCOLS[protocol].smallest_budget(settings.population) * rankings_per_trial
    if settings.budget < smallest:
        raise InputError(
            f"--budget {settings.budget} is too small to search with a population of {settings.population}. "
            f"Raise it to at least {smallest}, or lower --population."
        )
    if settings.budget < 3 * smallest:
        return [
            f"A budget of {settings.budget} allows only a few generations; expect little gain below {3 * smallest}."
        ]
    return []


def operator_calls(settings: SearchSettings, protocol: ProtocolName, trials: int, longest: int) -> Calls:
    children = PROTOCOLS[protocol].generations(trials, settings.population) * settings.population
    return Calls("operator", 1.05 * children, DRAWS * children, 3, 2 * longest + 720, longest // 10)
