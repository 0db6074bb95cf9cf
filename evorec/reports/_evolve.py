"""What to do after a search, and what that gains and costs."""

import shlex
from collections.abc import Iterator

from evorec.decisions import carry_over_line, real_line
from evorec.metrics import gains_and_losses
from evorec.prompts import changeable_text
from evorec.reports._document import Block, Command, Document, Quote, Section, Table, Tone, change, describe, labelled
from evorec.reports._front import entries
from evorec.reports._shared import (
    NDCG,
    REHEARSAL,
    gained_and_lost,
    group_sections,
    no_reranking_advice,
    over_rounds,
    response_section,
    retrieval_line,
)
from evorec.results import EvolveResult, FrontPrompt, ScoredPrompt
from evorec.text import listed

_STANDINGS = {
    "gains": "significantly better",
    "holds": "no significant change, and no loss beyond the margin",
    "dips": "significantly worse, but within the margin",
    "may lose": "a loss beyond the margin is not ruled out",
    "loses": "significantly worse, perhaps beyond the margin",
}
_AUDITED = ("ndcg", "serendipity", "cand_dif", "hallucination")


@describe.register
def _evolve(result: EvolveResult) -> Document:
    recommended, prompt = result.recommended, _featured(result)
    action, tone = _action(result, prompt)
    name, details = f"prompt {recommended.id}" if recommended.id else "the seed", list[Block]([result.summary])
    if advice := no_reranking_advice(unranked := result.no_reranking):
        action, tone = f"{advice}; failing that, {action}", "mixed"
    elif unranked:
        standing = gained_and_lost(unranked.recommended, *gains_and_losses(unranked.recommended, result.minimised))
        details.append(f"Against the retriever's order, with no re-ranking, {name} {standing}.")
    if recommended.reason not in result.summary:
        details.append(
            f"Prompt {recommended.id} is {recommended.reason}." if recommended.id else f"Keep {recommended.reason}."
        )
    details.append(real_line(result.real_engagement) if result.real_engagement else "")
    return Document(
        f"{REHEARSAL if result.rehearsal else 'Verdict'}: {action}", tone, details, list(_sections(result, prompt))
    )


def _featured(result: EvolveResult) -> FrontPrompt | None:
    """The recommended prompt or, if the seed is kept, the one that came nearest."""
    evolved = [each for each in result.front if each.id]
    return min(
        evolved,
        key=lambda each: (each.id != result.recommended.id, each.id != result.choice, not each.gains),
        default=None,
    )


def _action(result: EvolveResult, prompt: FrontPrompt | None) -> tuple[str, Tone]:
    if result.rehearsal:
        return (
            f"the personas favour {f'prompt {result.recommended.id}' if result.recommended.id else 'the seed'}",
            "neutral",
        )
    if not (prompt and result.recommended.id):
        why = {
            "improved": "for now",
            "trade_off": "as there are only trade-offs",
            "no_detectable_gain": "as no prompt beat it",
        }
        return (
            f"keep the seed prompt, {why[result.verdict]}",
            "neutral" if result.verdict == "no_detectable_gain" else "mixed",
        )
    if result.verdict == "improved":
        return f"use prompt {prompt.id}, which improves on the seed", "good"
    risks = [name for name in prompt.price if name not in prompt.losses]
    price = [f"{kind} {listed(names)}" for kind, names in (("a loss of", prompt.losses), ("a risk to", risks)) if names]
    price += ["a loss for some users"] * any(each.losses for each in prompt.segments)
    gains = [name for name in prompt.gains if name in result.objectives]
    benefit = f"its gain in {listed(gains)}" if gains else "meeting your limits"
    return f"use prompt {prompt.id}" + (
        f" if {benefit} is worth {listed(price)}" if price else f", for {benefit}"
    ), "mixed"


def against_seed(result: EvolveResult, prompt: FrontPrompt) -> Table:
    margins = {name: f"{margin:.3f}" for name, margin in result.margins.items()}
    means = [(label, _means(each)) for label, each in (("seed", result.seed), (f"prompt {prompt.id}", prompt))]
    changes = {name: change(by, prompt.standing(name)) for name, by in prompt.difference.items()}
    return Table([*means, ("change", changes), *[("margin", margins)] * bool(margins)], turned=True)


def legend(prompts: list[FrontPrompt]) -> str:
    used = {each.standing(name) for each in prompts if each.id for name in each.difference}
    return " ".join(f"{word.capitalize()}: {meaning}." for word, meaning in _STANDINGS.items() if word in used)


def followed(result: EvolveResult) -> list[tuple[str, ScoredPrompt]]:
    return [("the seed", result.seed), *((f"prompt {each.id}", each) for each in result.front)]


def _means(scored: ScoredPrompt) -> dict[str, str]:
    return {name: f"{each.mean:.3f}" for name, each in scored.test.items()}


def _sections(result: EvolveResult, prompt: FrontPrompt | None) -> Iterator[Section]:
    blocks: list[Block] = [Quote(changeable_text(result.recommended.prompt))]
    if result.recommended.id:
        blocks.append(Command("To export it:", f"evorec export {shlex.quote(result.out)}"))
    yield Section("recommended", f"Prompt {result.recommended.id}" if result.recommended.id else "The seed", blocks)

    users = f"on {result.test_users:,} test users"
    if prompt:
        title = f"Prompt {prompt.id} against the seed, which the search began with, {users}"
        yield Section("change", title, [against_seed(result, prompt), legend([prompt])])
    controls = Table((each.prompt, _means(each)) for each in result.baselines)
    alone = Table((each.label, each.test) for each in entries(result))
    blocks = [controls if prompt else alone, retrieval_line(result.retrieval)]
    yield Section(
        "baselines",
        "Baselines, on the same users" if prompt else f"Scores {users}",
        blocks,
        bool(result.baselines or not prompt),
    )
    if prompt:
        yield from group_sections(f"prompt {prompt.id} less the seed", prompt.segments)
    if result.credit:
        rows = (
            (
                f"{each.action.capitalize()}: {each.text}",
                labelled(each.difference, *gains_and_losses(each.difference, result.minimised)),
            )
            for each in result.credit
        )
        blocks = ["The recommended prompt less the same prompt without that one change.", Table(rows)]
        yield Section("credit", "What each change earns", blocks, in_terminal=False)
    if rounds := over_rounds(followed(result)):
        yield rounds.sections[0]._replace(blocks=[f"{rounds.headline}.", *rounds.details, *rounds.sections[0].blocks])
    if audits := [(each.label, each.audit) for each in entries(result) if each.audit]:
        main = ((label, {name: found.get(name) for name in _AUDITED}) for label, found in audits)
        yield Section("audit", "The audit", [Table(main)])
        yield Section("audit-measures", "All of the audit's measures", [Table(audits, turned=True)], in_terminal=False)
    if result.fidelity:
        about = "Here the agents rank what search users really chose next, beside rankers that they ought to match."
        blocks = [f"{about} {NDCG}", carry_over_line(result.carry_over) if result.carry_over else ""]
        yield Section("fidelity", "Can the agents be trusted?", blocks, in_terminal=False)
    if result.responses:
        yield response_section(result.responses, in_terminal=False)
