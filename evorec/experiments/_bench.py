"""The bench command: RSBench's nine instances, beside the controls that the paper lacks."""

import itertools
import time
from collections.abc import Mapping
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from evorec._errors import InputError
from evorec._progress import Progress
from evorec._text import words
from evorec.data._split import Split
from evorec.evolution._prompt_rules import DEFAULT_PROMPT
from evorec.experiments._cast import ModelCast, is_embedded
from evorec.experiments._embeddings import with_embeddings
from evorec.experiments._experiment import Experiment, Lab, candidate_count, load_split, task_of, test_users
from evorec.experiments._forecast import Calls
from evorec.experiments._plugins import Plugins
from evorec.experiments._scoring import TrialCost
from evorec.experiments._searching import PROTOCOLS, Method, check_budget, make_search, operator_calls
from evorec.experiments._settings import BenchSettings
from evorec.metrics._fronts import hypervolume
from evorec.metrics._similarity import jaccard
from evorec.models._encoder import load_encoder
from evorec.recommenders._baselines import fit_baseline
from evorec.reports._bench_tables import bench_rows, write_tables
from evorec.reports._results import BenchResult, BenchRun
from evorec.runs._run import Run
from evorec.simulations._evaluation import Evaluator, PromptProblem
from evorec.simulations._objectives import built_in
from evorec.simulations._stage import Contender, Executor, LocalExecutor, Stage, World

_SETS = ("movie", "game", "bundle")
_GOALS = (("accuracy", "diversity"), ("accuracy", "fairness"), ("accuracy", "diversity", "fairness"))
INSTANCES = {number: (name, goal) for number, (goal, name) in enumerate(itertools.product(_GOALS, _SETS), 1)}

_CONTROLS = {
    "seed prompt": Contender("prompt", DEFAULT_PROMPT),
    "shuffle": Contender("recommender", "random"),
    "MostPop": Contender("recommender", "popularity"),
}


class Cell(NamedTuple):
    """One run of the sweep."""

    instance: int
    label: str
    method: Method | Contender
    seed: int
    settings: BenchSettings

    @property
    def name(self) -> str:
        return f"{self.settings.budget}/{self.instance}/{self.label}/{self.seed}"


class Bench(Experiment[BenchSettings]):
    result_type = BenchResult

    def __init__(self, settings: BenchSettings, plugins: Plugins, revision: int) -> None:
        super().__init__(settings, plugins, revision)
        task = task_of(settings)
        self._cost = TrialCost((), task, candidate_count(self.split, task), settings.max_prompt_length)
        for protocol in settings.protocol:
            self.warnings += check_budget(settings, protocol, self._cost.rankings)
        if is_embedded(settings, "recommender") and settings.show == "titles":
            self.warnings.append(
                "From titles alone the embedded model knows no item's popularity or categories. Add --show cards."
            )
        self._cells = [
            Cell(instance, label, method, seed, settings)
            for instance in self._instances
            for label, method in (_methods(settings) | _CONTROLS).items()
            for seed in dict.fromkeys(settings.seeds)
        ]

    def load(self) -> Split:
        settings = self.settings
        folder = Path(settings.data or "")
        found = {path.name.lower(): path for path in folder.iterdir()} if settings.data and folder.is_dir() else {}
        found[folder.name.lower()] = folder
        if unknown := set(settings.instances) - set(INSTANCES):
            raise InputError(f"RSBench has no instance {min(unknown)}. Choose from 1 to 9.")
        self._instances = sorted({*settings.instances}) or [n for n, (name, _) in INSTANCES.items() if name in found]
        needed = dict.fromkeys(INSTANCES[number][0] for number in self._instances or INSTANCES)
        if missing := [name for name in needed if name not in found]:
            raise InputError(
                f"--data must be a folder that holds RSBench's {', '.join(missing)} folders, each with a search "
                "file and a valid*.json. The files are at github.com/LiuJ-2023/RSBench."
            )
        splits = {
            name: load_split(settings.model_copy(update={"data": str(found[name])}), self.plugins) for name in needed
        }
        self._splits = splits
        return next(iter(splits.values()))

    @property
    def fingerprint(self) -> str:
        return " ".join(split.dataset.fingerprint for split in self._splits.values())

    def calls(self) -> list[Calls]:
        settings, calls = self.settings, []
        trials = settings.budget // self._cost.rankings
        for cell in self._cells:
            users = len(test_users(self._splits[INSTANCES[cell.instance][0]], settings))
            if isinstance(cell.method, Method):
                calls += self._cost.calls(trials + settings.population * users)
                calls.append(operator_calls(settings, cell.method.protocol, trials, settings.max_prompt_length))
            elif cell.method.kind == "prompt":
                calls += self._cost.calls(users)
        return calls

    async def run(self, lab: Lab) -> BenchResult:
        lab.begin("bench", "Running RSBench", len(self._cells))
        stored = lab.run.facts("bench/")
        lab.progress.advance(sum(cell.name in stored for cell in self._cells))
        for name, split in self._splits.items():
            due = [cell for cell in self._cells if INSTANCES[cell.instance][0] == name and cell.name not in stored]
            await self._sweep(lab, World(split, task_of(self.settings)), due)
        stored = lab.run.facts("bench/")
        runs = [BenchRun(**stored[cell.name]) for cell in self._cells]
        result = BenchResult(runs=runs, rows=bench_rows(runs, INSTANCES))
        write_tables(result.rows, lab.folder)
        return result

    async def _sweep(self, lab: Lab, world: World, cells: list[Cell]) -> None:
        def done(finished: Mapping[int, BenchRun]) -> None:
            lab.run.note({f"bench/{cells[index].name}": run.model_dump() for index, run in finished.items()})
            lab.progress.advance(len(finished))

        if is_embedded(self.settings, "recommender") and is_embedded(self.settings, "operator"):
            # Nothing is paid for, so a whole run is a fair unit to send away, and to lose.
            if cells and self.settings.cluster:
                world = await with_embeddings(lab.executor, world, self.settings.encoder)
            await lab.executor.run(world, _whole_run, list(enumerate(cells)), done, heavy=True)
            return
        gateway = lab.cast.gateway
        for index, cell in enumerate(cells):
            # Without the budget, so that a raised one replays the calls of the lower.
            gateway.scope = gateway.phase = cell.name.partition("/")[2]
            run = await run_cell(cell, world, lab.cast, lab.executor)
            run.tokens = sum(
                attempt.tokens
                for attempt in lab.run.journal.attempts()
                if attempt.phase == gateway.phase and attempt.confirmed
            )
            done({index: run})


