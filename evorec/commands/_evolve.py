"""The evolve command: train, search, and confirm the front on users whom the search never met."""

from dataclasses import replace
from functools import partial
from typing import cast, get_args

from evorec.commands._audit import audit_calls, audit_prompts
from evorec.commands._fidelity import quick_fidelity
from evorec.commands._round_study import RoundStudy
from evorec.data import Show
from evorec.decisions import Criteria, ceilings, confirm, groups_of, unscored
from evorec.errors import InputError
from evorec.evolution import PROTOCOLS, SEED, Archive, Fitness, Group, Method, Search
from evorec.metrics import mean_estimate, paired_estimate
from evorec.prompts import DEFAULT_PROMPT, Prompt, parse_prompts
from evorec.recommenders import worked_examples
from evorec.results import EvolveResult, RealCheck
from evorec.runtime import (
    ANY_MODEL,
    PREFIX,
    SERVING_OBJECTIVES,
    AgentSource,
    BudgetController,
    Calls,
    Experiment,
    Plugins,
    RequestLimits,
    ResponseCheck,
    RunContext,
    TrialCost,
    agent_calls,
    check_budget,
    check_seed_templates,
    choose_objectives,
    longest_prompt,
    lost_to_controls,
    make_search,
    operator_calls,
    plugged,
)
from evorec.settings import AlgorithmName, EvolveSettings, ProbeSettings
from evorec.simulations import Contender, Objective, PromptProblem, World, built_in, is_goal, needs_agents

DEFAULT_OBJECTIVES = ("engagement", "ild", "fairness")
_MOST_OBJECTIVES = 6  # hypervolume's cost grows exponentially with their number
_ON_DEMAND = (*SERVING_OBJECTIVES, "retention", "genre_entropy")
_FEW_USERS = 30
_FREE_FIDELITY_USERS = 300
_PAID_FIDELITY_USERS = 40
# Those behind the audit's metrics; `audit --from-run` draws one prompt's curves.
_AUDIT_PROBES = ProbeSettings(probes=("position", "hallucination"), positions=2)


