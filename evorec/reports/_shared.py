"""What the descriptions of several results have in common."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby

from evorec.decisions import changes
from evorec.evaluation import ResponseScores
from evorec.reports._document import Block, Document, Section, Table, clauses, dollars, labelled
from evorec.results import Forecast, LongRun, NoReranking, Retrieval, ScoredPrompt, Scores, Segment
from evorec.runs import UsageLine, UsageReport
from evorec.text import listed

NDCG = "NDCG@10 is 1 if the items that the user really liked next come first, and less the lower they stand."
_GROUPS_ACROSS = 3
_WIDER_IN_GROUPS = "These intervals are wider: they have fewer users, and allow for the number of groups and measures."
_TASTES = {"genre_entropy", "homogenisation"}
REHEARSAL = "Rehearsal, with no verdict on real users"
_SPREAD = {
    "launch_found": "A launched item is shown to, and chosen by, these shares of the users. It is found at its first "
    "click, which comes after so many rounds; one that is never found counts one more than there were. Its first "
    "notes are borrowed from similar items.",
    "tips_followed": "A tip is followed if its hearer clicks the item in a later round, for whatever reason.",
}
_FAULTS = {
    "malformed": "not in the form asked for",
    "truncated": "cut off at the limit of tokens",
    "too_long": "to a request too long for the server",
    "refused": "refused",
    "empty": "empty",
    "ambiguous": "open to two readings",
    "neither_yes_nor_no": "neither yes nor no",
    "out_of_range": "naming items that were not offered",
    "repeated": "naming an item twice",
    "missing": "leaving candidates out",
    "repaired": "in broken JSON",
    "wrapped": "with text around the JSON",
    "think_block": "with thinking before the answer",
}


def gained_and_lost(differences: Scores, gains: Sequence[str], losses: Sequence[str]) -> str:
    found = [f"{verb} {changes(differences, names)}" for verb, names in (("gains", gains), ("loses", losses)) if names]
    return "; ".join(found) or "shows no significant difference"


def no_reranking_advice(found: NoReranking | None) -> str:
    if not (found and found.better_on):
        return ""
    return "consider no re-ranking" + f", at a cost in {listed(found.worse_on)}" * bool(found.worse_on)


def retrieval_line(found: Retrieval | None, *, has_lists: bool = False) -> str:
    if not found or found.negatives not in ("retrieved", "given"):
        return ""
    source = f"The retriever's top {found.candidates}" if found.negatives == "retrieved" else "The given candidates"
    share = found.with_like
    held = f"{share.mean:.0%} of the users ({share.low:.0%} to {share.high:.0%})"
    whose = "The retriever is evorec's built-in one; --retrieved takes your own. " * found.built_in
    limit = "Finished lists are not limited to those items." if has_lists else "No ranking can hit for the rest."
    return f"{whose}{source} held a like for {held}. {limit}"


def group_sections(title: str, segments: Sequence[Segment], *, in_terminal: bool = True) -> Iterator[Section]:
    """Every run has the groups by length of history, so those are for the page."""
    note = [_WIDER_IN_GROUPS] * any(each.difference for each in segments)
    for column, groups in groupby(segments, lambda each: each.column):
        rows = [
            (
                f"{column}: {each.group}",
                {"users": each.users, **(labelled(each.difference, each.gains, each.losses) or each.scores)},
            )
            for each in groups
        ]
        table = Table(rows, turned=len(rows) <= _GROUPS_ACROSS)
        yield Section("groups", f"By {column}: {title}", [table, *note], in_terminal and column != "history")


def over_rounds(entries: Sequence[tuple[str, ScoredPrompt]]) -> Document | None:
    """Who keeps users and who narrows tastes, of those that lived through rounds."""
    if not (runs := [(label, each.long_run) for label, each in entries if each.long_run]):
        return None
    (first, own), others, last = runs[0], runs[1:], entries[0][1].rounds[-1].round
    kept = [f"{label} {run.overall['retention'].mean:.0%}" for label, run in runs]
    details = [f"Users who still came in round {last}: {listed(kept)}."]
    details += [
        f"Against {first}, over the rounds {label} {gained_and_lost(run.difference or {}, run.gains, run.losses)}."
        for label, run in others
    ]
    claims = [f"{label} {claim}" for label, run in others if (claim := _retention_and_tastes(run))]
    headline = f"By round {last}, {first} keeps {own.overall['retention'].mean:.0%} of its users"
    if others:
        unclear = "no other significantly differs in keeping users or in narrowing tastes"
        headline += f"; {clauses(claims) or unclear}"
    blocks: list[Block] = [Table(((label, run.overall) for label, run in runs), turned=True)]
    if others:
        differences = (
            (f"{label} less {first}", labelled(run.difference, run.gains, run.losses)) for label, run in others
        )
        blocks += [
            Table(differences, turned=True),
            "The differences' intervals allow for the number of comparisons. More --worlds narrow them.",
        ]
    if own.spread:
        spread = [(label, run.spread) for label, run in runs]
        less = [(f"{label} less {first}", labelled(run.spread_difference)) for label, run in others]
        blocks += [
            Table([*spread, *less], turned=True),
            *(text for name, text in _SPREAD.items() if name in own.spread),
        ]
    blocks += [
        "Tastes narrow where genre_entropy falls or homogenisation rises. Retention, homogenisation, gini and coverage "
        "are the last round's, and the others the mean of all rounds.",
        own.assumptions,
    ]
    title = f"Over the rounds, in {own.worlds} repeat{'s' * (own.worlds > 1)} of the simulation"
    return Document(headline, "neutral", details, [Section("rounds", title, blocks)])


def _retention_and_tastes(run: LongRun) -> str:
    narrows, widens = (bool(_TASTES.intersection(names)) for names in (run.losses, run.gains))
    claims = {
        "keeps more": "retention" in run.gains,
        "keeps fewer": "retention" in run.losses,
        "narrows tastes": narrows and not widens,
        "widens tastes": widens and not narrows,
        "narrows tastes in one way only": narrows and widens,
    }
    return listed(claim for claim, holds in claims.items() if holds)


def response_section(scores: Mapping[str, ResponseScores], *, in_terminal: bool = True) -> Section:
    agents = scores["agents"]
    table = Table(
        (
            name,
            {
                "AUC": each.auc,
                "AUC within a user": each.user_auc,
                "Brier score": each.brier,
                "error in stars": each.stars_error,
            },
        )
        for name, each in scores.items()
    )
    terms = (
        "AUC is how often a like is scored above a dislike, where chance is 0.5. The Brier score is the mean squared "
        "error of the chances, so lower is better."
    )
    title = f"Predicting {agents.responses:,} real responses of {agents.users:,} users"
    return Section("responses", title, [table, terms, _calibration_line(agents)], in_terminal)


def _calibration_line(agents: ResponseScores) -> str:
    off = [each for each in agents.calibration if not each.observed.low <= each.forecast <= each.observed.high]
    if not off:
        return "The agents' chances match the share really liked at every level." if agents.calibration else ""
    worst = max(off, key=lambda each: each.responses * abs(each.forecast - each.observed.mean))
    return (
        f"The agents' chances are off at {len(off)} of {len(agents.calibration)} levels. It matters most where they "
        f"say {worst.forecast:.2f}, which is too {'high' if worst.forecast > worst.observed.mean else 'low'}: "
        f"the share really liked is {worst.observed}."
    )


def usage_lines(usage: UsageReport) -> Iterator[str]:
    """What was spent, and each faulty answer once."""
    if usage.calls:
        yield f"{usage.calls:,} calls, {usage.input_tokens + usage.output_tokens:,} tokens, {dollars(usage.cost)}."
    if usage.unconfirmed_tokens:
        yield (
            f"Attempts that reported no usage may have cost up to {usage.unconfirmed_tokens:,} more tokens "
            f"({dollars(usage.unconfirmed_cost)})."
        )
    for fate, by_role in (("could not be used", usage.unusable), ("had a flaw, and could be used", usage.flawed)):
        for role, causes in by_role.items():
            answers = sum(each.calls for each in usage.lines if each.role == role)
            why = listed(f"{count:,} {faults_in_words([name])}" for name, count in causes.items() if name != "unusable")
            yield f"{sum(causes.values()):,} of the {role}'s {answers:,} answers {fate}{why and f': {why}'}."


def usage_table(usage: UsageReport) -> Table:
    lines: list[tuple[str, UsageLine | UsageReport]] = [(f"{each.role}, {each.phase}", each) for each in usage.lines]
    return Table((name, spending(each)) for name, each in [*lines, ("total", usage)])


def spending(of: UsageLine | UsageReport | Forecast) -> dict[str, object]:
    return {
        "calls": of.calls,
        "input tokens": of.input_tokens,
        "output tokens": of.output_tokens,
        "cost": dollars(of.cost),
    }


def faults_in_words(names: Sequence[str]) -> str:
    return listed(_FAULTS.get(name, name.replace("_", " ")) for name in names)
