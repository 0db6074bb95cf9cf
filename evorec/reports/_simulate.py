"""What a simulation found, and what its contenders are called."""

from collections.abc import Iterator
from pathlib import Path

from evorec.decisions import no_reranking_line, segment_losses
from evorec.metrics import signed
from evorec.reports._document import (
    Block,
    Document,
    Quote,
    Section,
    Table,
    capitalised,
    clauses,
    describe,
    dollars,
    labelled,
)
from evorec.reports._shared import (
    REHEARSAL,
    gained_and_lost,
    group_sections,
    no_reranking_advice,
    over_rounds,
    retrieval_line,
)
from evorec.results import Gate, GateCheck, SimulatedPrompt, SimulateResult
from evorec.text import listed

Named = list[tuple[str, SimulatedPrompt]]
_STANDINGS = {(True, False): "better", (False, True): "worse", (True, True): "a trade-off"}


def named(result: SimulateResult) -> Named:
    numbers = {text: n for n, text in enumerate(dict.fromkeys(each.prompt for each in result.results), 1)}
    several_models = len({each.model for each in result.results if each.kind == "prompt"}) > 1

    def label(each: SimulatedPrompt) -> str:
        name = f"prompt {numbers[each.prompt]}" if each.kind == "prompt" else each.prompt
        name = f"{name} on {each.model}" if several_models and each.model else name
        return f"stored {name}" if each.stored else name

    return [(label(each), each) for each in result.results]


@describe.register
def _simulate(result: SimulateResult) -> Document:
    """It opens with the gate, or else the rounds, or else the scores. The others' sentences go above their tables."""
    contenders = named(result)
    parts = (
        _gate(result.gate, contenders) if result.gate else None,
        over_rounds(contenders),
        _comparison(result, contenders),
    )
    opening, *rest = filter(None, parts)
    sections = list(opening.sections)
    for part in rest:
        sections.append(part.sections[0]._replace(blocks=[*part.details, *part.sections[0].blocks]))
    for label, each in contenders:
        title = f"{label} less {contenders[0][0]}" if each.difference else label
        sections += group_sections(title, each.segments, in_terminal=not each.control)
    sections += [
        Section("prompt", capitalised(label), [Quote(each.prompt)])
        for label, each in contenders
        if each.kind == "prompt"
    ]
    rivals = [label for label, each in contenders if not each.control]
    unranked = no_reranking_line(result.no_reranking, listed(rivals)).strip()
    saved = (
        f"The memories are snapshot {result.snapshot} of {Path(result.out, 'agents.db')}." if result.snapshot else ""
    )
    details = [*opening.details, unranked] if rest else [unranked, *opening.details]
    headline = f"{REHEARSAL}. {opening.headline}" if result.rehearsal else opening.headline
    return opening._replace(headline=headline, details=[*details, saved], sections=sections)


def _gate(gate: Gate, contenders: Named) -> Document:
    details = [_gate_line(check, contenders[check.result][0]) for check in gate.checks]
    seed = f'In a limit, "seed" is the first contender, {contenders[0][0]}. ' * any(map(_is_relative, gate.checks))
    details.append(f"{seed}A limit is met if its whole 95% interval is within it.")
    if gate.passed:
        return Document("The gate is passed: every limit is met", "good", details)
    if any(check.status == "regression" for check in gate.checks):
        return Document("The gate is not passed: there is a regression", "bad", details)
    wanted = listed(sorted({_wanting(check) for check in gate.checks if check.status == "undecided"}))
    return Document(f"The gate is not passed: it needs more {wanted}", "mixed", details)


def _gate_line(check: GateCheck, label: str) -> str:
    if (by := check.estimate) is None:
        return f"Not measured: {check.limit} for {label}, since nothing was shown or the data has no categories."
    figure = (f"a change of {signed(by)}" if _is_relative(check) else str(by)) + " over the rounds" * check.over_rounds
    if check.status == "met":
        return f"Met: {label} keeps to {check.limit}, with {figure}."
    if check.status == "regression":
        return f"Regression: {label} misses {check.limit}, with {figure}."
    return f"Needs more {_wanting(check)}: {label} may or may not keep to {check.limit}, with {figure}. {check.advice}"


def _is_relative(check: GateCheck) -> bool:
    return "seed" in check.limit.lower().partition("=")[2]


def _wanting(check: GateCheck) -> str:
    return "worlds" if check.over_rounds else "users"


def _comparison(result: SimulateResult, contenders: Named) -> Document:
    (first, own), *others = contenders
    sections = [Section("scores", f"Scores on {result.test_users:,} users", list(_scores(result, contenders)))]
    if not others:
        leading = [name for name in ("engagement", "accuracy") if name in own.test] or list(own.test)[:1]
        figures = listed(f"{own.test[name].mean:.3f} on {name}" for name in leading)
        advice = "A score says little alone. Compare it with another --prompt, or with --recommender popularity."
        return Document(
            f"{'The prompt' if own.kind == 'prompt' else first} scores {figures}", "neutral", [advice], sections
        )
    advice = no_reranking_advice(result.no_reranking)
    others = [(label, each) for label, each in others if not (each.control and advice)]  # it has its own sentence
    details = [
        f"Against {first}, {label} {gained_and_lost(each.difference or {}, each.gains, each.losses)}."
        + segment_losses(each.segments)
        for label, each in others
        if not each.same_lists
    ]
    if same := [label for label, each in others if each.same_lists]:
        details.insert(0, f"The lists of {listed([first, *same])} are identical for every user.")
    claims = []
    for sides, word in _STANDINGS.items():
        if labels := [label for label, each in others if (bool(each.gains), bool(each.losses)) == sides]:
            claims.append(f"{listed(labels)} {'are each' if labels[1:] else 'is'} {word}")
    found = f"against {first}, {clauses(claims)}" if claims else f"no significant difference from {first} overall"
    if same and not claims:
        found = f"{listed([first, *same])} gave identical lists" + f"; otherwise {found}" * (len(same) < len(others))
    headline = "; ".join(filter(None, [advice, found * bool(others)]))
    return Document(capitalised(headline), "mixed" if advice else "neutral", details, sections)


def _scores(result: SimulateResult, contenders: Named) -> Iterator[Block]:
    def figures(each: SimulatedPrompt) -> dict[str, object]:
        found: dict[str, object] = {} if each.coverage is None else {"catalogue shown": f"{each.coverage:.1%}"}
        if each.serving:
            found["tokens for 1,000 rankings"] = round(each.serving.tokens)
            found["cost of 1,000 rankings"] = dollars(each.serving.cost)
        return {**each.test, **found}

    (first, _), *others = contenders
    yield Table(((label, figures(each)) for label, each in contenders), turned=True)
    if others:
        differences = (
            (f"{label} less {first}", labelled(each.difference, each.gains, each.losses)) for label, each in others
        )
        yield Table(differences, turned=True)
    if result.comparisons:
        earlier = result.comparisons - len(others)
        yield (
            "Scores have 95% intervals. A difference gains or loses if its interval leaves out zero; those are wider, "
            "to allow for the number of measures and contenders"
            + (f", and for {earlier:,} more that earlier runs tried against the stored side." if earlier else ".")
        )
    yield retrieval_line(result.retrieval, has_lists=any(each.kind == "lists" for each in result.results))
