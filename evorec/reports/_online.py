"""An online test's plan, and its result beside the run's forecast."""

from evorec.decisions import online_plan
from evorec.metrics import Estimate
from evorec.reports._document import Block, Command, Document, Section, Table, Tone, change, dollars
from evorec.results import EvolveResult, OnlinePlan, OnlineResult
from evorec.runs import Run

_TONES: dict[str, Tone] = {"better": "good", "worse": "bad", "undecided": "neutral", "invalid": "bad"}


def describe_online(result: OnlineResult) -> Document:
    finding = f"The online test is {result.decision}"
    if result.decision in ("better", "worse"):
        finding = f"Online, the new prompt is {result.decision} than the seed"
    details: list[Block] = [result.cause or ""]
    if result.more_users:
        size = f"a difference of {result.assumed:.3g}" if result.assumed else "the planned gain"
        details.append(f"About {result.more_users:,} more users would decide {size} four times in five.")
    if result.difference:
        rows = [("online", _row(result.seed, result.difference, relative=not result.interleaved))]
        if plan := result.plan:
            rows.append((f"forecast: {plan.measure} of prompt {plan.prompt_id}", _row(plan.seed, plan.forecast)))
        details += [Table(rows), "Online figures are for each user, and their 95% interval holds at every look."]
        if result.interleaved:
            details.append("Interleaving shows which prompt users prefer, and not how much shipping it would gain.")
    details.append(f"Users in each arm: seed {result.seed_users:,}, new {result.new_users:,}.")
    if (saved := round(result.variance_saved, 2)) or result.predictions_used:
        details.append(f"Predictions for {result.known_users:,} known users removed {saved:.0%} of the variance.")
    details += [*result.notes, *(f"Warning: {each}" for each in result.warnings)]
    if result.agents:
        details.append(Command("New agents have learned from the log. Search with", f"--agents {result.agents}"))
    return Document(f"{finding}, after {result.users:,} users", _TONES[result.decision], details)


def _row(seed: float | None, by: Estimate, *, relative: bool = True) -> dict[str, object]:
    share = f"{by.mean / abs(seed):+.1%}" if seed and relative else None
    return {"seed": f"{seed:.3g}", "change": change(by), "relative": share}


def plan_line(plan: OnlinePlan | None) -> str:
    if plan is None:
        return ""
    gain = "the expected gain" if plan.forecast.mean > 0 else "the smallest change that matters"
    cost = "Its rankings made no paid calls."
    if serving := plan.serving:
        cost = f"A thousand of its rankings take {serving.tokens:,.0f} tokens ({dollars(serving.cost)})."
        if serving.cost:
            cost += f" One for each user of its A/B arm comes to {dollars(serving.cost * plan.ab_users / 2000)}."
    ab, mixed = (round(users, 2 - len(str(users))) for users in (plan.ab_users, plan.interleaved_users))
    interleaving = f", or at most {mixed:,} with interleaving" * (mixed < ab)
    return (
        f"To decide {gain} in {plan.measure}, {plan.gain:.3g}, four times in five, an online test of prompt "
        f"{plan.prompt_id} needs about {ab:,} users as an A/B test{interleaving}. The forecast is for users who "
        f"return, as the test users did, so count only those. {cost}"
    )


def with_online_test(document: Document, run: Run, result: EvolveResult) -> Document:
    """A decided test outranks the search's verdict."""
    if not (stored := run.fact("online")):
        blocks: list[Block] = [plan_line(online_plan(run, result, result.recommended.id))]
    else:
        found = describe_online(tested := OnlineResult.model_validate(stored))
        blocks = [f"{found.headline}.", *found.details, plan_line(tested.plan)]
        if tested.decision in ("better", "worse"):
            earlier = [f"Before the test, the search gave this. {document.headline}.", *document.details]
            document = found._replace(details=earlier, sections=document.sections)
    return document._replace(
        sections=[Section("online", "The online test", blocks)] * any(blocks) + [*document.sections]
    )
