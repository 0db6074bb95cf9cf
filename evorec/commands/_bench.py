"""The bench command: RSBench's nine instances, beside the controls that the paper lacks."""

import itertools
import time
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np

from evorec.commands._scoring import trial_calls
from evorec.commands._search import PromptSearch, method_of
from evorec.data import Split
from evorec.data import name as item_name
from evorec.errors import InputError
from evorec.evaluation import Evaluator, MeasuredWorld, PromptProblem, Trial, built_in
from evorec.evolution import PROTOCOLS, Method
from evorec.metrics import hypervolume, jaccard
from evorec.models import UsageTag
from evorec.prompts import DEFAULT_PROMPT, Prompt
from evorec.recommenders import candidate_source, fit_baseline
from evorec.reports import bench_rows, write_tables
from evorec.results import BenchResult, BenchRun
from evorec.runtime import (
    PREFIX,
    Calls,
    Experiment,
    LocalExecutor,
    ModelFactory,
    Plugins,
    RunContext,
    load_split,
    plugged,
)
from evorec.settings import BenchSettings, EvolveSettings, SearchSettings
from evorec.simulations import Contender, Executor, Simulator
from evorec.text import words

_SETS = ("movie", "game", "bundle")
_GOALS = (("accuracy", "diversity"), ("accuracy", "fairness"), ("accuracy", "diversity", "fairness"))
INSTANCES = {number: (name, goal) for number, (goal, name) in enumerate(itertools.product(_GOALS, _SETS), 1)}

_SEED = Contender("prompt", Prompt(DEFAULT_PROMPT))
_CONTROLS = {
    "seed prompt": _SEED,
    "shuffle": Contender("recommender", "random"),
    "MostPop": Contender("recommender", "popularity"),
}


class Cell(NamedTuple):
    """One run of the sweep: a control, or a search that `evolve` repeats with these settings."""

    instance: int
    label: str
    seed: int
    search: SearchSettings
    method: Method | Contender
    evolve: dict[str, Any] | None = None

    @property
    def name(self) -> str:
        return f"{self.search.budget}/{self.instance}/{self.label}/{self.seed}"


