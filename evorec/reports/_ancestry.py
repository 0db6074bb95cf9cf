"""How a prompt descends from the seed, word by word."""

import re
from collections.abc import Iterable
from difflib import SequenceMatcher
from typing import Literal, NamedTuple

from evorec.metrics import jaccard
from evorec.runs import PromptRow

_WORD = re.compile(r"\S+\s*")
_MOST_STEPS = 20


class Piece(NamedTuple):
    change: Literal["kept", "removed", "added"]
    text: str


class Step(NamedTuple):
    """`pieces` lead from `parent` to `child`. `mates` are the child's other parents."""

    child: PromptRow
    parent: int
    mates: list[int]
    pieces: list[Piece]


def word_difference(before: str, after: str) -> list[Piece]:
    old, new = _WORD.findall(before), _WORD.findall(after)
    pieces = []
    for tag, a, b, c, d in SequenceMatcher(None, before.split(), after.split()).get_opcodes():
        if tag == "equal":
            pieces.append(Piece("kept", "".join(new[c:d])))
        else:
            pieces += [Piece("removed", "".join(old[a:b])), Piece("added", "".join(new[c:d]))]
    return [piece for piece in pieces if piece.text]


class Ancestry:
    def __init__(self, prompts: Iterable[PromptRow]) -> None:
        self.prompts = {row.id: row for row in prompts}
        self._steps: dict[int, Step] = {}  # a front's prompts share most of their ancestors

    def line(self, prompt: int) -> list[Step]:
        """The latest steps that led to the prompt, oldest first, always through the parent that it resembles most."""
        steps: list[Step] = []
        while len(steps) < _MOST_STEPS and (child := self.prompts.get(prompt)) and child.parents:
            if prompt not in self._steps:
                self._steps[prompt] = self._step(child)
            steps.append(self._steps[prompt])
            prompt = steps[-1].parent
        return steps[::-1]

    def _step(self, child: PromptRow) -> Step:
        words = set(child.text.split())
        parent = max(child.parents, key=lambda each: jaccard(words, set(self.prompts[each].text.split())))
        mates = [each for each in child.parents if each != parent]
        return Step(child, parent, mates, word_difference(self.prompts[parent].text, child.text))
