"""RSBench's released sessions (Liu et al.), whose histories, candidates and popularity are used as given."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import cache
from typing import Annotated, NamedTuple

import numpy as np
from pydantic import BaseModel, Field, ValidationError

from evorec.data._dataset import Dataset, GivenCandidates, Reading
from evorec.data._files import File, Source
from evorec.data._json import parse_document, parse_literal
from evorec.data._tables import MAX_FIELD
from evorec.data._values import clean_line
from evorec.errors import InputError
from evorec.keyed import stable_hash
from evorec.text import one_line

_Text = Annotated[str, Field(max_length=MAX_FIELD)]
_SESSION_KEY = re.compile(rb'"(input|candidate_set|target_index)"\s*:')
_HISTORY = re.compile(r"[^[]*\[(.*?)\]\s*Candidate\sset", re.DOTALL | re.IGNORECASE)


class _Session(BaseModel, defer_build=True):
    input: _Text
    candidate_set: list[_Text]
    target_index: int
    category_list: list[list[_Text] | _Text]
    rating_list: list[Annotated[int, Field(ge=0, lt=2**53)]]
    popular_list: list[bool]


class _Card(NamedTuple):
    """All that the files say of an item. `twin` counts identical cards earlier among the candidates."""

    title: str
    categories: tuple[str, ...] = ()
    popularity: int = 0
    head: bool = False
    twin: int = 0


class _Parsed(NamedTuple):
    history: list[str]
    candidates: list[_Card]
    target: int


def session_files(source: Source) -> list[File]:
    """The source's RSBench files, if it has any."""
    starts = ((file, file.peek().replace(b"\0", b"")) for file in source.chosen if file.suffix == ".json")
    return [file for file, start in starts if len(set(_SESSION_KEY.findall(start))) > 1]


def choose_files(files: Sequence[File]) -> tuple[File, File | None]:
    """A folder's largest file for search, and its largest valid* file for the test."""
    by_size = sorted(files, key=lambda file: -file.stored_bytes)
    search = [file for file in by_size if not file.key.startswith("valid")]
    held_out = [file for file in by_size if file not in search]
    return (search[0], next(iter(held_out), None)) if search else (held_out[0], None)


def read_rsbench(name: str, search: File, test: File | None, encoding: str) -> Dataset:
    sessions = _read_sessions(search, encoding, "session")
    if test:
        sessions |= _read_sessions(test, encoding, "test")
    usable = {user: session for user, session in sessions.items() if session.history}
    if not usable:
        raise InputError(f"No session of {search} has a history. Pass a file in RSBench's layout.")

    cards = {card for session in sessions.values() for card in session.candidates}
    # A history gives only titles. Each stands for the most popular candidate that bears it, if any does.
    by_title = {card.title: card for card in sorted(cards, key=lambda c: (c.popularity, -c.twin, c))}
    chosen = {
        user: [*(by_title.get(title) or _Card(title) for title in history), candidates[target]]
        for user, (history, candidates, target) in sessions.items()
    }
    interacted = set().union(*chosen.values())
    ids = {card: f"{stable_hash(*map(str, card)):016x}" for card in cards | interacted}
    catalogue = sorted(ids, key=ids.__getitem__)
    numbers = {card: number for number, card in enumerate(catalogue)}

    searched = {(*s.history, *s.candidates) for user, s in usable.items() if not user.startswith("test")}
    shared = sum((*s.history, *s.candidates) in searched for user, s in usable.items() if user.startswith("test"))
    interactions = sum(map(len, chosen.values()))
    dropped = {"only interaction of its user": len(sessions) - len(usable)} if len(usable) < len(sessions) else {}
    return Dataset(
        name=name,
        user_ids=list(usable),
        item_ids=[ids[card] for card in catalogue],
        titles=[card.title or ids[card] for card in catalogue],
        categories=[card.categories for card in catalogue],
        offsets=np.cumsum([0, *(len(chosen[user]) for user in usable)], dtype=np.int64),
        items=np.array([numbers[card] for user in usable for card in chosen[user]], dtype=np.int32),
        given_candidates={
            user: GivenCandidates(tuple(numbers[card] for card in session.candidates), session.target)
            for user, session in enumerate(usable.values())
        },
        given_popularity=np.array([card.popularity for card in catalogue], dtype=np.int64),
        given_head=np.array([card.head for card in catalogue]),
        given_test_users=np.array([user.startswith("test") for user in usable]) if test else None,
        has_categories=any(card.categories for card in catalogue),
        notes=(f"Sessions for search come from {search}, and for the test from {test}.",) if test else (),
        warnings=(f"{shared:,} test sessions are also search sessions, so are not held out.",) if shared else (),
        reading=Reading(interactions, len(sessions), len(interacted), interactions, dropped),
    )