def _methods(settings: BenchSettings) -> dict[str, Method | Contender]:
    methods: dict[str, Method | Contender] = {}
    for protocol, algorithm in itertools.product(settings.protocol, settings.algorithms):
        method = Method(algorithm, protocol, settings.neighbours, feedback=protocol == "robust")
        variants = {
            "": method,
            "no_example": method._replace(example=False),
            "no_variation": method._replace(inherit=False),
            "no_feedback": method._replace(feedback=False),
        }
        for ablation, variant in variants.items():
            if not ablation or (ablation in settings.ablations and variant != method):
                methods[f"{algorithm} {protocol} {ablation}".strip()] = variant
        if algorithm == "moead" and "neighbours" in settings.ablations:
            methods |= {f"moead {protocol} T={size}": method._replace(neighbours=size) for size in (5, 7)}
    # Scored by the better protocol, so that it is the strongest control.
    return methods | {"random search": Method("nsga2", "robust", inherit=False)}


async def _whole_run(stage: Stage, _: int, cell: Cell) -> BenchRun:
    assert isinstance(stage.cast, ModelCast)
    load_encoder(cell.settings.encoder).adopt(stage.world.embeddings)
    return await run_cell(cell, stage.world, stage.cast, LocalExecutor(stage.cast, 1))


async def run_cell(cell: Cell, base: World, cast: ModelCast, executor: Executor) -> BenchRun:
    began, settings = time.perf_counter(), cell.settings
    split = Split(base.split.dataset, cell.seed)
    known = built_in(split, base.task, settings.max_prompt_length)
    objectives = [known[name] for name in INSTANCES[cell.instance][1]]
    controls = {name: fit_baseline(name, split) for name in ("random", "popularity")}
    evaluator = Evaluator(
        World(split, base.task, objectives=objectives, recommenders=controls), executor, Run(), Progress()
    )
    trained_to, spent = None, 0
    if isinstance(cell.method, Method):
        problem = PromptProblem(evaluator, objectives)
        search = make_search(cell.method, settings, problem, cast, settings.budget // settings.shuffles)
        front = [search.archive[each] for each in await PROTOCOLS[cell.method.protocol].run(search)]
        contenders = [Contender("prompt", each.genome) for each in front]
        trained_to = hypervolume([each.mean("search") for each in front])
        spent = search.archive.spent * settings.shuffles
    else:
        contenders = [cell.method]
    table = await evaluator.table(contenders, test_users(split, settings), "test")
    prompts = [contender.text for contender in contenders if contender.kind == "prompt"]
    return BenchRun(
        instance=cell.instance,
        method=cell.label,
        seed=cell.seed,
        train_hypervolume=trained_to,
        validation_hypervolume=hypervolume(table.scaled(objectives).mean(axis=1)),
        seconds=time.perf_counter() - began,
        tokens=0,
        rankings=spent,
        variety=_variety(prompts),
        prompts=prompts,
    )


def _variety(prompts: list[str]) -> float | None:
    """The mean Jaccard distance between prompts' words: 0 for one wording, 1 for no word shared."""
    pairs = list(itertools.combinations([set(words(prompt)) for prompt in prompts], 2))
    return fmean(1 - jaccard(a, b) for a, b in pairs) if pairs else None
