"""The evolve command: train, search, and confirm the front on users whom the search never met."""

from dataclasses import replace
from typing import get_args

from evorec.commands._budget import BudgetController
from evorec.commands._credit import SPARE_PLACES, credit
from evorec.commands._fidelity import quick_fidelity, quick_step
from evorec.commands._measures import MeasureCatalogue
from evorec.commands._probes import Probing
from evorec.commands._response_check import ResponseCheck, lost_to_controls
from evorec.commands._round_study import RoundStudy
from evorec.commands._scoring import Scoring, rankings_per_trial, trial_calls
from evorec.commands._search import PromptSearch, check_seed_templates, longest_prompt, method_of
from evorec.data import Show
from evorec.decisions import Criteria, ceilings, confirm, credit_line, groups_of, unscored
from evorec.errors import InputError
from evorec.evaluation import TRANSCRIBED_USERS, MeasuredWorld, PromptProblem, Trial
from evorec.evolution import PROTOCOLS, SEED, Fitness, Group, Search
from evorec.prompts import MOST_EXAMPLES, Prompt, default_prompt, parse_prompts
from evorec.recommenders import worked_examples
from evorec.results import EvolveResult, RealCheck
from evorec.runtime import ANY_MODEL, PREFIX, AgentSource, Experiment, Plugins, RunContext
from evorec.settings import EvolveSettings, ProbeSettings
from evorec.simulations import Contender

DEFAULT_OBJECTIVES = ("engagement", "ild", "fairness")
_MOST_OBJECTIVES = 6  # hypervolume's cost grows exponentially with their number
_FEW_USERS = 30
_FREE_FIDELITY_USERS = 300
_PAID_FIDELITY_USERS = 40
# Those behind the audit's metrics; `audit --from-run` draws one prompt's curves.
_AUDIT_PROBES = ProbeSettings(probes=("position", "hallucination"), positions=2)