def _read_sessions(file: File, encoding: str, prefix: str) -> dict[str, _Parsed]:
    entries = parse_document(file.read_utf8(encoding), str(file))
    if not isinstance(entries, list):
        raise InputError(f"{file} is not a JSON list of sessions. Pass a file in RSBench's layout.")
    title_of, category_of = cache(lambda title: clean_line(title, entities=True)), cache(clean_line)
    sessions = {}
    for number, entry in enumerate(entries, 1):
        place = f"Session {number} of {file}"
        session = _validated(entry, place)
        seen: Counter[_Card] = Counter()
        candidates = []
        for title, categories, popularity, head in zip(
            session.candidate_set, session.category_list, session.rating_list, session.popular_list, strict=True
        ):
            listed = [categories] if isinstance(categories, str) else categories
            card = _Card(title_of(title), tuple(map(category_of, listed)), popularity, head)
            candidates.append(card._replace(twin=seen[card]) if card in seen else card)
            seen[card] += 1
        history = list(map(title_of, _history(session.input, place)))
        sessions[f"{prefix}-{number:06}"] = _Parsed(history, candidates, session.target_index - 1)
    return sessions


def _validated(entry: object, place: str) -> _Session:
    try:
        session = _Session.model_validate(entry)
    except ValidationError as error:
        first = error.errors()[0]
        key = first["loc"][0] if first["loc"] else "object"
        cause = f"lacks {key}" if first["type"] == "missing" else f"has a bad {key} ({one_line(first['msg'])})"
        raise InputError(f"{place} {cause}. Pass an RSBench file with full candidate sets.") from None
    size = len(session.candidate_set)
    if {len(session.category_list), len(session.rating_list), len(session.popular_list)} != {size}:
        raise InputError(f"{place} has lists of unequal length. Give each candidate one entry in each.")
    if not 1 <= session.target_index <= size:
        raise InputError(f"{place} has the target_index {session.target_index}. It must be 1 to {size}.")
    return session


def _history(text: str, place: str) -> list[str]:
    """The titles in `1."A",2."B"`, or in Bundle's tuple of that text and a list."""
    match = _HISTORY.match(text)
    listing = match[1].strip() if match else None
    if listing and listing.startswith("("):
        try:
            listing = str(parse_literal(listing.encode())[0])
        except (ValueError, TypeError, IndexError):
            listing = None
    if listing == "":
        return []
    if listing is None or not listing.startswith('1."'):
        raise InputError(f'{place} has no history. Its input needs: Current session interactions: [1."..."].')
    # Titles hold bare quotes and commas, so only the next number in the sequence ends one.
    pieces = re.split(r'(", ?(\d+)\.")', listing[3:].removesuffix('"'))
    titles = [pieces[0]]
    for mark, number, title in zip(pieces[1::3], pieces[2::3], pieces[3::3], strict=True):
        if number == str(len(titles) + 1):
            titles.append(title)
        else:
            titles[-1] += mark + title
    return titles
