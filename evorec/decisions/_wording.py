"""From a front's test scores to one prompt, and to a verdict in words."""

from collections.abc import Collection, Mapping, Sequence
from typing import get_args

from evorec.decisions._limits import Limit
from evorec.metrics import signed
from evorec.results import (
    CarryOver,
    Credit,
    FrontPrompt,
    NoReranking,
    RealCheck,
    Recommendation,
    ScoredPrompt,
    Segment,
    Standing,
)
from evorec.text import listed, one_line


def veto(
    prompt: FrontPrompt,
    seed: ScoredPrompt,
    limits: Sequence[Limit],
    guards: Mapping[str, float],
    blind: Collection[str],
    minimised: Collection[str],
) -> str | None:
    """What the test users hold against a prompt, if anything. `guards` are the measures to keep, with their margins."""
    if missed := [limit.text for limit in limits if not limit.holds(prompt, seed)]:
        return f"missed {listed(missed)}"
    if not all(limit.holds(seed, seed) for limit in limits):
        return None  # the seed is no alternative
    drops = {name: by.mean if name in minimised else -by.mean for name, by in prompt.difference.items()}
    if lost := [name for name, margin in guards.items() if name in prompt.losses or drops[name] > margin]:
        return f"gave up {_changes(prompt, lost)}"
    if not prompt.gains:
        return "showed no significant gain"
    if set(prompt.gains) <= set(blind) and prompt.difference["ndcg"].low <= 0:
        return f"gained only {listed(prompt.gains)}, on which the agents cannot tell the seed from a shuffle"
    return None


def no_reranking_line(found: NoReranking | None) -> str:
    """A sentence with a space after it, if the list as it came beats both the seed and the recommendation."""
    if not found or not found.better_on:
        return ""
    leads = listed([f"{name} ({-found.recommended[name].mean:+.3f})" for name in found.better_on])
    rivals = "the seed" if found.recommended == found.seed else "the seed and the recommended prompt"
    return f"No re-ranking at all beats {rivals} on {leads}: consider serving the retriever's own order. "


def real_veto(real: RealCheck, margin: float) -> str | None:
    """By the same rule as for a simulated measure: a mean loss beyond the margin, or a sure one that may be."""
    by = real.difference
    lost = by.mean < -margin or (by.high < 0 and by.low < -margin)
    return f"gave up real engagement {signed(by)}" if lost else None


def real_line(real: RealCheck) -> str:
    said = f"By the real responses of {real.users} test users, the seed's engagement is {real.seed}"
    by = real.difference
    return f"{said}; prompt {real.id} changes it by {signed(by)}." if real.id else f"{said}."


def keep_seed(seed: ScoredPrompt, limits: Sequence[Limit], because: str) -> Recommendation:
    missed = [limit.text for limit in limits if not limit.holds(seed, seed)]
    despite = f", although it misses {listed(missed)}" if missed else ""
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
    gaining = [prompt for prompt in allowed if prompt.gains]
    if not gaining and all(limit.holds(seed, seed) for limit in limits):
        return keep_seed(seed, limits, "no prompt with a sure gain meets the limits")
    if not allowed:
        return None
    sign = -1 if objective in minimised else 1
    chosen = max(gaining or allowed, key=lambda prompt: sign * prompt.test[objective].mean)
    return Recommendation(id=chosen.id, prompt=chosen.prompt, reason=f"the best {objective} within the limits")


def summary(front: Sequence[FrontPrompt], recommended: Recommendation) -> str:
    """The recommended prompt's terms or, if that is the seed, what the best of the front would bring and cost."""
    if recommended.id:
        return terms(next(prompt for prompt in front if prompt.id == recommended.id))
    gaining = [prompt for prompt in front if prompt.gains]
    if not gaining:
        return "No prompt beats the seed by more than luck would explain."
    if free := [prompt.id for prompt in gaining if not prompt.price]:
        return (
            f"Keep {recommended.reason}. Test users only confirm a choice, but the gains that they found at no "
            f"price are worth another test (--prompt-id {' or '.join(map(str, free))})."
        )
    return f"Keep {recommended.reason}. Every gain on the front has a price, so there are only trade-offs."


def terms(prompt: FrontPrompt) -> str:
    """What a prompt gains on the seed, and at what price, with the figures."""
    parts = [
        f"{standing} {listed(names) if standing == 'holds' else _changes(prompt, names)}"
        for standing, names in _by_standing(prompt).items()
    ]
    return f"Prompt {prompt.id} {'' if prompt.gains else 'has no sure gain; '}{'; '.join(parts)}." + segment_losses(
        prompt.segments
    )


def credit_line(credit: Sequence[Credit]) -> str:
    """A sentence with a space before it, or nothing."""
    earned = [
        f'{"removing" if each.removed else "adding"} "{one_line(each.text, 160)}" '
        f"({listed(f'{name} {signed(each.difference[name])}' for name in each.gains)})"
        for each in credit
        if each.gains
    ]
    if credit and not earned:
        return " No one change accounts for the gain."
    return f" The gain comes from {listed(earned)}." if earned else ""


def segment_losses(found: Sequence[Segment]) -> str:
    """A sentence with a space before it, or nothing."""
    losses = [
        f"{name} ({each.difference[name].mean:+.3f}) where {each.column} is {one_line(each.group, 40)}"
        for each in found
        for name in each.losses
    ]
    return f" It surely loses {listed(losses)}." if losses else ""


def standings(prompt: FrontPrompt) -> str:
    """The terms without the figures."""
    return "; ".join(f"{standing} {listed(names)}" for standing, names in _by_standing(prompt).items())


def _by_standing(prompt: FrontPrompt) -> dict[Standing, list[str]]:
    named = {word: [name for name in prompt.difference if prompt.standing(name) == word] for word in get_args(Standing)}
    return {standing: names for standing, names in named.items() if names}


def _changes(prompt: FrontPrompt, names: Sequence[str]) -> str:
    shown = ((name, prompt.difference[name]) for name in names)
    return listed([f"{name} {signed(by)}" for name, by in shown])


def carry_over(front: Sequence[FrontPrompt], objective: str | None) -> CarryOver | None:
    if objective is None:
        return None
    best = max(front, key=lambda prompt: prompt.difference[objective].mean)
    return CarryOver(
        id=best.id, objective=objective, simulated=best.difference[objective], accuracy=best.difference["accuracy"]
    )


def carry_over_line(carried: CarryOver) -> str:
    if carried.simulated.low <= 0:
        return f"No prompt surely gains {carried.objective}, so there is nothing to carry over to logged accuracy."
    accuracy = carried.accuracy
    outcome = (
        "carried over" if accuracy.low > 0 else "was reversed" if accuracy.high < 0 else "did not surely carry over"
    )
    return (
        f"The largest {carried.objective} gain, {carried.simulated.mean:+.3f} by prompt {carried.id}, {outcome}: "
        f"logged accuracy {signed(accuracy)}."
    )
