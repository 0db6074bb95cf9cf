"""From a front's test scores to one prompt, and to a verdict in words."""

from collections.abc import Collection, Mapping, Sequence
from typing import get_args

from evorec.decisions._limits import Limit
from evorec.metrics import Estimate, signed
from evorec.results import (
    CarryOver,
    Credit,
    FrontPrompt,
    NoReranking,
    RealCheck,
    Recommendation,
    ScoredPrompt,
    Scores,
    Segment,
    Standing,
)
from evorec.text import listed, one_line


def missed_by(prompt: ScoredPrompt, seed: ScoredPrompt, limits: Sequence[Limit]) -> str:
    """The limits that its test means miss, each with its figure."""
    missed = (limit for limit in limits if not limit.holds(prompt, seed))
    return listed(f"{limit.text} (at {prompt.test[limit.measure].mean:.3f})" for limit in missed)


def veto(
    prompt: FrontPrompt,
    objectives: Collection[str],
    guards: Mapping[str, float],
    blind: Collection[str],
    minimised: Collection[str],
) -> str | None:
    """What the test users hold against a prompt, if anything. `guards` are the measures to keep, with their margins."""
    drops = {name: by.mean if name in minimised else -by.mean for name, by in prompt.difference.items()}
    if lost := [name for name, margin in guards.items() if name in prompt.losses or drops[name] > margin]:
        return f"gave up {changes(prompt.difference, lost)}"
    if not (gains := [name for name in prompt.gains if name in objectives]):
        return "showed no significant gain on an objective"
    if set(gains) <= set(blind) and not ((logged := prompt.difference.get("ndcg")) and logged.low > 0):
        return f"gained only {listed(gains)}, on which the agents cannot tell the seed from a shuffle"
    return None


def no_reranking_line(found: NoReranking | None, rivals: str) -> str:
    """A sentence with a space after it, if the list as it came beats the `rivals`."""
    if not found or not found.better_on:
        return ""
    lead = {name: Estimate(mean=-by.mean, low=-by.high, high=-by.low) for name, by in found.recommended.items()}
    price = f", but is worse on {changes(lead, found.worse_on)}" if found.worse_on else ""
    return f"The retriever's order, with no re-ranking, beats {rivals} on {changes(lead, found.better_on)}{price}. "


def real_veto(real: RealCheck, margin: float) -> str | None:
    """By the same rule as for a simulated measure: a mean loss beyond the margin, or a significant one that may be."""
    by = real.difference
    lost = by.mean < -margin or (by.high < 0 and by.low < -margin)
    return f"gave up real engagement {signed(by)}" if lost else None


def real_line(real: RealCheck) -> str:
    said = f"By the real responses of {real.users} test users, the seed's engagement is {real.seed}"
    by = real.difference
    return f"{said}; prompt {real.id} changes it by {signed(by)}." if real.id else f"{said}."


def keep_seed(seed: ScoredPrompt, limits: Sequence[Limit], because: str) -> Recommendation:
    despite = f", although it misses {missed}" if (missed := missed_by(seed, seed, limits)) else ""
    return Recommendation(id=0, prompt=seed.prompt, reason=f"the seed, because {because}{despite}")


def best_on_test(
    front: Sequence[FrontPrompt],
    seed: ScoredPrompt,
    limits: Sequence[Limit],
    objective: str,
    minimised: Collection[str],
) -> Recommendation | None:
    """Of the prompts whose test means meet the limits, the best on `objective`; None if not even the seed does."""
    allowed = [prompt for prompt in front if all(limit.holds(prompt, seed) for limit in limits)]
    gaining = [prompt for prompt in allowed if prompt.verdict != "no_detectable_gain"]
    if not gaining and all(limit.holds(seed, seed) for limit in limits):
        return keep_seed(seed, limits, "no prompt with a significant gain meets the limits")
    if not allowed:
        return None
    sign = -1 if objective in minimised else 1
    chosen = max(gaining or allowed, key=lambda prompt: sign * prompt.test[objective].mean)
    return Recommendation(id=chosen.id, prompt=chosen.prompt, reason=f"the best {objective} within the limits")


def summary(front: Sequence[FrontPrompt], recommended: Recommendation) -> str:
    """The recommended prompt's terms or, if that is the seed, what the best of the front would bring and cost."""
    if recommended.id:
        return terms(next(prompt for prompt in front if prompt.id == recommended.id))
    gaining = [prompt for prompt in front if prompt.verdict != "no_detectable_gain"]
    if not gaining:
        return "No prompt is significantly better than the seed on any objective."
    if free := [prompt.id for prompt in gaining if not prompt.price]:
        return (
            f"Keep {recommended.reason}. Test users only confirm a choice, but the gains that they found at no "
            f"price are worth another test (--prompt-id {' or '.join(map(str, free))})."
        )
    return f"Keep {recommended.reason}. Every gain on the front has a price, so there are only trade-offs."


def terms(prompt: FrontPrompt) -> str:
    """What a prompt gains on the seed, and at what price, with the figures."""
    named = {word: [name for name in prompt.difference if prompt.standing(name) == word] for word in get_args(Standing)}
    parts = [
        f"holds {listed(names)}"
        if word == "holds"
        else f"{word.replace('dips', 'dips in')} {changes(prompt.difference, names)}"
        for word, names in named.items()
        if names
    ]
    opening = f"Prompt {prompt.id} {'' if prompt.gains else 'has no significant gain; '}"
    return f"{opening}{'; '.join(parts)}.{segment_losses(prompt.segments)}"


def changes(differences: Scores, names: Sequence[str]) -> str:
    return listed(f"{name} {signed(differences[name])}" for name in names)


def credit_line(credit: Sequence[Credit]) -> str:
    """A sentence with a space before it, or nothing."""
    earned = [
        f'{each.action} "{one_line(each.text, 160)}" ({changes(each.difference, each.gains)})'
        for each in credit
        if each.gains
    ]
    if credit and not earned:
        return " No one change accounts for the gain."
    return f" The gain comes from {listed(earned)}." if earned else ""


def segment_losses(found: Sequence[Segment]) -> str:
    """A sentence with a space before it, or nothing."""
    losses = [
        f"{changes(each.difference, each.losses)} where {each.column} is {one_line(each.group, 40)}"
        for each in found
        if each.losses
    ]
    return f" It loses {'; '.join(losses)}." if losses else ""


def carry_over(front: Sequence[FrontPrompt], objective: str | None) -> CarryOver | None:
    if objective is None or "accuracy" not in front[0].difference:
        return None
    best = max(front, key=lambda prompt: prompt.difference[objective].mean)
    return CarryOver(
        id=best.id, objective=objective, simulated=best.difference[objective], accuracy=best.difference["accuracy"]
    )


def carry_over_line(carried: CarryOver) -> str:
    if carried.simulated.low <= 0:
        return (
            f"No prompt significantly gains {carried.objective}, so there is nothing to carry over to logged accuracy."
        )
    accuracy = carried.accuracy
    outcome = (
        "carried over" if accuracy.low > 0 else "was reversed" if accuracy.high < 0 else "did not clearly carry over"
    )
    return (
        f"The largest {carried.objective} gain, {carried.simulated.mean:+.3f} by prompt {carried.id}, {outcome}: "
        f"logged accuracy {signed(accuracy)}."
    )
