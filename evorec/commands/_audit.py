"""The audit command."""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

from evorec.audit import SIGNIFICANCE, Comparison, PooledRetriever, draw_sample
from evorec.commands._probes import MEANS, Probing
from evorec.errors import InputError
from evorec.evaluation import MeasuredWorld
from evorec.keyed import keyed_rng
from evorec.metrics import chance_of_hit, mean_estimate
from evorec.prompts import Prompt, default_prompt, parse_prompts
from evorec.recommenders import Retriever
from evorec.results import AuditResult
from evorec.runs import read_run
from evorec.runtime import Experiment, Plugins, RunContext
from evorec.settings import (
    ENDPOINT_SETTINGS,
    AuditSettings,
    DataSettings,
    ModelSettings,
    ModelSpec,
    RankingSettings,
    parse,
)
from evorec.simulations import Contender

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

        prompt = next(iter(prompts), default_prompt(self.candidates.kind))
        subject = Contender("recommender", baseline) if baseline else Contender("prompt", prompt)
        names = dict.fromkeys([*settings.baselines, *(name for name in self.controls if name != baseline)])
        self.check_recommenders([*filter(None, [baseline]), *names, *settings.pool_from])
        world = MeasuredWorld(self.candidates, settings.ranking)
        size = len(world.test_users(settings.audience))
        everyone = keyed_rng(split.seed, "audit users").permutation(split.user_count)
        users, self._sample = draw_sample(split, split.test if settings.audience == "test" else everyone, size)
        if min(self._sample.p_values.values()) <= SIGNIFICANCE:
            self.warnings.append(f"No sample of {size} users was like the whole. Raise --test-users.")
        self._subject = self.planned(Probing(world, subject, users, settings.probing))
        self._baselines = [
            self.planned(Probing(world, Contender("recommender", name), users, settings.probing, f"{name}: "))
            for name in names
        ]

    def retriever(self) -> Retriever | None:
        if self.settings.setting == "ranking":
            return None
        return PooledRetriever(list(dict.fromkeys(self.settings.pool_from)), self.split)

    async def run(self, context: RunContext) -> AuditResult:
        # A resumed audit does not read its source again, and must still warn as it did.
        if (noted := context.run.fact("audit_caveats")) is None:
            context.run.note({"audit_caveats": self._caveats})
        else:
            self.warnings[:0] = noted
        findings, table = await self._subject.run(context)
        comparisons = []
        for step in self._baselines:
            its_findings, its_table = await step.run(context)
            lead = table.beside(its_table).differences(0, 1)
            comparisons.append(Comparison(**dict(its_findings), difference={name: lead[name] for name in MEANS}))
        source = self.candidates
        cases = source.cases(table.users)
        likes = np.count_nonzero(cases.gains, axis=1)
        return AuditResult(
            **dict(findings),
            setting=self.settings.setting,
            top_k=source.top,
            candidates=source.width,
            chance=fmean(map(partial(chance_of_hit, k=source.top), cases.queries.sizes.tolist(), likes.tolist())),
            sample=self._sample,
            pool_recall=mean_estimate(likes > 0, (0, 1)) if source.kind == "retrieved" else None,
            baselines=comparisons,
        )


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
            result = run.result("evolve")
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
