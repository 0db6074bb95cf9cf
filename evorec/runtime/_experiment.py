"""What every command that makes a run consists of, and what it works with."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import ClassVar, Generic, Protocol, TypeVar, cast

from evorec.arrays import Numbers
from evorec.data import Responses, Split, audience_digests, load_dataset, read_responses
from evorec.errors import InputError
from evorec.evaluation import Evaluator, MeasuredWorld, Reversed
from evorec.memory import Snapshot
from evorec.metrics import mean_estimate
from evorec.models import encoder_name
from evorec.progress import Progress
from evorec.prompts import Prompt
from evorec.recommenders import (
    AnyRecommender,
    CandidateSource,
    Retriever,
    accepts,
    candidate_source,
    check_baseline,
    fit_baseline,
)
from evorec.results import Result, Retrieval
from evorec.runs import Run, code_digests
from evorec.runtime._forecast import Calls, OwnRequest
from evorec.runtime._model_factory import ModelFactory, answering
from evorec.runtime._own_request import measure, reads_attributes, refuse_placeholders, settled, template_warnings
from evorec.runtime._plugins import PREFIX, TABLES, Plugins, plugged
from evorec.settings import DataSettings, ModelSettings, ModelSpec, RankingSettings, RunSettings
from evorec.simulations import Executor, Job, World

S = TypeVar("S", bound=RunSettings)
T = TypeVar("T")
R = TypeVar("R")
P = TypeVar("P", bound="Step")
W = TypeVar("W", bound=World)

REVERSED = ", reversed"  # after a baseline's name
_CHECKED_LISTS = 2000
_PARTS = {"history_length": "history", "show": "cards", "explain": "explanation", "examples": "examples"}


@dataclass(frozen=True)
class RunContext:
    folder: Path
    run: Run
    factory: ModelFactory
    executor: Executor
    progress: Progress
    left_out: set[int] = field(default_factory=set)
    _fitted: dict[tuple[str, Split], AnyRecommender] = field(default_factory=dict)

    def evaluator(self, world: MeasuredWorld) -> Evaluator:
        return Evaluator(world, self.executor, self.run, self.progress, left_out=self.left_out)

    def ready(self, world: W, names: Iterable[str], snapshot: Snapshot | None = None) -> W:
        """With these agents, and these recommenders: the user's own, or baselines fitted on the training data."""
        fitted = {name: self._recommender(name, world.split) for name in names if name not in world.recommenders}
        return replace(world, recommenders={**world.recommenders, **fitted}, snapshot=snapshot or world.snapshot)

    async def collect(
        self, task: str, world: World, job: Job[T, R], users: Numbers, argument: T
    ) -> list[tuple[Numbers, R]]:
        """The job's result for each batch of the users, under a progress bar."""
        results: list[tuple[Numbers, R]] = []

        def done(_: int, batch: Numbers, result: R) -> None:
            results.append((batch, result))
            self.progress.advance(len(batch))

        self.progress.start(task, len(users))
        await self.executor.run(world, job, [(users, argument)], done)
        return results

    def _recommender(self, name: str, split: Split) -> AnyRecommender:
        if name.startswith(PREFIX):
            return self.factory.plugins.recommenders[name]
        if name.endswith(REVERSED):
            return Reversed(self._recommender(name.removesuffix(REVERSED), split))
        if (name, split) not in self._fitted:
            self._fitted[name, split] = fit_baseline(name, split)
        return self._fitted[name, split]


class Step(Protocol):
    """A part of a command's work. The object that does it also says which model calls it takes."""

    def calls(self) -> list[Calls]: ...


