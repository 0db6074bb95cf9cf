"""What an agent can say from its notes alone: answers to plain questions, and what it wants more or less of."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence

from evorec.agents import _notes as labels
from evorec.agents._notes import groups_of, read_notes, subjects
from evorec.agents._records import ItemAgent, Wish
from evorec.text import listed, sentences, stems, words

_TOLD = 5
_UNWANTED = 0.15  # as a share of a taste; the rules for a wish were chosen on search users of ml-latest-small
_AGAINST = (
    r"(?:hat(?:es?|ing)|dislik\w+|avoid\w*|detests?|loathes?|never|not|no|cannot|\w+n['\u2019]t|bored|tired|sick)\b"
)
_FOR = r"(?:lov|lik|enjoy|prefer|ador|want)\w*"
_TURN = re.compile(rf"[;:]|\b(?:but|though|although|while)\b|(?:,|\band\b)(?= (?:\w+ )?(?:{_AGAINST}|{_FOR}))", re.I)
_NEGATION = re.compile(rf"\b{_AGAINST}", re.I)
_DISLIKES, _LIKES = (labels.DISLIKES, labels.AVOIDS), (labels.CHOOSES_FROM, labels.LIKES)
# The first subject that a question has a word of is the one that it asks about.
_SUBJECTS = {
    "friends? heard recommended": (labels.HEARD,),
    "dislike[sd]? hate[sd]? avoid disappoint\\w* worst least not never t": _DISLIKES,
    "many often": (labels.CHOICES, labels.CHOSE_AGAIN),
    "please[d] picky hard easy rate": (labels.PLEASED_BY, labels.RATES),
    "recent(?:ly)? lately latest last": (labels.LIKES,),
    "people others similar": (labels.PEERS_CHOSE,),
    "like[sd]? love[sd]? enjoy\\w* prefer\\w* favou?rites? tastes? interest\\w* into genres? categor\\w+ kinds? want "
    "looking cho+s\\w+ yourself who watch\\w* read buy bought listen\\w*": _LIKES,
}
# A question with a word beyond these and the subjects' is about something that no note holds.
_FILLERS = """a about all an and any anything are as be been best can could days describe did didn do does don for from
    general had has have how i in is it kind list main me more most much name now of or really s see should so some
    something sort sorts summari[sz]e tell tend that the these to type types usually us what which why with would you
    your ve please things? items? products? titles? films? movies? books? music artists? songs? games? shows? stuff"""
_BEYOND = (
    "That is beyond me: I only have my notes. Ask what I like or dislike, what I chose lately, what my friends "
    "recommended, or why I would take or skip an item."
)


def stances(persona: str) -> list[tuple[str, int]]:
    """Each clause without its negation, and -1 if it had one."""
    parts = (_NEGATION.subn("", part) for sentence in sentences(persona) for part in _TURN.split(sentence))
    return [(" ".join(text.split()), -1 if count % 2 else 1) for text, count in parts if words(text)]


def answer_from_notes(memory: str, question: str) -> str:
    notes, asked = read_notes(memory), words(question)
    shares = {note.subject: note.figure or 0.0 for note in notes[labels.CHOOSES_FROM]}
    named = [group for group in shares if stems(group) <= stems(question)]
    unknown = [word for word in asked if not _is_among(word, *_SUBJECTS, _FILLERS)]
    kinds = next((its for cues, its in _SUBJECTS.items() if any(_is_among(word, cues) for word in asked)), ())
    if not kinds or not stems(" ".join(unknown)) <= stems(" ".join([*named, *subjects(memory, labels.PERSONA)])):
        return _BEYOND
    if named:
        return f"My notes say that {listed(f'{shares[each]:.0%} of what I chose is {each}' for each in named)}."
    told = (labels.PERSONA, *kinds) if kinds in (_LIKES, _DISLIKES) else kinds
    said = [f'"{label}{"; ".join(its[:_TOLD])}"' for label in told if (its := subjects(memory, label))]
    return f"My notes say: {listed(said)}." if said else "My notes say nothing of that."


def wish_from_notes(
    memory: str, page: Sequence[ItemAgent], clicked: Sequence[bool], categories: Sequence[str]
) -> Wish | None:
    """Less of what fills half the page unwanted and unclicked, or else more of the best that it is short of."""
    taste, shown = _taste(memory, categories), Counter(name for each in page for name in each.item.categories)
    taken = {name for each, took in zip(page, clicked, strict=True) if took for name in each.item.categories}
    for name, count in shown.most_common():
        if name not in taken and taste.get(name, 0.0) < (_UNWANTED if 2 * count >= len(page) else 0):
            return Wish(name, False)
    short = [name for name, share in taste.items() if share > shown[name] / len(page)]
    return Wish(max(short, key=taste.__getitem__), True) if short else None


def _taste(memory: str, categories: Sequence[str]) -> dict[str, float]:
    """Each category's share of what the user would choose next, or 1 and -1 if a persona is for or against it.

    What their peers chose tells most of that, and is news to a recommender, which already has their likes.
    """
    notes, taste = read_notes(memory), defaultdict[str, float](float)
    wanted = {note.subject: (note.figure or 0.25) ** 3 for note in (*notes[labels.PEERS_CHOSE], *notes[labels.HEARD])}
    total = sum((wanted := wanted or dict.fromkeys(subjects(memory, labels.LIKES), 1.0)).values())
    for name, weight in ((name, weight) for item, weight in wanted.items() for name in groups_of(item)[0]):
        taste[name] += weight / total
    for clause, sign in (each for note in notes[labels.PERSONA] for each in stances(note.subject)):
        taste |= {name: sign for name in categories if stems(name) and stems(name) <= stems(clause)}
    return {name: share for name, share in taste.items() if name in categories}


def _is_among(word: str, *lists: str) -> bool:
    return bool(re.fullmatch("|".join(" ".join(lists).split()), word))
