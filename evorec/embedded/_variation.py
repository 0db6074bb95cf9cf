"""The embedded model writes prompts by crossing and mutating sentences."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from evorec.evolution import Feedback
from evorec.keyed import keyed_rng
from evorec.models import Encoder
from evorec.text import sentences

# Each gene is a subject, and its alleles are the stances on it, each in a few wordings that read well after any
# emphasis. A prompt takes one stance on a subject, in this order. Selection tells which stances help.
_GENES = {
    "order": {"given": ("prefer candidates that come early in the order given", "favour the original ranking")},
    "fit": {
        "alike": ("prefer items that match the user's taste", "favour items similar to the user's history"),
        "unlike": ("prefer items unlike the user's history", "favour items unrelated to the user's interests"),
    },
    "recency": {
        "latest": ("prefer items that follow from the user's most recent choices", "favour the user's latest interests")
    },
    "series": {"series": ("prefer items from the same series or franchise", "favour sequels and close follow-ups")},
    "genres": {
        "genres": (
            "favour the genres found in the user's history",
            "prefer items from the categories that the user chooses most",
        )
    },
    "keywords": {
        "keywords": (
            "favour keywords from the user's history",
            "prefer items whose names share words with the user's past items",
        )
    },
    "age": {
        "era": (
            "prefer items from the same era as the user's history",
            "favour the decades that the user usually chooses",
        ),
        "new": ("prefer new releases", "favour modern titles"),
        "old": ("prefer old classics", "favour vintage titles"),
    },
    "popularity": {
        "popular": ("prefer popular items", "favour well-known hits"),
        "niche": ("prefer niche items from the long tail", "favour overlooked hidden gems"),
    },
    "moderation": {"middling": ("prefer moderately popular items", "favour titles of middling popularity")},
    "variety": {
        "varied": ("favour a mix of many different categories", "prefer a diverse list"),
        "uniform": ("prefer a list that keeps to a single category", "prefer items that are similar to one another"),
    },
    # It stays last, to be left out of a search in which nobody makes a remark.
    "remarks": {"heed": ("follow the user's remarks", "favour what the user asks for")},
}
# Stances on different subjects that one instruction cannot hold. The seed's own words count as asking for a fit.
_OWN_WORDS = "own words"
_CLASHES = {
    frozenset(pair)
    for pair in (
        ("popular", "middling"),
        *(("unlike", other) for other in (_OWN_WORDS, "latest", "series", "genres", "keywords", "era")),
    )
}
_EMPHASES = ("Slightly {}.", "{}.", "Strongly {}.")
_MOST_PASSAGES = 8
_FOCUS = 12  # how sharply feedback favours the ideas nearest in meaning to its aim
_RELATED = 0.4  # the cosine below which an aim, such as brevity, calls for no idea
_HEEDED = 0.25  # the share of children that take a sentence which has helped elsewhere
_MOVES = {"add": 0.5, "emphasise": 0.25, "drop": 0.25}
_REFERS_BACK = re.compile(
    r"^(?:\d+[.)]|[-*]|and|but|or|so)(?!\w)|\b(?:th(?:is|at|ese|ose|em|ey|eir|en)|its?|each|such|same|both|others?|"
    r"rest|remaining|former|latter|above|also|next|finally|lastly|second|third|afterwards|instead|otherwise|however)\b",
    re.IGNORECASE,
)


class _Passage(NamedTuple):
    """What is kept or dropped whole. Sorted, passages read in order: the seed's first, then gene by gene."""

    locus: int
    stance: str
    text: str
    wording: str = ""  # without its emphasis; empty for the seed's own words


_IDEAS = [
    (locus, stance, wordings) for locus, stances in enumerate(_GENES.values()) for stance, wordings in stances.items()
]
_PHRASEBOOK = {
    text: _Passage(locus, stance, text, wording)
    for locus, stance, wordings in _IDEAS
    for wording in wordings
    for text in (emphasis.format(wording).capitalize() for emphasis in _EMPHASES)
}