class Evolve(Experiment[EvolveSettings]):
    """Its plan holds the longest possible prompt wherever the search is yet to write one."""

    result_type = EvolveResult
    needs_log = False

    def __init__(self, settings: EvolveSettings, plugins: Plugins) -> None:
        super().__init__(settings, plugins)
        longest = self._take_seeds()
        world = self._measured_world(longest)
        settings, split, search = self.settings, self.split, self.settings.search
        users = world.test_users()
        groups_of(split, users, settings.segment)  # to refuse an unknown column before anything is spent
        if split.dataset.is_rehearsal and (settings.audit or settings.responses):
            raise InputError("--audit and --responses need a log. Pass one with --data, or leave them out.")
        if not len(split.search):
            raise InputError("Every user is a test user, which leaves none to search on. Give --data its own users.")
        if min(len(split.search), len(users)) < _FEW_USERS:
            self.warnings.append(
                f"With {len(split.search)} search users and {len(users)} test users, only large gains can be shown."
            )

        is_simulated = any(each.is_simulated for each in world.measures)
        self._agents = self._fidelity = self._agents_check = self._real = None
        free = settings.models.is_free("agent")
        checked = split.search[: _FREE_FIDELITY_USERS if free else _PAID_FIDELITY_USERS]
        if is_simulated or settings.long_run.rounds:
            self._agents = self.planned(AgentSource(settings, settings.training, split))
            self.warnings += self._agents.warnings
            self._fidelity = None if split.dataset.is_rehearsal else self.planned(quick_step(world, checked))

        unwritten = Prompt("x" * longest, examples=MOST_EXAMPLES if "examples" in search.vary else None)
        anyone = Contender("prompt", unwritten, ANY_MODEL if settings.models.compared else "")
        self._search = self.planned(PromptSearch(world, search, method_of(settings, plugins), anyone))
        self.warnings += self._search.warnings()
        # A gain with the agents counts only if they can tell the seed from a shuffle.
        names = dict.fromkeys([*self.controls, *settings.baselines, *["random"] * is_simulated])
        self.check_recommenders(names)
        self._baselines = [Contender("recommender", name) for name in names]
        front = [anyone] * (search.population + 1)
        self._test = self.planned(Scoring("Scoring on test users", world.during("test"), self._trials(front), users))
        spare = self._trials([anyone] * SPARE_PLACES)[:SPARE_PLACES]
        self._credit = self.planned(replace(self._test, task="Scoring each change", trials=spare))
        for each in front if settings.audit else ():
            self.planned(Probing(world, each, users, _AUDIT_PROBES))
        self._study = RoundStudy.planned(self, world, self._agents, users, front[:2])

        if settings.responses is not None:
            held_out = self.read_held_out(settings.responses)
            check = ResponseCheck(world, held_out, users, free)
            self._real = self.planned(check.rankings(front[:2], "known responses", judged=False))
            if len(self._real.users) < 2:
                raise InputError(
                    f"Too few test users have four responses or more in {settings.responses}. Give a larger file."
                )
            self._agents_check = self._agents and self.planned(ResponseCheck(world, held_out, checked, free))

    def _take_seeds(self) -> int:
        """Returns the most characters that a prompt of this search can have."""
        settings, default = self.settings, default_prompt(self.candidates.kind)
        self._seeds = seeds = list(dict.fromkeys(parse_prompts(settings.prompt, settings.template))) or [default]
        self.take_requests(seeds, [settings.recommender] if settings.recommender else [])
        self.check_overrides(seeds, settings.search.vary)
        if settings.prompt and settings.template:
            raise InputError("A template's seed is the text of its <evolve> regions. Leave --prompt out.")
        if len(seeds) > settings.search.population:
            raise InputError(f"{len(seeds)} seed prompts do not fit in the first population. Raise --population.")
        longest = longest_prompt(settings.search, [each.text for each in seeds])
        if settings.template:
            check_seed_templates(seeds)
            return len(seeds[0].text) + longest * len(seeds[0].regions)
        return longest

    def _measured_world(self, longest: int) -> MeasuredWorld:
        settings, catalogue = self.settings, MeasureCatalogue(self, longest)
        self._searched = catalogue.chosen(DEFAULT_OBJECTIVES)
        if len(self._searched) > _MOST_OBJECTIVES:
            raise InputError(f"A search takes at most {_MOST_OBJECTIVES} objectives. Name fewer.")
        extra = ["diversity"] if not settings.objectives and self.split.dataset.has_categories else []
        scored = catalogue.besides(self._searched, [*extra, *ceilings(settings.choice)])
        scored = catalogue.besides(scored, unscored(settings.choice.require, [each.name for each in scored]))
        self.reads_attributes |= bool(settings.segment)
        self._criteria = Criteria(settings, scored, [each.name for each in self._searched])
        return MeasuredWorld(self.candidates, settings.ranking, settings.sessions, measures=scored)

    def _trials(self, prompts: list[Contender], transcribed: frozenset[int] = frozenset()) -> list[Trial]:
        return [Trial(each, "test", transcribed) for each in (*prompts, *self._baselines)]

    async def run(self, context: RunContext) -> EvolveResult:
        settings, world, users = self.settings, self._search.world, self._test.users
        if "examples" in settings.search.vary or any(seed.examples for seed in self._seeds):
            # So that an export needs no data.
            context.run.note({"examples": {show: worked_examples(self.split, show) for show in get_args(Show)}})
        fidelity = responses = None
        if self._agents:
            _, snapshot = await self._agents.snapshot(context.run, context.factory, context.progress)
            world = replace(world, snapshot=snapshot)
        if self._fidelity:
            fidelity = await quick_fidelity(self._fidelity, context, world.snapshot, self.warnings)
        if self._agents_check:
            responses = await self._agents_check.run(context, world.snapshot)
            self.warnings += lost_to_controls(responses)

        evaluators = {group: context.evaluator(world.during(group)) for group in get_args(Group)}
        problem = PromptProblem(evaluators, self._searched, self._criteria.watched, self._search.words(context.factory))
        search = self._search.made(problem, context.factory, self._seeds, self._criteria.search_floors)
        confirming = sum(len(step.trials) * len(step.users) for step in (self._test, self._real) if step)
        # A built-in baseline that no agent judges costs nothing, so the caps keep no room for it.
        free = sum(not (each.text.startswith(PREFIX) or trial_calls(world, each, 1)) for each in self._baselines)
        confirming -= free * len(users)
        rankings = rankings_per_trial(world)
        search.monitor = controller = BudgetController(context, search, confirming, rankings, self._searched)
        context.progress.start("Evolving prompts", search.budget)
        shortlist = self._criteria.choose(search.archive, await PROTOCOLS[settings.protocol].run(search))
        controller.record_prompts()

        prompts = {each: Contender("prompt", search.archive[each].genome) for each in (SEED, *shortlist.front)}
        trials = self._trials(
            [prompts[each] for each in (SEED, *shortlist.front)], frozenset(users[:TRANSCRIBED_USERS].tolist())
        )
        users = users[: controller.test_users(len(users), len(trials) - free)]
        table = await replace(self._test, trials=trials, users=users).run(context, world.snapshot)
        self._review(context, search, shortlist.front)
        real = await self._real_engagement(context, prompts, shortlist.chosen)
        searched = {each: problem.means(search.archive[each].genome) for each in shortlist.front}
        groups, names = groups_of(self.split, table.users, settings.segment), [each.text for each in self._baselines]
        result = confirm(self._criteria, search.archive, shortlist, table, searched, names, real, groups)
        places = len(self._test.trials) + SPARE_PLACES - len(trials)
        paid_for = 0 if result.recommended.id == SEED else controller.credit_places(places, len(users))
        step = replace(self._credit, world=world.during("test"), users=table.users)
        result.credit = await credit(step, context, search.archive, result, paid_for)
        controller.record_prompts(is_last=True)
        result.summary += credit_line(result.credit)
        context.run.note({"user_columns": self.split.dataset.user_attributes.names if settings.template else []})
        result.responses, result.notes = responses, self._agents.notes if self._agents else []
        result.verdict = "rehearsal" if self.split.dataset.is_rehearsal else result.verdict
        result.retrieval = self.retrieval(table.users)
        if settings.audit and not controller.cut_short:
            result.audit = {
                number: (await Probing(world, each, users, _AUDIT_PROBES, f"Prompt {number}: ").run(context))[0].metrics
                for number, each in prompts.items()
            }
        if self._study and not controller.cut_short:
            await self._check_over_rounds(self._study, context, world, prompts, result)
        result.fidelity, result.stopped, result.generations = fidelity, controller.cut_short, controller.generations
        result.rankings, result.rejected = search.archive.spent * rankings, dict(sorted(search.rejected.items()))
        return result

    async def _check_over_rounds(
        self,
        study: RoundStudy,
        context: RunContext,
        world: MeasuredWorld,
        prompts: dict[int, Contender],
        result: EvolveResult,
    ) -> None:
        """The seed beside the recommendation or, if the seed is kept, the search's choice. It changes no verdict."""
        checked = result.recommended.id or result.choice
        chosen = [each for each in result.front if each.id and each.id == checked]
        entries = [(SEED, result.seed), *((each.id, each) for each in chosen)]
        await study.follow(context, world, [(prompts[at], each) for at, each in entries])
        for each in chosen:
            if each.long_run and (losses := each.long_run.losses):
                self.warnings.append(
                    f"Over many rounds, prompt {each.id} is significantly worse in {', '.join(losses)}."
                )

    async def _real_engagement(
        self, context: RunContext, prompts: dict[int, Contender], chosen: int
    ) -> RealCheck | None:
        if self._real is None:
            return None
        trials = [self._real.trials[0]._replace(contender=prompts[each]) for each in (SEED, chosen)]
        table = await replace(self._real, trials=trials).run(context)
        seed, choice, difference = (each["real"] for each in (*map(table.estimates, (0, 1)), table.differences(1, 0)))
        return RealCheck(id=chosen, users=len(table.users), seed=seed, choice=choice, difference=difference)

    def _review(self, context: RunContext, search: Search[Prompt], front: dict[int, Fitness]) -> None:
        """Warns of whatever makes the front less than it seems."""
        written, rejected = search.written, search.rejected
        if rejected.total() > written:
            reasons = ", ".join(f"{count} {reason}" for reason, count in rejected.most_common())
            self.warnings.append(f"Only {written} of the operator's prompts could be used ({reasons}).")
        if all(fitness.violation for fitness in front.values()):
            self.warnings.append("No prompt met the limits on the search users; these come closest.")
        tested = context.run.fact("fronts_tested") or []
        if (prompts := [search.archive[each].genome.id for each in front]) not in tested:
            tested.append(prompts)
            context.run.note({"fronts_tested": tested})
        if len(tested) > 1:
            self.warnings.append(
                f"The test users have now judged {len(tested)} fronts of this run; the verdict corrects for one."
            )
