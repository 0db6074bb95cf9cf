"""From a front's test scores to a verdict in words, and to one prompt."""

import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

from evorec._errors import InputError
from evorec._text import one_line
from evorec.metrics._verdict import Verdict
from evorec.reports._results import CarryOver, FrontPrompt, Recommendation, ScoredPrompt

_LIMIT = re.compile(r"(\w+)\s*(>=|<=)\s*(seed)?\s*([+-]?\s*(?:\d+\.?\d*|\.\d+))?")


class Limit(NamedTuple):
    """A bound on a test mean: a number, or the seed's mean plus a number."""

    measure: str
    at_least: bool
    from_seed: bool
    number: float

    def holds(self, prompt: ScoredPrompt, seed: ScoredPrompt) -> bool:
        bound = self.number + self.from_seed * seed.test[self.measure].mean
        excess = prompt.test[self.measure].mean - bound
        return excess >= -1e-12 if self.at_least else excess <= 1e-12


def parse_limits(texts: Sequence[str], measures: Collection[str]) -> list[Limit]:
    limits = []
    for text in texts:
        match = _LIMIT.fullmatch(text.strip().lower())
        if not match or not (match[3] or match[4]):
            raise InputError(
                f"--require {one_line(text, 60)} is not understood. Write, in quotes, 'accuracy>=seed', "
                "'accuracy>=seed-0.02' or 'fairness>=0.8'."
            )
        if (measure := next((name for name in measures if name.lower() == match[1]), None)) is None:
            raise InputError(
                f"--require names {match[1]}, which this run does not score. Choose from {', '.join(measures)}."
            )
        limits.append(Limit(measure, match[2] == ">=", bool(match[3]), float((match[4] or "0").replace(" ", ""))))
    return limits


def recommend(
    front: Sequence[FrontPrompt],
    seed: ScoredPrompt,
    knee: int,
    limits: Sequence[Limit],
    objective: str,
    minimised: Collection[str],
) -> Recommendation:
    """The knee; or, under limits, whichever prompt meets them and is best on the first objective."""
    seed_allowed = all(limit.holds(seed, seed) for limit in limits)
    if seed_allowed and not any(prompt.gains for prompt in front):
        return Recommendation(id=0, prompt=seed.prompt, reason="the seed, because nothing surely beats it")
    if not limits:
        chosen = next(prompt for prompt in front if prompt.id == knee)
        return Recommendation(id=knee, prompt=chosen.prompt, reason="the knee of the front")
    allowed = [prompt for prompt in front if all(limit.holds(prompt, seed) for limit in limits)]
    if not allowed:
        which = "no prompt of the front meets" if seed_allowed else "no prompt, not even the seed, meets"
        return Recommendation(id=0, prompt=seed.prompt, reason=f"the seed, because {which} the limits")
    sign = -1 if objective in minimised else 1
    chosen = max(allowed, key=lambda prompt: sign * prompt.test[objective].mean)
    return Recommendation(id=chosen.id, prompt=chosen.prompt, reason=f"the best {objective} within the limits")


def summary(verdict: Verdict, front: Sequence[FrontPrompt], recommended: int, margin: float) -> str:
    """One sentence on the prompt that earns the verdict: the recommended one, if it does."""
    if verdict == "no_detectable_gain":
        return "No prompt beats the seed by more than luck would explain."
    earners = [prompt for prompt in front if prompt.verdict == verdict]
    best = max(earners, key=lambda prompt: (prompt.id == recommended, len(prompt.gains) - len(prompt.price)))
    return terms(best, margin)


def terms(prompt: FrontPrompt, margin: float) -> str:
    """What a prompt gains on the seed, and at what price."""

    def changes(names: Sequence[str]) -> str:
        shown = ((name, prompt.difference[name]) for name in names)
        return " and ".join(f"{name} {by.mean:+.3f} [{by.low:+.3f}, {by.high:+.3f}]" for name, by in shown)

    if not prompt.gains:
        return f"Prompt {prompt.id} is not surely better than the seed."
    lost = [name for name in prompt.price if prompt.difference[name].low * prompt.difference[name].high > 0]
    unsure = [name for name in prompt.price if name not in lost]
    price = [f"pays with {changes(lost)}"] * bool(lost) + [f"may pay with {changes(unsure)}"] * bool(unsure)
    cost = ", and ".join(price) or f"loses nothing beyond {margin:g}"
    return f"Prompt {prompt.id} gains {changes(prompt.gains)}, and {cost}."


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
        f"logged accuracy {accuracy.mean:+.3f} [{accuracy.low:+.3f}, {accuracy.high:+.3f}]."
    )