class EmbeddedVariation:
    """`aims` says in words what raises each objective. Without an `example`, prompts start from nothing."""

    def __init__(self, encoder: Encoder, example: str | None, aims: Mapping[str, str]) -> None:
        self._example = _passages(example or "")
        self._own_words = [passage for passage in self._example if not passage.wording]
        self._ideas = len(_IDEAS) - (not any("remarks" in aim for aim in aims.values()))
        ideas = encoder.encode([wordings[0] for *_, wordings in _IDEAS[: self._ideas]])
        self._cosines = {name: encoder.encode(aim.split("; ")) @ ideas.T for name, aim in aims.items()}

    async def initial(self, draw: str) -> str:
        rng = keyed_rng("initial", draw)
        prompt = [passage for passage in self._example if rng.random() < 0.5]
        for _ in range(rng.integers(1, 4)):
            prompt = _with_idea(prompt, int(rng.integers(self._ideas)), rng)
        return _written(prompt)

    async def child(self, parents: tuple[str, str], feedback: Feedback | None, draw: str) -> str:
        rng = keyed_rng("child", draw)
        prompt = _crossed(*map(self._read, parents), rng=rng)
        return _written(self._mutated(self._aimed(prompt, feedback, rng) if feedback else prompt, rng))

    def _read(self, prompt: str) -> list[_Passage]:
        said = sentences(prompt)
        whole = f" {' '.join(said)} "
        kept = [passage for passage in self._own_words if f" {passage.text} " in whole]
        known = {sentence for passage in kept for sentence in sentences(passage.text)}
        return kept + _passages("\n".join(sentence for sentence in said if sentence not in known))

    def _aimed(self, prompt: list[_Passage], feedback: Feedback, rng: np.random.Generator) -> list[_Passage]:
        """What has harmed the objective may go. In comes what has helped it, or an idea close to part of its aim."""
        prompt = [each for each in prompt if each.text not in feedback.harmed or rng.random() < 0.5] or prompt
        helpful = [_PHRASEBOOK[each] for each in feedback.helped if each in _PHRASEBOOK]
        if (lacking := [each for each in helpful if each not in prompt]) and rng.random() < _HEEDED:
            return _with(prompt, lacking[rng.integers(len(lacking))])
        cosines = rng.choice(self._cosines[feedback.push])
        if cosines.max() < _RELATED:
            return prompt
        return _with_idea(prompt, int(np.argmax(_FOCUS * cosines + rng.gumbel(size=self._ideas))), rng)

    def _mutated(self, prompt: list[_Passage], rng: np.random.Generator) -> list[_Passage]:
        move = rng.choice(list(_MOVES), p=list(_MOVES.values()))
        ours = [place for place, passage in enumerate(prompt) if passage.wording]
        if len(prompt) >= _MOST_PASSAGES or (move == "drop" and len(prompt) > 1):
            del prompt[rng.integers(len(prompt))]
        elif move == "emphasise" and ours:
            place = rng.choice(ours)
            prompt[place] = _emphasised(prompt[place].wording, rng)
        else:
            return _with_idea(prompt, int(rng.integers(self._ideas)), rng)
        return prompt


def _passages(prompt: str) -> list[_Passage]:
    """A sentence that may refer back, as "those interests" does, stays with all of the own words before it."""
    said = sentences(prompt)
    own: list[str] = []
    for sentence in (each for each in said if each not in _PHRASEBOOK):
        if own and (_REFERS_BACK.search(sentence) or own[-1].endswith(":")):
            own = [" ".join([*own, sentence])]
        else:
            own.append(sentence)
    passages = [_Passage(place - len(own), _OWN_WORDS, text) for place, text in enumerate(own)]
    return passages + [_PHRASEBOOK[each] for each in said if each in _PHRASEBOOK]


def _crossed(first: Sequence[_Passage], second: Sequence[_Passage], *, rng: np.random.Generator) -> list[_Passage]:
    """Uniform crossover, gene by gene."""
    ours, theirs = ({passage.locus: passage for passage in parent} for parent in (first, second))
    child: list[_Passage] = []
    for locus in ours | theirs:
        if passage := (ours if rng.random() < 0.5 else theirs).get(locus):
            child = _with(child, passage)
    return child


def _with_idea(prompt: Sequence[_Passage], idea: int, rng: np.random.Generator) -> list[_Passage]:
    return _with(prompt, _emphasised(str(rng.choice(_IDEAS[idea][2])), rng))


def _with(prompt: Sequence[_Passage], new: _Passage) -> list[_Passage]:
    """The new passage displaces whatever speaks of its subject, or against it."""
    agreeing = (old for old in prompt if old.locus != new.locus and {old.stance, new.stance} not in _CLASHES)
    return [*agreeing, new]


def _emphasised(wording: str, rng: np.random.Generator) -> _Passage:
    return _PHRASEBOOK[str(rng.choice(_EMPHASES)).format(wording).capitalize()]


def _written(prompt: Sequence[_Passage]) -> str:
    """A passage with no full stop keeps its line, or the next would run on from it."""
    return "".join(each.text + (" " if each.text[-1] in ".!?" else "\n") for each in sorted(prompt)).strip()
