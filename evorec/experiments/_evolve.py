"""The evolve command: train, search, and confirm the front on users whom the search never met."""

from dataclasses import replace
from statistics import fmean

import numpy as np
from numpy.typing import NDArray

from evorec._errors import InputError
from evorec.audit._settings import ProbeSettings
from evorec.evolution._archive import SEED
from evorec.evolution._prompt_rules import DEFAULT_PROMPT
from evorec.evolution._seams import Fitness
from evorec.evolution._search import Search
from evorec.experiments._agents import AgentSource
from evorec.experiments._audit import audit_calls, audit_prompts
from evorec.experiments._cast import is_embedded
from evorec.experiments._experiment import Experiment, Lab, candidate_count, task_of, test_users
from evorec.experiments._fidelity import quick_fidelity
from evorec.experiments._forecast import Calls, agent_calls
from evorec.experiments._pacing import Pacer
from evorec.experiments._plugins import Plugins
from evorec.experiments._recommending import Choice, Criteria
from evorec.experiments._revisions import default_objectives
from evorec.experiments._scoring import TrialCost, choose_objectives
from evorec.experiments._searching import PROTOCOLS, Method, check_budget, longest_prompt, make_search, operator_calls
from evorec.experiments._settings import EvolveSettings
from evorec.metrics._fronts import hypervolume
from evorec.metrics._intervals import Estimate
from evorec.metrics._verdict import judge, margin_of
from evorec.reports._decision import carry_over, summary
from evorec.reports._results import EvolveResult, FrontPrompt, Hypervolumes, ScoredPrompt
from evorec.runs._run import Run
from evorec.simulations._evaluation import Evaluator, PromptProblem, ScoreTable
from evorec.simulations._objectives import POSITION_BIAS, UNUSABLE_SHARE, built_in, needs_agents
from evorec.simulations._stage import Contender, World

DEFAULT_OBJECTIVES = ("engagement", "ild", "fairness")
_MOST_OBJECTIVES = 6  # hypervolume's cost grows exponentially with their number
_FEW_USERS = 30
# Those behind the audit's metrics; `audit --from-run` draws one prompt's curves.
_AUDIT_PROBES = ProbeSettings(probes=("position", "hallucination"), positions=2)