class Bench(Experiment[BenchSettings]):
    result_type = BenchResult

    def __init__(self, settings: BenchSettings, plugins: Plugins) -> None:
        super().__init__(settings, plugins)
        if settings.models.is_free("recommender") and settings.ranking.show == "titles":
            self.warnings.append(
                "From titles alone the embedded model knows no item's popularity or categories. Add --show cards."
            )
        self._cells = [
            self._cell(instance, label, seed, method)
            for instance in self._instances
            for label, method in (_searches(settings) | _CONTROLS).items()
            for seed in dict.fromkeys(settings.seeds)
        ]
        self._worlds = {
            name: MeasuredWorld(candidate_source(split, settings.ranking), settings.ranking)
            for name, split in self._splits.items()
        }
        steps = [self.planned(CellRun.of(cell, self._worlds[INSTANCES[cell.instance][0]])) for cell in self._cells]
        self.warnings += dict.fromkeys(warning for each in steps if each.search for warning in each.search.warnings())

    def load(self) -> Split:
        settings = self.settings
        folder = Path(settings.dataset.data or "")
        inside = folder.iterdir() if settings.dataset.data and folder.is_dir() else ()
        self._folders = found = {path.name.lower(): str(path) for path in (*inside, folder)}
        if unknown := set(settings.instances) - set(INSTANCES):
            raise InputError(f"RSBench has no instance {min(unknown)}. Choose from 1 to 9.")
        self._instances = sorted({*settings.instances}) or [n for n, (name, _) in INSTANCES.items() if name in found]
        needed = dict.fromkeys(INSTANCES[number][0] for number in self._instances or INSTANCES)
        if missing := [name for name in needed if name not in found]:
            raise InputError(
                f"--data must be a folder that holds RSBench's {', '.join(missing)} folders, each with a search "
                "file and a valid*.json. The files are at github.com/LiuJ-2023/RSBench."
            )
        self._splits = {name: load_split(settings.dataset.changed(data=found[name]), self.plugins) for name in needed}
        return next(iter(self._splits.values()))

    def _cell(self, instance: int, label: str, seed: int, own: dict[str, Any] | Contender) -> Cell:
        settings, (name, goal) = self.settings, INSTANCES[instance]
        if isinstance(own, Contender):
            return Cell(instance, label, seed, settings.search, own)
        # With the knee, evolve holds no measure to the seed's, and so searches the whole front.
        given = {"data": self._folders[name], "objectives": list(goal), "seed": seed, "recommend": "knee"} | own
        defaults, ours = EvolveSettings.flat_fields(), settings.flat()
        sweep_only = ("out", "variation", "dry_run", "cluster")
        shared = {key: ours[key] for key in ours if key in defaults and key not in sweep_only}
        evolve = {key: value for key, value in (shared | given).items() if value != defaults[key].default}
        method = method_of(EvolveSettings.from_flat(evolve), self.plugins)
        if "variation" in own:
            method = method._replace(variation=plugged(self.plugins.variations, own["variation"]))
        return Cell(instance, label, seed, settings.search, method, evolve)

    @property
    def fingerprint(self) -> str:
        return " ".join(split.dataset.fingerprint for split in self._splits.values())

    async def run(self, context: RunContext) -> BenchResult:
        context.progress.start("Running RSBench", len(self._cells))
        stored = context.run.facts("bench/")
        context.progress.advance(sum(cell.name in stored for cell in self._cells))
        for name, world in self._worlds.items():
            due = [cell for cell in self._cells if INSTANCES[cell.instance][0] == name and cell.name not in stored]
            await self._sweep(context, world, due)
        stored = context.run.facts("bench/")
        runs = [BenchRun(**stored[cell.name]) for cell in self._cells]
        result = BenchResult(runs=runs, rows=bench_rows(runs, INSTANCES))
        write_tables(result.rows, context.run)
        return result

    async def _sweep(self, context: RunContext, world: MeasuredWorld, cells: list[Cell]) -> None:
        def done(index: int, _: object, run: BenchRun) -> None:
            context.run.note({f"bench/{cells[index].name}": run.model_dump(mode="json")})
            context.progress.advance()

        is_free = all(self.settings.models.spec(role).kind == "embedded" for role in ("recommender", "operator"))
        if is_free and not (self.plugins.algorithms or self.plugins.variations):
            # Nothing is paid for, so a whole run is a fair unit to send away, and to lose.
            if cells and (self.settings.output.cluster or "").startswith("local:"):
                # The workers find these on disk. Starting together, each would embed them all.
                items = map(world.split.item, range(world.split.item_count))
                await context.factory.items.encoder.ready(item_name(item, world.task.show) for item in items)
            units = [(np.array([index]), cell) for index, cell in enumerate(cells)]
            await context.executor.run(world, _whole_run, units, done, heavy=True)
            return
        for index, cell in enumerate(cells):
            # Without the budget, so that a raised one replays the calls of the lower.
            name = cell.name.partition("/")[2]
            tagged = replace(world, tag=UsageTag(phase=name, scope=name))
            run = await run_cell(cell, tagged, context.factory, context.executor)
            attempts = context.run.journal.attempts()
            run.tokens = sum(each.tokens for each in attempts if each.phase == name and each.confirmed)
            done(index, None, run)


