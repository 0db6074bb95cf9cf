"""Reading a ranking from a model's answer. One that could be read two ways is unusable, and never guessed."""

import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from evorec.data import Query
from evorec.models import UNUSABLE, Faults
from evorec.prompts._entries import Candidates, Entry, named
from evorec.prompts._json_lists import json_lists, json_values
from evorec.prompts._text_lists import RANKING, SCORE, Listing, text_lists
from evorec.settings import AnswerKind

STRAY = -1  # the position of an entry that names no candidate

_UNWANTED = re.compile(r"(?i)exclude|exclusi|reject|avoid\b|remove|skipped|omitted|dropped|discard|not.recommend")
_NOTES = re.compile(r"(?i)note|analy|reason|rationale|explan|thought|think|consider|draft|initial|example|history|past")
_WORST_FIRST = re.compile(r"(worst|least|lowest)\b.{0,20}(first|to (the )?(best|most|highest))", re.IGNORECASE)
_VERDICT = re.compile(
    r"(?i)(^|[|,(])\W{0,9}(yes|no|true|false|high|medium|low|(not |ir)?relevant|[\d.]+|[★⭐])\W*($|\|)"
)

Pick = tuple[str, int]  # as written, and its position among the candidates


def read_answer(
    text: str, kind: AnswerKind, query: Query, lines: Callable[[], Sequence[str]], key: str | None = None
) -> tuple[list[Pick], Faults]:
    """The ranking's entries, best first, with strays and repeats. `lines` gives the candidates as they were shown."""
    values, outside, faults = json_values(text)
    if key and any(isinstance(value, dict) for _, value in values):
        values = [(f"{label} result: {key}", each) for label, value in values for each in _under(value, key.split("."))]
        outside = ""

    candidates = Candidates(kind, query, lines)
    if len(values) == 1 and not outside and (picks := _bare_list(values[0][1], candidates)):
        return picks, faults

    def listings(candidates: Candidates) -> list[Listing]:
        found = [each for label, value in values for each in json_lists(value, label, candidates)]
        found += text_lists(outside, candidates) if outside.strip() else ()
        return [each for each in found if each.entries and not _is_unwanted(each.label)]

    size, found = len(query.candidates), listings(candidates)
    if not any(named(each.entries) for each in found):
        # A list of nothing but strays is still shown to the audit.
        lists = [each.entries for each in found if each.is_ordered and (values or each.entries[0].rank)]
        strays = _placed(max(lists, key=len, default=[]))
        return strays, faults if strays else ("malformed", UNUSABLE)
    picks = _chosen(found, size)
    has_zero = kind == "numbers" and any(re.fullmatch(r"\W*0(\D.*)?", written) for written, _ in picks)
    if has_zero and size - 1 not in dict(picks).values():
        # A 0 and no last number may be a count from zero. That is plain only if every candidate is there.
        picks = _chosen(listings(Candidates(kind, query, lines, first=0)), size)
        picks = picks if sorted(position for _, position in picks) == list(range(size)) else []
    return (picks, faults) if picks else ([], ("ambiguous", UNUSABLE))


def _bare_list(value: Any, candidates: Candidates) -> list[Pick]:
    """The usual answer, a list of nothing but ids or numbers, needs no search."""
    if isinstance(value, dict) and len(value) == 1:
        [(key, value)] = value.items()
        value = None if _UNWANTED.search(key) or SCORE.search(key) or key.lower() == "ranks" else value
    names = list(map(str, value)) if isinstance(value, list) else []
    return [(name, candidates.by_name[name][0]) for name in names] if candidates.by_name.keys() >= set(names) else []


def list_key(schema: Any) -> str | None:
    """The key of the ranking, if a JSON schema has just one list that could be it."""

    def keys(part: Any) -> Iterator[str]:
        for name, inner in _children(part, "properties").items():
            if isinstance(inner, dict) and "array" in str([inner.get("type"), inner.get("anyOf")]):
                yield name
            yield from keys(inner)
        for inner in _children(part, "$defs").values():
            yield from keys(inner)

    likely = {key for key in keys(schema) if not _UNWANTED.search(key) and not _NOTES.search(key)}
    # A list that stands only in a definition may belong to each entry, as its tags do.
    return (
        likely.pop() if len(likely) == 1 and not re.search(r"'\$ref'|'additionalProperties': \{", str(schema)) else None
    )


def _children(part: Any, name: str) -> Mapping[str, Any]:
    return inner if isinstance(part, dict) and isinstance(inner := part.get(name), dict) else {}


