"""The audit command, and the audit of the prompts that evolve found."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean
from typing import Any, TypeVar

from evorec.audit import ABSENT, SIGNIFICANCE, Auditor, Comparison, Findings, Member, draw_sample, recall_pool
from evorec.errors import InputError
from evorec.keyed import keyed_rng
from evorec.metrics import chance_of_hit, mean_estimate
from evorec.prompts import DEFAULT_PROMPT, Prompt, parse_prompts
from evorec.recommenders import Display, Recommender, check_baseline
from evorec.results import AuditResult
from evorec.runs import read_run
from evorec.runtime import Calls, Experiment, Plugins, RunContext, rankings
from evorec.settings import (
    ENDPOINT_SETTINGS,
    AuditSettings,
    DataSettings,
    ModelSettings,
    ModelSpec,
    ProbeSettings,
    RankingSettings,
    parse,
)
from evorec.simulations import Contender, World

T = TypeVar("T")
R = TypeVar("R")

_ALL_PROBES = ProbeSettings()
_PROFILE_CHARACTERS = 600
_PROFILE_TOKENS = 90
_TOKENS_PER_TITLE = 15
# An audit has its own K and its own spending caps.
_INHERITED = {*DataSettings.model_fields, *ModelSettings.model_fields, *RankingSettings.model_fields} - {
    *("top_k", "max_cost", "max_tokens", "agent_model", "operator_model", "policy", "variation"),
    *ENDPOINT_SETTINGS,
}


class Audit(Experiment[AuditSettings]):
    result_type = AuditResult

    def __init__(self, settings: AuditSettings, plugins: Plugins) -> None:
        pipeline = settings.recommender if plugins.is_pipeline(settings.recommender or "") else None
        _check_choices(settings, pipeline)
        source = None if settings.from_run is None else _Source.read(Path(settings.from_run), settings.prompt_id)
        super().__init__(source.fill_in(settings) if source else settings, plugins)
        prompts = parse_prompts([self.settings.prompt] if self.settings.prompt else [], self.settings.template)
        self.take_requests(prompts, [pipeline] if pipeline else [])
        self.check_overrides(prompts)
        settings, split = self.settings, self.split
        baseline = None if pipeline else settings.recommender
        self._caveats = source.caveats(settings, self.fingerprint) if source else []
        self.warnings += self._caveats
        if source:
            self.notes.append(f"Auditing prompt {source.prompt_id} of {source.folder}.")

        prompt = next(iter(prompts), Prompt(DEFAULT_PROMPT))
        self._subject = Contender("recommender", baseline) if baseline else Contender("prompt", prompt)
        self._baselines = list(dict.fromkeys(settings.baselines))
        self._pool_from = list(dict.fromkeys(settings.pool_from))
        for name in self._pool_from:
            check_baseline(name)
        self._reranking = settings.setting == "reranking"
        named = [*filter(None, [baseline]), *self._baselines]
        self._fitted = list(dict.fromkeys([*named, *self._pool_from] if self._reranking else named))
        self.check_recommenders(self._fitted)

        task = settings.ranking
        self._world = World(split, task.changed(negatives="uniform") if self._reranking else task)
        self._candidates = self._world.candidate_count()

        size = len(self._world.test_users(settings.audience))
        everyone = keyed_rng(split.seed, "audit users").permutation(split.user_count)
        self._users, self._sample = draw_sample(split, split.test if settings.audience == "test" else everyone, size)
        if min(self._sample.p_values.values()) <= SIGNIFICANCE:
            self.warnings.append(f"No sample of {size} users was like the whole. Raise --test-users.")

    def calls(self) -> list[Calls]:
        if self._subject.kind == "recommender":
            return []
        return audit_calls(
            self._world, 1, len(self._users), len(self._subject.text), self.settings.probing, self._reranking
        )

    async def run(self, context: RunContext) -> AuditResult:
        # A resumed audit does not read its source again, and must still warn as it did.
        if (noted := context.run.fact("audit_caveats")) is None:
            context.run.note({"audit_caveats": self._caveats})
        else:
            self.warnings[:0] = noted
        world = replace(self._world.during("audit"), recommenders=self.recommenders(self._fitted, context.progress))
        members = [Member(user) for user in self._users]
        if self._reranking:
            units = [(user, self._pool_from) for user in self._users]
            members = list(map(Member, self._users, await _Runner(context, world)("Pooling", recall_pool, units)))

        auditor = _auditor(context, world, members, self.settings.probing)
        findings, lists = await auditor.audit(self._subject)
        comparisons = []
        for name in self._baselines:
            named = replace(auditor, run=_Runner(context, world, f"{name}: "))
            its_findings, its_lists = await named.audit(Contender("recommender", name))
            comparisons.append(Comparison(**dict(its_findings), difference=lists.lead_over(its_lists)))
        held = [case.target != ABSENT for case in auditor.cases]
        return AuditResult(
            **dict(findings),
            setting=self.settings.setting,
            top_k=world.task.top_k,
            candidates=self._candidates,
            chance=None
            if self._reranking
            else fmean(
                chance_of_hit(len(each.query.candidates), len(each.targets), world.task.top_k) for each in auditor.cases
            ),
            sample=self._sample,
            pool_recall=mean_estimate(held, (0, 1)) if self._reranking else None,
            baselines=comparisons,
        )


async def audit_prompts(
    context: RunContext,
    world: World,
    prompts: Sequence[Prompt],
    users: Sequence[int],
    probes: ProbeSettings = _ALL_PROBES,
) -> list[Findings]:
    """Each prompt's audit in the ranking setting, on the world's candidates and at its K."""
    world = world.during("audit")
    auditor = _auditor(context, world, [Member(user) for user in users], probes)
    findings = []
    for number, prompt in enumerate(prompts, 1):
        numbered = replace(auditor, run=_Runner(context, world, f"Audit {number} of {len(prompts)}: "))
        findings.append((await numbered.audit(Contender("prompt", prompt)))[0])
    return findings


def audit_calls(
    world: World,
    prompts: int,
    users: int,
    longest_prompt: int,
    probes: ProbeSettings = _ALL_PROBES,
    reranking: bool = False,
) -> list[Calls]:
    """The calls behind auditing so many prompts. Requests that turn out alike are paid for once."""
    task, given = world.task, world.negatives == "given"
    candidates = (
        max(len(each.items) for each in world.split.dataset.given_candidates.values()) if given else task.candidates
    )

    def ranked(times: int, history: int = task.history_length, text: int = 0) -> Calls:
        return rankings(prompts * users * times * task.shuffles, history + 1, candidates, longest_prompt + text)

    def written(items: int, tokens: int) -> Calls:
        items += task.history_length + 1
        return Calls("recommender", prompts * users, prompts * users, items, longest_prompt, tokens)

    calls = [ranked(1)]
    if probes.wants("history"):
        for length in sorted(set(probes.history_lengths)):
            calls.append(ranked(1, length)._replace(likely=0) if length == task.history_length else ranked(1, length))
    if probes.wants("position"):
        moves = ranked(min(probes.positions, candidates) + (given or reranking))
        # Shuffles start from the ids' order, so moving the target then changes no request.
        calls.append(moves._replace(likely=0) if task.shuffles > 1 else moves)
    if probes.wants("profile") and task.history_length:
        calls += [written(0, _PROFILE_TOKENS), ranked(1, 0, _PROFILE_CHARACTERS), ranked(1, text=_PROFILE_CHARACTERS)]
    if probes.wants("hallucination"):
        calls.append(written(candidates, _TOKENS_PER_TITLE * min(probes.titles or candidates, candidates)))
    return calls


@dataclass(frozen=True)
class _Runner:
    context: RunContext
    world: World
    label: str = ""

    async def __call__(self, task: str, job: Callable[..., Awaitable[R]], units: Sequence[tuple[int, T]]) -> list[R]:
        return await self.context.collect(self.label + task, self.world, job, units)


def _auditor(context: RunContext, world: World, members: Sequence[Member], probes: ProbeSettings) -> Auditor:
    models = context.factory.gateway.settings

    def prompted(prompt: Prompt) -> Recommender:
        return context.factory.recommender(prompt, Display(), world.tag)

    return Auditor(world, members, probes, _Runner(context, world), prompted, models.encoder)


def _check_choices(settings: AuditSettings, pipeline: str | None) -> None:
    if sum(map(bool, (settings.prompt, settings.template, settings.recommender != pipeline, settings.from_run))) > 1:
        raise InputError("An audit has one subject. Give one of --prompt, --template, --recommender and --from-run.")
    if settings.prompt_id is not None and settings.from_run is None:
        raise InputError("--prompt-id picks one of a run's prompts. Name the run with --from-run.")
    if "none" in settings.probing.probes and len(set(settings.probing.probes)) > 1:
        raise InputError("--probes none cannot stand beside a probe. Leave one or the other out.")
    if settings.setting == "reranking" and settings.ranking.negatives:
        raise InputError("In re-ranking, --pool-from decides the candidates. Leave --negatives out.")


@dataclass(frozen=True)
class _Source:
    """A prompt of a finished evolve run, and what it was evolved with."""

    folder: Path
    prompt_id: int
    prompt: str
    settings: dict[str, Any]
    models: ModelSettings
    fingerprint: str

    @classmethod
    def read(cls, folder: Path, prompt_id: int | None) -> "_Source":
        with read_run(folder) as run:
            if (command := run.fact("command")) != "evolve":
                raise InputError(f"{folder} holds a run of {command}. Give --from-run the folder of an evolve run.")
            if not (result := run.fact("result")):
                raise InputError(f"The run in {folder} is not finished. Run: evorec resume {folder}")
            prompts = {row.id: row.text for row in run.prompts()} | {0: result["seed"]["prompt"]}
            chosen = result["recommended"]["id"] if prompt_id is None else prompt_id
            if chosen not in prompts:
                front = ", ".join(str(each["id"]) for each in result["front"])
                raise InputError(f"{folder} has no prompt {chosen}. Its front is {front}, and 0 is the seed.")
            stored, fingerprint = run.fact("settings"), run.fact("data")["fingerprint"]
            prompt, models = Prompt.parse(prompts[chosen]), run.models()
        models = models.changed(recommender_model=prompt.model) if prompt.model else models
        return cls(folder, chosen, str(replace(prompt, model=None)), stored, models, fingerprint)

    def fill_in(self, settings: AuditSettings) -> AuditSettings:
        """Settings that stand on their own, so that the audit resumes and repeats without the run."""
        given = settings.flat(exclude_unset=True, exclude={"from_run", "prompt_id"})
        inherited = {name: value for name, value in self.settings.items() if name in _INHERITED}
        before = self.models.model_for("recommender")
        model = given.get("recommender_model") or given.get("model") or before
        inherited |= {"model": model, "recommender_model": None}
        if model == before:
            inherited["rank_by"] = self.models.rank_by
        # One provider's key must not travel to an address that was meant for another.
        if ModelSpec.parse(model).kind == ModelSpec.parse(before).kind:
            inherited |= self.models.alone("recommender")
            if given.keys() & {"base_url", "recommender_base_url"}:
                del inherited["key_variable"]
        if settings.setting == "reranking":
            del inherited["negatives"]
        subject = "template" if self.settings.get("template") else "prompt"
        return parse(AuditSettings, {**inherited, "audience": "test", **given, subject: self.prompt})

    def caveats(self, settings: AuditSettings, fingerprint: str) -> list[str]:
        if (fingerprint, settings.dataset.seed, settings.audience) == (self.fingerprint, self.settings["seed"], "test"):
            return []
        return [
            f"The data, seed or audience differs from that of {self.folder}, so the audit may include users "
            "whom the prompt was evolved on."
        ]