class Evolve(Experiment[EvolveSettings]):
    result_type = EvolveResult

    def __init__(self, settings: EvolveSettings, plugins: Plugins, revision: int) -> None:
        super().__init__(settings, plugins, revision)
        split, task = self.split, task_of(settings)
        self._start = settings.prompt or DEFAULT_PROMPT
        longest = longest_prompt(settings, self._start)
        default = default_objectives("evolve", revision) or DEFAULT_OBJECTIVES
        self._searched = choose_objectives(settings.objectives, default, split, task, longest, plugins)
        if len(self._searched) > _MOST_OBJECTIVES:
            raise InputError(f"A search takes at most {_MOST_OBJECTIVES} objectives. Name fewer.")
        bounded = ((POSITION_BIAS, settings.max_position_bias), (UNUSABLE_SHARE, settings.max_unusable))
        ceilings = {measure: limit for measure, limit in bounded if limit is not None}
        # Besides its objectives, a prompt can always lose on what users really did.
        reported = (
            ["accuracy", "diversity"] if not settings.objectives and split.dataset.has_categories else ["accuracy"]
        )
        known, named = built_in(split, task, longest), [objective.name for objective in self._searched]
        scored = [*self._searched, *(known[name] for name in reported if name not in named), *ceilings]
        self._criteria = Criteria(settings, scored, {measure.name: limit for measure, limit in ceilings.items()})
        self._world = World(split, task, objectives=scored)
        self._cost = TrialCost(scored, task, candidate_count(split, task), longest)
        self._trials = settings.budget // self._cost.rankings
        self._test_users = test_users(split, settings)
        self.check_recommenders(settings.baselines)
        self.warnings += check_budget(settings, settings.protocol, self._cost.rankings)
        if not len(split.search):
            raise InputError("Every user is a test user, which leaves none to search on. Give --data its own users.")
        if min(len(split.search), len(self._test_users)) < _FEW_USERS:
            self.warnings.append(
                f"With {len(split.search)} search users and {len(self._test_users)} test users, "
                "only large gains can be shown."
            )
        self._agents = AgentSource(settings, split) if needs_agents(scored) else None
        self.warnings += self._agents.warnings if self._agents else []
        self._fidelity_users = split.search[: 300 if is_embedded(settings, "agent") else 40].tolist()

    def calls(self) -> list[Calls]:
        settings, users = self.settings, len(self._test_users)
        calls = self._cost.calls(self._trials + (settings.population + 1) * users, len(settings.baselines) * users)
        calls.append(operator_calls(settings, settings.protocol, self._trials, self._cost.longest_prompt))
        if settings.audit:
            calls += audit_calls(self._world, settings.population + 1, users, self._cost.longest_prompt, _AUDIT_PROBES)
        if self._agents:
            calls += [*self._agents.calls(), agent_calls(len(self._fidelity_users), self._cost.candidates)]
        return calls

    async def run(self, lab: Lab) -> EvolveResult:
        settings = self.settings
        world = replace(self._world, recommenders=self.recommenders(settings.baselines, lab.progress))
        fidelity = None
        if self._agents:
            world = replace(world, snapshot=(await self._agents.snapshot(lab))[1])
            fidelity = await quick_fidelity(lab, world, self._fidelity_users, self.warnings)

        evaluator = Evaluator(world, lab.executor, lab.run, lab.progress)
        feedback = settings.protocol == "robust" if settings.feedback is None else settings.feedback
        method = Method(settings.algorithm, settings.protocol, settings.neighbours, feedback)
        problem = PromptProblem(evaluator, self._searched, self._criteria.watched)
        search = make_search(
            method, settings, problem, lab.cast, self._trials, self._start, self._criteria.search_floors
        )
        test_trials = (settings.population + 1 + len(settings.baselines)) * len(self._test_users)
        search.monitor = pacer = Pacer(lab, search, test_trials, self._cost.rankings)
        lab.begin("search", "Evolving prompts", self._trials)
        choice = self._criteria.choose(search.archive, await PROTOCOLS[settings.protocol].run(search))
        front = choice.front
        prompts = [self._start, *(search.archive[each].genome for each in front)]
        contenders = [Contender("prompt", text) for text in prompts]
        contenders += [Contender("recommender", name) for name in settings.baselines]
        users = self._test_users[: pacer.test_users(len(self._test_users), len(contenders))]
        lab.begin("test", "Scoring on test users", len(contenders) * len(users))
        table = await evaluator.table(contenders, users, "test")
        self._review(lab, search, front)
        audit = None
        if settings.audit and not pacer.cut_short:
            findings = await audit_prompts(lab, world, prompts, users, _AUDIT_PROBES)
            audit = {each: found.metrics for each, found in zip([0, *front], findings, strict=True)}
        return self._result(evaluator.run, search, choice, table).model_copy(
            update={
                "fidelity": fidelity,
                "audit": audit,
                "stopped": pacer.cut_short,
                "rankings": search.archive.spent * self._cost.rankings,
                "generations": pacer.generations,
                "rejected": dict(sorted(search.rejected.items())),
            }
        )

    def _review(self, lab: Lab, search: Search[str], front: dict[int, Fitness]) -> None:
        """Warns of whatever makes the front less than it seems."""
        written, rejected = len(search.archive.individuals) - 1, search.rejected
        if rejected.total() > written:
            reasons = ", ".join(f"{count} {reason}" for reason, count in rejected.most_common())
            self.warnings.append(f"Only {written} of the operator's prompts could be used ({reasons}).")
        if all(fitness.violation for fitness in front.values()):
            self.warnings.append("No prompt met the limits on the search users; these come closest.")
        tested = lab.run.fact("fronts_tested") or []
        if list(front) not in tested:
            tested.append(list(front))
            lab.run.note({"fronts_tested": tested})
        if len(tested) > 1:
            self.warnings.append(
                f"The test users have now judged {len(tested)} fronts of this run; the verdict corrects for one."
            )

    def _result(self, run: Run, search: Search[str], choice: Choice, table: ScoreTable) -> EvolveResult:
        """The table's rows are the seed, the front and the baselines."""
        settings, searched, measures, ids = self.settings, self._searched, table.objectives, list(choice.front)
        seed = ScoredPrompt(prompt=self._start, test=table.estimates(0))
        margins = {o.name: margin_of(settings.margin, o.bounds, seed.test[o.name].mean) for o in measures}
        spans = np.array([o.bounds[1] - o.bounds[0] for o in measures])
        values = table.scaled(measures)
        judgement = judge(
            values[1 : len(ids) + 1],
            values[0],
            len(searched),
            np.array(list(margins.values())) / spans,
            ids.index(choice.chosen) if choice.chosen else None,
        )

        def scored(place: int, each: int) -> FrontPrompt:
            text = search.archive[each].genome
            rows = [row for user in met(each) if (row := run.score("prompt", text, "search", self.split.user_id(user)))]
            prompt = FrontPrompt(
                id=each,
                prompt=text,
                test=table.estimates(place + 1),
                search={o.name: fmean(row.objectives[o.name] for row in rows) for o in measures},
                difference=table.differences(place + 1, 0),
                verdict=judgement.of(place),
                gains=named(judgement.gains[place]),
                price=named(judgement.risks[place]),
                losses=named(judgement.losses[place]),
            )
            # The seed is known to equal itself, however few users say so.
            same = {"difference": dict.fromkeys(margins, Estimate(mean=0, low=0, high=0)), "price": []}
            return prompt.model_copy(update=same) if each == SEED else prompt

        def met(each: int) -> list[int]:
            return [self.split.search[user] for group, user in search.archive[each].observations if group == "search"]

        def named(flags: NDArray[np.bool_]) -> list[str]:
            return [o.name for o, flag in zip(measures, flags, strict=True) if flag]

        front = [scored(place, each) for place, each in enumerate(ids)]
        recommended = self._criteria.confirm(choice.chosen, front, seed, margins)
        means = values[..., : len(searched)].mean(axis=1)
        return EvolveResult(
            verdict=judgement.of(ids.index(recommended.id)) if recommended.id else judgement.overall,
            summary=summary(front, recommended),
            recommended=recommended,
            choice=choice.chosen,
            front=front,
            seed=seed,
            baselines=[
                ScoredPrompt(prompt=name, test=table.estimates(row))
                for row, name in enumerate(settings.baselines, len(ids) + 1)
            ],
            objectives=[o.name for o in searched],
            minimised=[o.name for o in measures if not o.maximise],
            knee=choice.knee,
            hypervolume=Hypervolumes(
                search=hypervolume([search.archive[each].mean("search") for each in ids]),
                test=hypervolume(means[1 : len(ids) + 1]),
                seed=hypervolume(means[:1]),
            ),
            margin=settings.margin,
            margins=margins,
            detectable_gain=dict(zip(margins, (judgement.detectable * spans).tolist(), strict=True)),
            carry_over=carry_over(front, next((o.name for o in searched if needs_agents([o])), None)),
            test_users=values.shape[1],
        )