class Evolve(Experiment[EvolveSettings]):
    result_type = EvolveResult

    def __init__(self, settings: EvolveSettings, plugins: Plugins) -> None:
        super().__init__(settings, plugins)
        self._seeds = list(dict.fromkeys(parse_prompts(settings.prompt, settings.template))) or [Prompt(DEFAULT_PROMPT)]
        self.take_requests(self._seeds, [settings.recommender] if settings.recommender else [])
        settings, split, search = self.settings, self.split, settings.search
        if settings.prompt and settings.template:
            raise InputError("A template's seed is the text of its <evolve> regions. Leave --prompt out.")
        if settings.template:
            check_seed_templates(self._seeds)
        if len(self._seeds) > search.population:
            raise InputError(f"{len(self._seeds)} seed prompts do not fit in the first population. Raise --population.")
        longest = longest_prompt(search, [each.text for each in self._seeds])
        if settings.template:
            longest = len(self._seeds[0].text) + longest * len(self._seeds[0].regions)
        default = settings.default_objectives or DEFAULT_OBJECTIVES
        self.check_overrides(self._seeds, search.vary)
        serving = RequestLimits(settings.models, settings.ranking, self.own_request)
        choose = partial(
            choose_objectives,
            split=split,
            sessions=settings.sessions,
            longest_prompt=longest,
            plugins=plugins,
            serving=serving,
            long_run=settings.long_run,
        )
        self._searched = choose(settings.objectives, default)
        if not settings.objectives:
            self.settings = self.settings.changed(default_objectives=[each.name for each in self._searched])
        if len(self._searched) > _MOST_OBJECTIVES:
            raise InputError(f"A search takes at most {_MOST_OBJECTIVES} objectives. Name fewer.")
        scored = [*self._searched, *self._reported(longest), *(fault for fault, _ in ceilings(settings.choice))]
        limited = unscored(settings.choice.require, [each.name for each in scored])
        scored += choose([name for name in limited if is_goal(name) or name in _ON_DEMAND], ())
        self.reads_attributes |= bool(settings.segment) or any(is_goal(each.name) for each in scored)
        self._criteria = Criteria(settings, scored, [each.name for each in self._searched])
        self._method = self._search_method()

        self._world = World(split, settings.ranking, settings.sessions, objectives=scored)
        self._cost = TrialCost(self._world, self._world.candidate_count(), longest, "examples" in search.vary)
        self._trials = search.budget // self._cost.rankings
        self._test_users = self._world.test_users()
        groups_of(split, self._test_users, settings.segment)  # to refuse an unknown column before anything is spent
        self.check_recommenders(settings.baselines)
        self.warnings += check_budget(search, settings.protocol, self._cost.rankings)
        if not len(split.search):
            raise InputError("Every user is a test user, which leaves none to search on. Give --data its own users.")
        if min(len(split.search), len(self._test_users)) < _FEW_USERS:
            self.warnings.append(
                f"With {len(split.search)} search users and {len(self._test_users)} test users, "
                "only large gains can be shown."
            )
        with_agents = settings.long_run.rounds or needs_agents(scored)
        self._agents = AgentSource(settings, settings.training, split) if with_agents else None
        self._study = RoundStudy.planned(self, settings.long_run, self._agents, self._test_users, scored)
        self.warnings += self._agents.warnings if self._agents else []
        checked = _FREE_FIDELITY_USERS if settings.models.is_free("agent") else _PAID_FIDELITY_USERS
        self._fidelity_users = split.search[:checked].tolist()
        self._agents_check = self._real_check = None
        if settings.responses is not None:
            held_out, free = self.read_held_out(settings.responses), settings.models.is_free("agent")
            self._real_check = ResponseCheck(self._world, held_out, self._test_users, free=free)
            if len(self._real_check.lists) < 2:
                raise InputError(
                    f"Too few test users have four responses or more in {settings.responses}. Give a larger file."
                )
            if self._agents:
                self._agents_check = ResponseCheck(self._world, held_out, self._fidelity_users, free=free)

    def calls(self) -> list[Calls]:
        settings, users, longest = self.settings, len(self._test_users), self._cost.longest_prompt
        prompts = settings.search.population + 1
        calls = self._cost.calls(self._trials + prompts * users + self._real_trials, len(settings.baselines) * users)
        calls.append(operator_calls(settings.search, settings.protocol, self._trials, longest))
        if settings.audit:
            calls += audit_calls(self._world, prompts, users, longest, _AUDIT_PROBES)
        if self._study:
            calls += self._study.calls(self._cost, 2)
        if settings.models.compared:
            calls = [each._replace(model=ANY_MODEL) if each.role == "recommender" else each for each in calls]
        if self._agents:
            calls += [*self._agents.calls(), agent_calls(len(self._fidelity_users), self._cost.candidates)]
        return [*calls, self._agents_check.calls()] if self._agents_check else calls

    @property
    def _real_trials(self) -> int:
        return 2 * len(self._real_check.lists) if self._real_check else 0

    async def run(self, context: RunContext) -> EvolveResult:
        settings, progress, rankings = self.settings, context.progress, self._cost.rankings
        world = replace(self._world, recommenders=self.recommenders(settings.baselines, progress))
        if "examples" in settings.search.vary or any(seed.examples for seed in self._seeds):
            # So that an export needs no data.
            context.run.note({"examples": {show: worked_examples(self.split, show) for show in get_args(Show)}})
        fidelity = responses = None
        if self._agents:
            world = replace(world, snapshot=(await self._agents.snapshot(context.run, context.factory, progress))[1])
            fidelity = await quick_fidelity(context, world, self._fidelity_users, self.warnings)
        if self._agents_check:
            responses = await self._agents_check.scores(context, world.snapshot)
            self.warnings += lost_to_controls(responses)

        evaluators = {group: context.evaluator(world.during(group)) for group in get_args(Group)}
        problem = PromptProblem(evaluators, self._searched, self._criteria.watched)
        floors = self._criteria.search_floors
        search = make_search(self._method, settings.search, problem, context.factory, self._trials, self._seeds, floors)
        test_trials = (settings.search.population + 1 + len(settings.baselines)) * len(self._test_users)
        test_trials += self._real_trials
        search.monitor = controller = BudgetController(context, search, test_trials, rankings, self._searched)
        progress.start("Evolving prompts", self._trials)
        shortlist = self._criteria.choose(search.archive, await PROTOCOLS[settings.protocol].run(search))

        prompts = [search.archive[each].genome for each in (SEED, *shortlist.front)]
        contenders = [Contender("prompt", each) for each in prompts]
        contenders += [Contender("recommender", name) for name in settings.baselines]
        users = self._test_users[: controller.test_users(len(self._test_users), len(contenders))]
        progress.start("Scoring on test users", len(contenders) * len(users))
        tester = context.evaluator(world.during("test"))
        table = await tester.table(contenders, users, "test")

        self._review(context, search, shortlist.front)
        real = await self._real_engagement(context, search.archive, shortlist.chosen)
        groups = groups_of(self.split, users, settings.segment)
        result = confirm(self._criteria, search.archive, shortlist, table, tester, settings, real, groups)
        context.run.note({"user_columns": self.split.dataset.user_attributes.names if settings.template else []})
        result.responses, result.notes = responses, self._agents.notes if self._agents else []
        if settings.audit and not controller.cut_short:
            findings = await audit_prompts(context, world, prompts, users, _AUDIT_PROBES)
            result.audit = {each: found.metrics for each, found in zip([SEED, *shortlist.front], findings, strict=True)}
        if self._study and not controller.cut_short:
            await self._check_over_rounds(self._study, context, world, search.archive, result)
        result.fidelity, result.stopped, result.generations = fidelity, controller.cut_short, controller.generations
        result.rankings, result.rejected = search.archive.spent * rankings, dict(sorted(search.rejected.items()))
        return result

    async def _check_over_rounds(
        self, study: RoundStudy, context: RunContext, world: World, archive: Archive[Prompt], result: EvolveResult
    ) -> None:
        """The seed beside the recommendation or, if the seed is kept, the search's choice. It changes no verdict."""
        checked = result.recommended.id or result.choice
        chosen = [each for each in result.front if each.id and each.id == checked]
        entries = [(SEED, result.seed), *((each.id, each) for each in chosen)]
        await study.follow(context, world, [(Contender("prompt", archive[at].genome), each) for at, each in entries])
        for each in chosen:
            if each.long_run and (losses := each.long_run.losses):
                self.warnings.append(f"Over many rounds, prompt {each.id} is surely worse in {', '.join(losses)}.")

    async def _real_engagement(self, context: RunContext, archive: Archive[Prompt], chosen: int) -> RealCheck | None:
        if self._real_check is None:
            return None
        seed, choice = await self._real_check.real(context, [archive[SEED].genome, archive[chosen].genome])
        return RealCheck(
            id=chosen,
            users=len(seed),
            seed=mean_estimate(seed, (0, 1)),
            choice=mean_estimate(choice, (0, 1)),
            difference=paired_estimate(choice, seed, (0, 1)),
        )

    def _reported(self, longest: int) -> list[Objective]:
        """Besides its objectives, a prompt can always lose on what users really did."""
        is_default = not self.settings.objectives and self.split.dataset.has_categories
        known, searched = built_in(self.split, self.settings.sessions, longest), [each.name for each in self._searched]
        return [
            known[name] for name in (("accuracy", "diversity") if is_default else ("accuracy",)) if name not in searched
        ]

    def _search_method(self) -> Method:
        settings, name = self.settings, self.settings.algorithm
        algorithm = plugged(self.plugins.algorithms, name) if name.startswith(PREFIX) else cast(AlgorithmName, name)
        feedback = settings.protocol == "robust" if settings.feedback is None else settings.feedback
        return Method(algorithm, settings.protocol, settings.search.neighbours, feedback)

    def _review(self, context: RunContext, search: Search[Prompt], front: dict[int, Fitness]) -> None:
        """Warns of whatever makes the front less than it seems."""
        written, rejected = len(search.archive.individuals) - 1, search.rejected
        if rejected.total() > written:
            reasons = ", ".join(f"{count} {reason}" for reason, count in rejected.most_common())
            self.warnings.append(f"Only {written} of the operator's prompts could be used ({reasons}).")
        if all(fitness.violation for fitness in front.values()):
            self.warnings.append("No prompt met the limits on the search users; these come closest.")
        tested = context.run.fact("fronts_tested") or []
        if list(front) not in tested:
            tested.append(list(front))
            context.run.note({"fronts_tested": tested})
        if len(tested) > 1:
            self.warnings.append(
                f"The test users have now judged {len(tested)} fronts of this run; the verdict corrects for one."
            )