def _under(value: Any, path: Sequence[str]) -> Iterator[Any]:
    """What the path leads to, from any depth."""
    if not path:
        yield value
    elif isinstance(value, dict):
        for name, inner in value.items():
            yield from _under(inner, path[1:] if name.lower() == path[0].lower() else path)


def _is_unwanted(label: str) -> bool:
    """ "Excluded from the ranking" is, and "The ranking, with repeats removed" is not."""
    unwanted = _UNWANTED.search(label)
    return bool(unwanted and (label.startswith("/") or not RANKING.search(label[: unwanted.start()])))


def _chosen(listings: Sequence[Listing], size: int) -> list[Pick]:
    """Of several lists, the one that is most plainly the ranking. Any that is as plainly so must agree with it."""

    def plainness(listing: Listing) -> tuple[int, ...]:
        label = listing.label
        said = 2 * ("final" in label.lower()) + 2 * bool(RANKING.search(label)) - bool(_NOTES.search(label))
        entries = listing.entries
        return (
            said - 2 * (len(entries) == 1),
            len(entries) > 1,
            not _is_commentary(listing, size),
            entries[0].rank is not None,
        )

    listings = [_after_notes(each, size) for each in listings if named(each.entries)]
    best = max(map(plainness, listings), default=None)
    rivals = [_ordered(each, size) for each in listings if plainness(each) == best]
    longest = max(rivals, key=len, default=[])
    agree = all(picks and all(ours[1] == its[1] for ours, its in zip(longest, picks, strict=False)) for picks in rivals)
    return longest if agree else []


def _after_notes(listing: Listing, size: int) -> Listing:
    """Notes on every candidate may run straight into the ranking."""
    notes, rest = (listing._replace(entries=part) for part in (listing.entries[:size], listing.entries[size:]))
    return rest if _is_commentary(notes, size) and named(rest.entries) > 1 else listing


def _is_commentary(listing: Listing, size: int) -> bool:
    """Whether it goes through all the candidates in the order given, with a word on each."""
    entries = listing.entries
    return len(entries) == size > 1 and all(at in each.positions and each.note for at, each in enumerate(entries))


def _ordered(listing: Listing, size: int) -> list[Pick]:
    """Best first, or empty if the order is in doubt. Strays keep their places."""
    picks = _placed(listing.entries)
    places = [at for at, (_, position) in enumerate(picks) if position != STRAY]
    keys = _sort_keys(listing, [listing.entries[at] for at in places], [picks[at][1] for at in places], size)
    if keys is None or _WORST_FIRST.search(listing.label):
        return []
    moved = dict(zip(places, (at for _, at in sorted(zip(keys, places, strict=True))), strict=True))
    return [picks[moved.get(at, at)] for at in range(len(picks))]


def _sort_keys(listing: Listing, entries: Sequence[Entry], positions: list[int], size: int) -> Sequence[Any] | None:
    """Ranks decide, then scores, then the order written."""
    label, as_given, as_written = listing.label, positions == sorted(positions), range(len(entries))
    ranks, scores, values = ([getattr(each, name) for each in entries] for name in ("rank", "score", "value"))
    # Numbers that are the candidates' own say nothing of rank.
    if None not in ranks and ranks != [position + 1 for position in positions]:
        return ranks
    if None in scores and None not in values and len(values) > 1:
        if SCORE.search(label) or sorted(values) != [at + 1 for at in as_written]:
            scores = values
        elif "rank" in label.lower():
            return values
        else:  # ranks or scores: either way the order written, if they run in step with it
            return as_written if not as_given and values in (sorted(values), sorted(values)[::-1]) else None
    if len(scores) - scores.count(None) > 1 and (as_given or None not in scores):
        keys = [math.inf if score is None else -score for score in scores]
        says_nothing = as_given and len(keys) == size and len(set(keys)) == 1 and None in ranks
        contradicts_order = listing.is_ordered and not as_given and keys != sorted(keys)
        return None if says_nothing or contradicts_order else keys
    is_notes = bool(_NOTES.search(label)) and not RANKING.search(label)
    is_verdicts = (None in ranks and not listing.is_ordered) or all(_VERDICT.search(each.note) for each in entries)
    return None if (is_notes or is_verdicts) and _is_commentary(listing, size) else as_written


def _placed(entries: Sequence[Entry]) -> list[Pick]:
    """Candidates that share a title are taken in turn."""
    picks, taken = [], set[int]()
    for entry in entries:
        position = next((each for each in entry.positions if each not in taken), (*entry.positions, STRAY)[0])
        picks.append((entry.written, position))
        taken.add(position)
    return picks
