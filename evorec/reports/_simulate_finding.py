"""What a simulation found, and what its contenders are called."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from evorec.decisions import gate_line, segment_losses, wanting
from evorec.metrics import Estimate
from evorec.reports._finding import Finding, clauses, side_of
from evorec.results import (
    EvolveResult,
    ScoredPrompt,
    SimulatedPrompt,
    SimulateResult,
)
from evorec.text import listed


def followed(result: EvolveResult | SimulateResult) -> list[tuple[str, ScoredPrompt]]:
    """Those that lived through rounds, with their labels."""
    entries: list[tuple[str, ScoredPrompt]]
    if isinstance(result, SimulateResult):
        entries = list(zip(simulate_labels(result), result.results, strict=True))
    else:
        entries = [("the seed", result.seed), *((f"prompt {each.id}", each) for each in result.front)]
    return [(label, entry) for label, entry in entries if entry.long_run]


def simulate_labels(result: SimulateResult) -> list[str]:
    numbers = {text: n for n, text in enumerate(dict.fromkeys(each.prompt for each in result.results), 1)}
    several_models = len({each.model for each in result.results if each.kind == "prompt"}) > 1

    def label(each: SimulatedPrompt) -> str:
        name = f"prompt {numbers[each.prompt]}" if each.kind == "prompt" else each.prompt
        name = f"{name} on {each.model}" if several_models and each.model else name
        return f"stored {name}" if each.stored else name

    return list(map(label, result.results))


def serving_rows(result: SimulateResult) -> dict[str, list[str]]:
    """A cell for each result."""
    found = [each.serving for each in result.results]
    costs = ["-" if not each else "unknown" if each.cost is None else f"${each.cost:,.4f}" for each in found]
    tokens = [f"{each.tokens:,.0f}" if each else "-" for each in found]
    return {"tokens for 1,000 rankings": tokens, "cost of 1,000 rankings": costs}


def simulate_finding(result: SimulateResult) -> Finding:
    found, labels = _comparison(result), simulate_labels(result)
    found.details.extend(_over_rounds(result))
    if not (gate := result.gate):
        return found
    details = [*(gate_line(check, labels[check.result]) for check in gate.checks), *found.details[: len(labels) - 1]]
    if gate.passed:
        return Finding("The gate is passed", "good", details)
    if any(check.status == "regression" for check in gate.checks):
        return Finding("The gate is not passed: there is a regression", "bad", details)
    wanted = listed(sorted({wanting(check) for check in gate.checks if check.status == "undecided"}))
    return Finding(f"The gate is not passed: it needs more {wanted}", "mixed", details)


def _over_rounds(result: SimulateResult) -> Iterator[str]:
    first, *others = simulate_labels(result)
    for label, each in zip(others, result.results[1:], strict=True):
        if each.long_run and (by := each.long_run.difference):
            changes = _higher_and_lower((f"{name} ({change.mean:+.3f})", change) for name, change in by.items())
            yield (
                f"Over the rounds, as --churn and --boredom assume users to be, {label} has "
                f"{changes or 'no sure difference'} against {first}."
            )


def _comparison(result: SimulateResult) -> Finding:
    """Higher and lower, not better and worse: the result does not say which way a user's own measure runs."""
    first, *others = simulate_labels(result)
    scores = result.results[0].test
    leading = [name for name in ("engagement", "accuracy") if name in scores] or list(scores)[:1]
    if not others:
        subject = "The prompt" if result.results[0].kind == "prompt" else first
        return Finding(
            f"{subject} scores {listed(f'{scores[name].mean:.3f} on {name}' for name in leading)}",
            "neutral",
            ["A score says little alone. Compare it with another --prompt, or with --recommender popularity."],
        )
    differences = [(label, each.difference or {}) for label, each in zip(others, result.results[1:], strict=True)]
    details = []
    for (label, by), other in zip(differences, result.results[1:], strict=True):
        changes = _higher_and_lower((f"{name} ({each.mean:+.3f})", each) for name, each in by.items())
        details.append(
            f"Against {first}, {label} has {changes or 'no sure difference'}.{segment_losses(other.segments)}"
        )
    differing = [name for name in scores if any(side_of(by[name]) for _, by in differences)]
    if not differing:
        return Finding(f"Nothing surely differs from {first} on {result.test_users:,} users", "neutral", details)
    claims = [
        f"{name} is surely {_higher_and_lower((f'with {label}', by[name]) for label, by in differences)}"
        for name in [name for name in leading if name in differing] or differing[:1]
    ]
    return Finding(f"Against {first}, {'; '.join(claims)}", "neutral", details)


def _higher_and_lower(differences: Iterable[tuple[str, Estimate]]) -> str:
    sides: dict[int, list[str]] = defaultdict(list)
    for text, by in differences:
        sides[side_of(by)].append(text)
    return clauses([f"{word} {listed(sides[side])}" for side, word in ((1, "higher"), (-1, "lower")) if sides[side]])
