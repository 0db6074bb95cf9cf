"""Putting a search for prompts together, for evolve and bench alike."""

from collections.abc import Callable, Sequence

from evorec.errors import InputError
from evorec.evolution import DRAWS, PROTOCOLS, Archive, Floor, Method, Search, Variation, make_algorithm
from evorec.prompts import (
    DEFAULT_PROMPT,
    MOST_EXAMPLES,
    PromptRules,
    RegionVariation,
    ShapeVariation,
    Template,
    TemplateRules,
    context_of,
    has_shape,
    parse_template,
    read_shape,
    shaped_flaw,
)
from evorec.runtime._forecast import Calls
from evorec.runtime._model_factory import ModelFactory
from evorec.settings import ModelSettings, ProtocolName, RankingSettings, SearchSettings
from evorec.simulations import PromptProblem

_OPERATOR_RETRIES = 1.05  # calls for each child, in a usual run
_FEEDBACK_LENGTH = 720
_ITEMS_IN_A_MISS = 7
_HISTORY_LENGTHS = (0, 1, 2, 3, 5, 10, 20, 50, 100)
_LEAST_BUDGETS = 3  # how many times the smallest budget a useful search takes


def make_search(
    method: Method,
    settings: SearchSettings,
    problem: PromptProblem,
    factory: ModelFactory,
    trials: int,
    seeds: Sequence[str] = (DEFAULT_PROMPT,),
    floors: Sequence[Floor] = (),
    template: Template | None = None,
) -> Search[str]:
    world, start = problem.evaluators["search"].world, seeds[0]
    aims = {objective.name: objective.aim or objective.name.replace("_", " ") for objective in problem.searched}
    texts = [region for each in seeds for region in parse_template(each).regions] if template else seeds
    longest = longest_prompt(settings, texts)
    rules = PromptRules(longest, world.split.dataset.titles, "\n".join(texts), filled_in=factory.is_pipeline())
    flaw: Callable[[str], str | None] = rules.flaw

    def operator(example: str, context: str = "") -> Variation[str]:
        return factory.variation(example if method.example else None, aims, longest, world.tag, context)

    variation: Variation[str]
    if template:
        operators = [operator(region, context_of(template, at)) for at, region in enumerate(template.regions)]
        variation, flaw = RegionVariation(template, operators), TemplateRules(template, flaw).flaw
    else:
        variation = operator(read_shape(start)[0])
    choices = shape_choices(settings, world.task, factory.gateway.settings)
    if is_shaped := bool(choices) or any(map(has_shape, seeds)):
        variation = ShapeVariation(variation, choices, read_shape(start)[1])
    return Search(
        make_algorithm(method, settings.population, len(aims)),
        variation,
        Archive(problem, floors),
        start,
        trials,
        world.split.seed,
        others=seeds[1:],
        feedback=method.feedback,
        inherit=method.inherit,
        flaw=shaped_flaw(flaw, varied=is_shaped),
        misses=settings.misses,
        brood=settings.brood,
    )


def shape_choices(settings: SearchSettings, task: RankingSettings, models: ModelSettings) -> dict[str, list[object]]:
    """The run's own history and cards are the most that is shown, so that its estimate of tokens still holds."""
    parts: dict[str, tuple[str, list[object]]] = {
        "history": ("history_length", [length for length in _HISTORY_LENGTHS if length < task.history_length]),
        "cards": ("show", ["titles"] if task.show == "cards" else []),
        "explanation": ("explain", [False]),
        "examples": ("examples", [*range(1, MOST_EXAMPLES + 1)]),
    }
    wanted = dict(part for name, part in parts.items() if name in settings.vary)
    wanted["model"] = [name for name in dict.fromkeys(models.compared) if name != models.model_for("recommender")]
    return {field: [None, *values] for field, values in wanted.items() if values}


def longest_prompt(settings: SearchSettings, seeds: Sequence[str]) -> int:
    """A long seed must leave its children room."""
    return max(settings.max_prompt_length, max(map(len, seeds)) * 3 // 2)


def seed_template(sources: Sequence[str]) -> Template:
    """The first, of which any others must be variants."""
    sources = [read_shape(source)[0] for source in sources]
    template = parse_template(sources[0])
    if not template.regions:
        raise InputError("The template has nothing that may change. Put <evolve> and </evolve> around a part of it.")
    if any(map(template.objection, sources[1:])):
        raise InputError("Seed templates may differ only in their regions' words. To compare others, use simulate.")
    return template


def check_budget(settings: SearchSettings, protocol: ProtocolName, rankings_per_trial: int) -> list[str]:
    """Refuses a budget that allows no generation, and returns a warning if it allows few."""
    smallest = PROTOCOLS[protocol].smallest_budget(settings.population) * rankings_per_trial
    if settings.budget < smallest:
        raise InputError(
            f"--budget {settings.budget} is too small to search with a population of {settings.population}. "
            f"Raise it to at least {smallest}, or lower --population."
        )
    if settings.budget < (useful := _LEAST_BUDGETS * smallest):
        return [f"A budget of {settings.budget} allows only a few generations; expect little gain below {useful}."]
    return []


def operator_calls(settings: SearchSettings, protocol: ProtocolName, trials: int, longest: int) -> Calls:
    children = PROTOCOLS[protocol].generations(trials, settings.population) * settings.population
    likely, text = _OPERATOR_RETRIES * children / settings.brood, 2 * longest + _FEEDBACK_LENGTH
    items = 3 + _ITEMS_IN_A_MISS * settings.misses
    return Calls("operator", likely, DRAWS * children, items, text, settings.brood * (longest // 10))
