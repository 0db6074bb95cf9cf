"""Putting a search for prompts together, for evolve and bench alike."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import cast

from evorec.commands._scoring import rankings_per_trial, trial_calls
from evorec.errors import InputError
from evorec.evaluation import MeasuredWorld, PromptProblem
from evorec.evolution import DRAWS, PROTOCOLS, Archive, BroodVariation, Floor, Method, Search, make_algorithm
from evorec.prompts import MOST_EXAMPLES, Prompt, PromptEdits, PromptRules, PromptVariation, context_of
from evorec.runtime import PREFIX, Calls, ModelFactory, Plugins, plugged
from evorec.settings import AlgorithmName, EvolveSettings, ModelSettings, RankingSettings, SearchSettings
from evorec.simulations import Contender

_USUAL_DRAWS = {"paper": 1.05, "robust": 1.2}  # for each child that the budget might allow; screening draws again
_FEEDBACK_LENGTH = 1700
_ITEMS_IN_A_MISS = 7
_HISTORY_LENGTHS = (0, 1, 2, 3, 5, 10, 20, 50, 100)
_LEAST_BUDGETS = 3  # how many times the smallest budget a useful search takes


@dataclass(frozen=True)
class PromptSearch:
    """The step of a plan that searches. The `largest` prompt stands for those that it will write."""

    world: MeasuredWorld
    settings: SearchSettings
    method: Method
    largest: Contender

    @property
    def trials(self) -> int:
        return self.settings.budget // rankings_per_trial(self.world)

    def calls(self) -> list[Calls]:
        settings, longest = self.settings, len(self.largest.prompt.text)
        children = PROTOCOLS[self.method.protocol].generations(self.trials, settings.population) * settings.population
        likely, text = _USUAL_DRAWS[self.method.protocol] * children / settings.brood, 2 * longest + _FEEDBACK_LENGTH
        items = 3 + _ITEMS_IN_A_MISS * settings.misses
        writing = Calls("operator", likely, DRAWS * children, items, text, settings.brood * (longest // 10))
        return [*[writing] * (self.method.variation is None), *trial_calls(self.world, self.largest, self.trials)]

    def warnings(self) -> list[str]:
        """Refuses a budget that allows no generation, and warns of one that allows few."""
        budget, population = self.settings.budget, self.settings.population
        smallest = PROTOCOLS[self.method.protocol].smallest_budget(population) * rankings_per_trial(self.world)
        if budget < smallest:
            raise InputError(
                f"--budget {budget} is too small to search with a population of {population}. "
                f"Raise it to at least {smallest}, or lower --population."
            )
        if budget < (useful := _LEAST_BUDGETS * smallest):
            return [f"A budget of {budget} allows only a few generations; expect little gain below {useful}."]
        return []

    def words(self, factory: ModelFactory) -> tuple[str, ...]:
        """What the operator reads of each search user. Writing it takes longer than a free trial."""
        is_embedded = self.method.variation is None and factory.gateway.settings.spec("operator").kind == "embedded"
        if is_embedded or not self.method.feedback:
            return ()
        return ("note", "miss") if self.settings.misses else ("note",)

    def made(
        self, problem: PromptProblem, factory: ModelFactory, seeds: Sequence[Prompt], floors: Sequence[Floor] = ()
    ) -> Search[Prompt]:
        world, start, settings, method = problem.world, seeds[0], self.settings, self.method
        aims = {each.name: each.aim or each.name.replace("_", " ") for each in problem.searched}
        longest = longest_prompt(settings, [region for each in seeds for region in each.regions])
        rules = PromptRules(longest, world.split.dataset.titles, seeds, filled_in=factory.is_pipeline())
        operators = [
            method.variation
            or factory.variation(
                None if method.ablation == "no_example" else region, aims, longest, world.tag, context_of(start, at)
            )
            for at, region in enumerate(start.regions)
        ]
        return Search(
            make_algorithm(method, settings.population, len(aims)),
            PromptVariation(start, operators, override_choices(settings, world.task, factory.gateway.settings)),
            Archive(problem, PromptEdits(start, rules.flaw), floors),
            start,
            self.trials,
            world.split.seed,
            others=seeds[1:],
            feedback=method.feedback,
            guided=method.protocol == "robust",
            chooses_mates=isinstance(method.algorithm, str),
            inherit=method.ablation != "no_variation",
            flaw=rules.flaw,
            fewest_users=problem.fewest_users,
            misses=settings.misses,
            brood=settings.brood if isinstance(operators[0], BroodVariation) else 1,
        )


def method_of(settings: EvolveSettings, plugins: Plugins) -> Method:
    name = settings.algorithm
    algorithm = plugged(plugins.algorithms, name) if name.startswith(PREFIX) else cast(AlgorithmName, name)
    feedback = settings.protocol == "robust" if settings.feedback is None else settings.feedback
    return Method(algorithm, settings.protocol, settings.search.neighbours, feedback, settings.ablation)


def override_choices(settings: SearchSettings, task: RankingSettings, models: ModelSettings) -> dict[str, list[object]]:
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


def check_seed_templates(seeds: Sequence[Prompt]) -> None:
    """All must be variants of the first."""
    if not seeds[0].regions:
        raise InputError("The template has nothing that may change. Put <evolve> and </evolve> around a part of it.")
    if any(seeds[0].template.objection(each.text) for each in seeds[1:]):
        raise InputError("Seed templates may differ only in their regions' words. To compare others, use simulate.")
