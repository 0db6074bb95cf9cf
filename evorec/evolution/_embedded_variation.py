"""The embedded model writes prompts by crossing and mutating sentences."""

from collections.abc import Mapping, Sequence

import numpy as np

from evorec._keyed import keyed_rng
from evorec._text import sentences
from evorec.evolution._seams import Feedback
from evorec.models._encoder import Encoder

# Each gene is a subject, and its alleles are the stances on it, each in a few wordings. A prompt takes
# one stance on a subject, so it does not contradict itself. Selection tells which stances help.
_GENES = (
    (
        ("prefer items that match the user's taste", "favour items similar to the user's history"),
        ("prefer items unlike the user's history", "favour items unrelated to the user's interests"),
    ),
    (
        ("focus on the user's most recent choices", "follow the user's latest interests"),
        ("focus on the user's earliest choices",),
    ),
    (("prefer items from the same series or franchise", "favour sequels and close follow-ups"),),
    (
        (
            "favour the genres found in the user's history",
            "prefer items from the categories that the user chooses most",
        ),
    ),
    (("favour keywords from the user's history", "prefer items whose names share words with the user's past items"),),
    (("prefer items from the same era as the user's history", "favour the decades that the user usually chooses"),),
    (
        ("prefer popular items", "favour well-known hits", "avoid obscure items"),
        ("prefer niche items from the long tail", "favour overlooked hidden gems", "avoid blockbusters"),
    ),
    (
        ("prefer moderately popular items", "favour titles of middling popularity"),
        ("avoid items of middling popularity",),
    ),
    (
        ("mix many different categories", "keep the list diverse", "avoid repeating the same genre"),
        ("keep to a single category", "make the items similar to one another"),
    ),
    (("prefer new releases", "favour modern titles"), ("prefer old classics", "favour vintage titles")),
    (
        ("prefer items that carry just one genre label", "favour items with a short list of tags"),
        ("prefer items that carry many genre labels", "favour crossover, hybrid items"),
    ),
    (("think step by step", "take your time"),),
)
_IDEAS = [(gene, wordings) for gene, stances in enumerate(_GENES) for wordings in stances]
_EMPHASES = ("Slightly {}.", "{}.", "Strongly {}.")
_MOST_SENTENCES = 8
_FOCUS = 12  # how sharply feedback favours the ideas nearest in meaning to its aim


class EmbeddedVariation:
    """`aims` says in words what raises each objective. Without an `example`, prompts start from nothing."""

    def __init__(self, encoder: Encoder, example: str | None, aims: Mapping[str, str]) -> None:
        self._example = sentences(example or "")
        self._parts = {
            _sentence(wording, emphasis): (gene, wording)
            for gene, wordings in _IDEAS
            for wording in wordings
            for emphasis in range(len(_EMPHASES))
        }
        ideas = encoder.encode([wordings[0] for _, wordings in _IDEAS])
        self._pull = {
            name: np.exp(_FOCUS * (encoder.encode(aim.split("; ")) @ ideas.T).max(axis=0).astype(float))
            for name, aim in aims.items()
        }

    async def initial(self, draw: str) -> str:
        rng = keyed_rng("initial", draw)
        prompt = [sentence for sentence in self._example if rng.random() < 0.5]
        for _ in range(rng.integers(1, 4)):
            prompt = self._with_idea(prompt, int(rng.integers(len(_IDEAS))), rng)
        return " ".join(prompt)

    async def child(self, parents: tuple[str, str], feedback: Feedback | None, draw: str) -> str:
        rng = keyed_rng("child", draw)
        return " ".join(self._mutated(self._crossed(*map(sentences, parents), rng=rng), feedback, rng))

    def _crossed(self, first: Sequence[str], second: Sequence[str], *, rng: np.random.Generator) -> list[str]:
        """Uniform crossover. A sentence from elsewhere is a gene of its own."""
        ours, theirs = ({self._gene(sentence): sentence for sentence in parent} for parent in (first, second))
        genes = ((ours if rng.random() < 0.5 else theirs).get(gene) for gene in ours | theirs)
        return [sentence for sentence in genes if sentence]

    def _mutated(self, prompt: list[str], feedback: Feedback | None, rng: np.random.Generator) -> list[str]:
        move = rng.choice(("add", "emphasise", "drop"), p=(0.5, 0.25, 0.25))
        ours = [place for place, sentence in enumerate(prompt) if sentence in self._parts]
        if len(prompt) >= _MOST_SENTENCES or (move == "drop" and len(prompt) > 1):
            del prompt[rng.integers(len(prompt))]
        elif move == "emphasise" and ours:
            place = rng.choice(ours)
            prompt[place] = _sentence(self._parts[prompt[place]][1], int(rng.integers(len(_EMPHASES))))
        else:
            pull = self._pull[feedback.push] if feedback else np.ones(len(_IDEAS))
            return self._with_idea(prompt, int(rng.choice(len(_IDEAS), p=pull / pull.sum())), rng)
        return prompt

    def _with_idea(self, prompt: list[str], idea: int, rng: np.random.Generator) -> list[str]:
        gene, wordings = _IDEAS[idea]
        sentence = _sentence(str(rng.choice(wordings)), int(rng.integers(len(_EMPHASES))))
        return [*(other for other in prompt if self._gene(other) != gene), sentence]

    def _gene(self, sentence: str) -> int | str:
        return self._parts[sentence][0] if sentence in self._parts else sentence


def _sentence(wording: str, emphasis: int) -> str:
    return _EMPHASES[emphasis].format(wording).capitalize()