class Experiment(ABC, Generic[S]):
    """Constructing one reads the data and refuses whatever cannot work, before anything is written or spent."""

    result_type: ClassVar[type[Result]]
    needs_log: ClassVar[bool] = True

    def __init__(self, settings: S, plugins: Plugins) -> None:
        self.settings = settings
        self.plugins = plugins
        self.split = self.load()
        self.held_out: Responses | None = None
        self.own_request: OwnRequest | None = None
        self.reads_attributes = self.shows_attributes = False
        self.notes = list(self.split.dataset.notes)
        self.assumptions: list[str] = []  # notes that the result carries
        self.warnings = list(self.split.dataset.warnings)
        self.further_digests = audience_digests(self.split.dataset)  # of inputs that only some runs read
        if self.needs_log and self.split.dataset.is_rehearsal:
            raise InputError("This command measures against what users really did. Pass a log with --data.")
        self._plan: list[Step] = []

    def planned(self, step: P) -> P:
        """Adds a step to the plan, from which both the dry run and the run follow."""
        self._plan.append(step)
        return step

    def calls(self) -> list[Calls]:
        """The model calls that the run will make. They also say which roles it needs."""
        return [each for step in self._plan for each in step.calls()]

    @cached_property
    def candidates(self) -> CandidateSource:
        source = candidate_source(self.split, self._ranking, self.retriever())
        self.further_digests["candidates"] = source.fingerprint
        self.notes += source.notes
        self.warnings += source.warnings
        return source

    def retriever(self) -> Retriever | None:
        """One that replaces the data's own."""
        return None

    @property
    def controls(self) -> list[str]:
        """The baselines of every run. In a sampled test that was asked for, the order given is only a shuffle."""
        is_sampled = self.candidates.kind == "uniform" or self._ranking.negatives == "matched"
        return [] if is_sampled or self.split.dataset.is_rehearsal else ["retriever"]

    def retrieval(self, users: Numbers) -> Retrieval | None:
        if (source := self.candidates).split.dataset.is_rehearsal:
            return None
        found = mean_estimate(source.cases(users[:_CHECKED_LISTS]).has_like, (0, 1))
        built_in = source.kind == "retrieved" and source.retriever is None and self.split.dataset.retrieved is None
        return Retrieval(negatives=source.kind, candidates=source.width, with_like=found, built_in=built_in)

    @property
    def _ranking(self) -> RankingSettings:
        return cast(RankingSettings, getattr(self.settings, "ranking"))  # noqa: B009

    def take_requests(self, prompts: Sequence[Prompt], pipelines: Sequence[str]) -> None:
        """Checks the user's own request or pipeline against the data, and may change the settings to suit."""
        settings, ranking = self.settings, self._ranking
        _refuse_shared_address(settings.models)
        templates = tuple(each.text for each in prompts if each.is_template)
        if pipelines:
            self._take_pipelines(pipelines, templates)
        else:
            refuse_placeholders(tuple(each.text for each in prompts if not each.is_template))
        if changes := settled(templates, ranking, self.split):
            self.settings, ranking = self.settings.changed(**changes), ranking.changed(**changes)
        self.warnings += dict.fromkeys(template_warnings(templates, ranking, self.split))
        self.shows_attributes = reads_attributes(templates, ranking)
        self.reads_attributes |= self.shows_attributes
        self.own_request = measure(templates, ranking, self.split)
        if templates and settings.models.is_free("recommender"):
            self.notes.append(
                "Of a template, the embedded model reads only the <evolve> regions, or the fixed words if there are "
                "none. It sees items' titles, categories and popularity, whatever --item-format shows."
            )

    def _take_pipelines(self, names: Sequence[str], templates: tuple[str, ...]) -> None:
        if templates:
            raise InputError("A pipeline writes its own request. Give it the text to start from as prompt=.")
        for name in names:
            if not name.startswith(PREFIX) or not accepts(plugged(self.plugins.recommenders, name), 2):
                raise InputError(f"{name} takes no prompt. Give an object with a method rank(query, prompt).")
        further = [name for name in names[1:] if name not in self.settings.models.compared]
        compared = {"compare_model": (*self.settings.models.compared, *further)} if further else {}
        self.settings = self.settings.changed(recommender_model=names[0], **compared)
        self.warnings.append(
            "The caps and the estimate cannot see a pipeline's own calls, unless it returns evorec.Ranked with their "
            f"usage. For --max-cost it also needs --price {names[0]}=INPUT/OUTPUT."
        )

    def check_overrides(self, prompts: Sequence[Prompt], varied: Sequence[str] = ()) -> None:
        """Refuses a part of a request, fixed by a prompt or to be varied, that this run cannot honour."""
        models = self.settings.models
        for name in {each.model for each in prompts} - {None, models.model_for("recommender"), *models.compared}:
            raise InputError(f"A prompt asks to be ranked by {name}. Name it with a further --model.")
        fixed = (field for each in prompts for field in each.overrides)
        wanted = {*varied, *(_PARTS[field] for field in fixed if field in _PARTS)}
        if models.model_for("recommender") in self.plugins.recommenders:
            able, cause = set(), "A pipeline writes its own request"
        elif self.own_request:
            able, cause = {"history"}, "A template fixes what is shown and asked"
        elif wanted and answering(models, "recommender") != "list":
            able, cause = {"history", "cards", "examples"}, "A model that scores candidates writes no explanation"
        else:
            return
        if unable := sorted(wanted - able):
            raise InputError(f"{cause}, so {unable[0]} cannot vary. Leave it out of --vary, or the prompt's last line.")

    def load(self) -> Split:
        return load_split(self.settings.dataset, self.plugins)

    @property
    def fingerprint(self) -> str:
        return self.split.dataset.fingerprint

    def digests(self) -> dict[str, str]:
        """Of each input that can decide a score, by name."""
        dataset, plugins = self.split.dataset, self.plugins
        logs = {"ratings and clicks": dataset.responses, "held-out responses": self.held_out}
        parts = {"data": self.fingerprint} | {name: each.fingerprint if each else "" for name, each in logs.items()}
        parts |= self.further_digests
        if "embedded" in (self.settings.models.model_for("recommender"), self.settings.models.model_for("agent")):
            parts["encoder"] = encoder_name(self.settings.models.encoder)
        if self.reads_attributes or plugins.recommenders or plugins.objectives or plugins.policies:
            parts["attributes"] = dataset.item_attributes.fingerprint + dataset.user_attributes.fingerprint
        for own in (plugins.recommenders, plugins.objectives, plugins.policies, plugins.variations, plugins.algorithms):
            for name, plugin in own.items():
                parts |= code_digests(name.removeprefix(PREFIX), plugin)
        return parts

    def measuring_parts(self) -> list[str]:
        """The digests that decide no request: with others, the journal's answers can be scored again for free."""
        if hasattr(self.settings, "search"):  # whose scores decide what it asks next
            return []
        own = self.plugins.objectives.items()
        parts = [part for name, each in own for part in code_digests(name.removeprefix(PREFIX), each)]
        is_shown = self.shows_attributes or self.plugins.recommenders or self.plugins.policies
        return parts if is_shown else [*parts, "attributes"]

    def read_held_out(self, path: str) -> Responses:
        self.held_out, warnings = read_responses(path, self.settings.dataset, self.split)
        self.warnings += warnings
        return self.held_out

    @abstractmethod
    async def run(self, context: RunContext) -> Result:
        """Does the work. Run again on the same record, it repeats itself without paying again."""

    def check_recommenders(self, names: Iterable[str]) -> None:
        for name in names:
            if name.startswith(PREFIX):
                plugged(self.plugins.recommenders, name)
            else:
                check_baseline(name)


def load_split(settings: DataSettings, plugins: Plugins) -> Split:
    for name in (*TABLES, "retriever"):
        plugins.table(name, getattr(settings, name, ""))
    return Split(load_dataset(settings, plugins.frames), settings.seed)


def _refuse_shared_address(models: ModelSettings) -> None:
    """One provider's key must not travel to another's address."""
    kinds = {ModelSpec.parse(name).kind for name in (models.model_for("recommender"), *models.compared)}
    is_set = any(getattr(models, role + name) for role in ("", "recommender_") for name in ("base_url", "key_variable"))
    if is_set and kinds >= {"openai", "anthropic"}:
        raise InputError(
            "The compared models would share one --base-url and --key-variable, but not one protocol. Name only "
            "openai: or only anthropic: models, or leave those settings out."
        )