def _searches(settings: BenchSettings) -> dict[str, dict[str, Any] | Contender]:
    """By label, the settings of evolve that set each apart."""
    searches: dict[str, dict[str, Any] | Contender] = {}
    algorithms = filter(None, (*settings.algorithms, settings.algorithm))
    for protocol, algorithm in itertools.product(settings.protocol, algorithms):
        variants: dict[str, dict[str, Any]] = {"": {}}
        variants |= {name: {"ablation": name} for name in ("no_example", "no_variation") if name in settings.ablations}
        if protocol == "robust" and "no_feedback" in settings.ablations:
            variants["no_feedback"] = {"feedback": False}
        if algorithm == "moead" and "neighbours" in settings.ablations:
            variants |= {f"T={size}": {"neighbours": size} for size in (5, 7)}
        if own := settings.models.variation:
            variants[own.removeprefix(PREFIX)] = {"variation": own}
        for name, variant in variants.items():
            label = f"{algorithm.removeprefix(PREFIX)} {protocol} {name}".strip()
            searches[label] = {"algorithm": algorithm, "protocol": protocol} | variant
    # Scored by the better protocol, so that it is the strongest control.
    return searches | {"random search": {"algorithm": "nsga2", "protocol": "robust", "ablation": "no_variation"}}


async def _whole_run(simulator: Simulator, _: object, cell: Cell) -> BenchRun:
    assert isinstance(simulator.models, ModelFactory) and isinstance(simulator.world, MeasuredWorld)
    return await run_cell(cell, simulator.world, simulator.models, LocalExecutor(simulator.models, 1))


class CellRun(NamedTuple):
    """A cell's step: its search, unless it is a control, and then the `contenders` before the validation sessions."""

    world: MeasuredWorld
    search: PromptSearch | None
    contenders: list[Contender]

    @classmethod
    def of(cls, cell: Cell, world: MeasuredWorld) -> "CellRun":
        settings, known = cell.search, built_in(world.candidates)
        world = replace(world, measures=[known[name] for name in INSTANCES[cell.instance][1]])
        if isinstance(cell.method, Contender):
            return cls(world, None, [cell.method])
        largest = Contender("prompt", Prompt("x" * settings.max_prompt_length))
        return cls(world, PromptSearch(world, settings, cell.method, largest), [largest] * settings.population)

    def calls(self) -> list[Calls]:
        users = len(self.world.test_users())
        validation = [each for contender in self.contenders for each in trial_calls(self.world, contender, users)]
        return validation + (self.search.calls() if self.search else [])


async def run_cell(cell: Cell, base: MeasuredWorld, factory: ModelFactory, executor: Executor) -> BenchRun:
    began, split = time.perf_counter(), Split(base.split.dataset, cell.seed)
    controls = {name: fit_baseline(name, split) for name in ("random", "popularity")}
    base = replace(base, candidates=candidate_source(split, base.task), recommenders=controls)
    world, step, contenders = CellRun.of(cell, base)
    evaluator, trained_to, spent, draws = Evaluator(world, executor), None, 0, 0
    if step:
        problem = PromptProblem(
            {"search": evaluator, "selection": evaluator}, world.measures, words=step.words(factory)
        )
        search = step.made(problem, factory, [_SEED.prompt])
        front = [search.archive[each] for each in await PROTOCOLS[step.method.protocol].run(search)]
        contenders = [Contender("prompt", each.genome) for each in front]
        trained_to = hypervolume([each.mean() for each in front])
        spent, draws = search.archive.spent * base.task.shuffles, search.written + search.rejected.total()
    table = await evaluator.table([Trial(each, "test") for each in contenders], world.test_users())
    prompts = [contender.text for contender in contenders if contender.kind == "prompt"]
    return BenchRun(
        instance=cell.instance,
        method=cell.label,
        seed=cell.seed,
        train_hypervolume=trained_to,
        validation_hypervolume=hypervolume(table.scaled(world.measures).mean(axis=1)),
        seconds=time.perf_counter() - began,
        tokens=0,
        rankings=spent,
        draws=draws,
        variety=_variety(prompts),
        prompts=prompts,
        evolve=cell.evolve,
    )


def _variety(prompts: list[str]) -> float | None:
    """The mean Jaccard distance between prompts' words: 0 for one wording, 1 for no word shared."""
    pairs = list(itertools.combinations([set(words(prompt)) for prompt in prompts], 2))
    return fmean(1 - jaccard(a, b) for a, b in pairs) if pairs else None
