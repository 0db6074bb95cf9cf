"""Variation of a whole prompt. An operator only ever reads and writes the text of one region."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from evorec.concurrency import resolved
from evorec.errors import InputError, Unanswered
from evorec.evolution import BroodVariation, Feedback, Variation
from evorec.keyed import keyed_rng
from evorec.prompts._prompt import OVERRIDES, Prompt

REGION_MARK = "[[THE GUIDANCE GOES HERE]]"
_WORDING_KEPT = 0.4  # of children, so that a cheaper request is also tried with nothing else changed


async def _written(
    operator: Variation[str], parents: tuple[str, str] | None, feedback: Feedback | None, draw: str, count: int
) -> list[str]:
    """In one call, if the operator can. With no parents, they are first variants."""
    texts: Sequence[str | None]
    if count > 1 and isinstance(operator, BroodVariation):
        texts = await operator.brood(parents, feedback, draw, count)
    else:
        draws = [draw, *(f"{draw}.{n}" for n in range(1, count))]
        texts = [
            await resolved(operator.child(parents, feedback, each) if parents else operator.initial(each))
            for each in draws
        ]
    for text in texts:
        if not isinstance(text, str | None):
            raise InputError(f"A variation operator gave {type(text).__name__}. Return the prompt's text, or None.")
    return [text for text in texts if text is not None]


def context_of(prompt: Prompt, region: int) -> str:
    """The rest of a template, as a region's operator is shown it."""
    marked = [REGION_MARK if at == region else text for at, text in enumerate(prompt.regions)]
    return replace(prompt.template, regions=tuple(marked)).unmarked if prompt.is_template else ""


@dataclass(frozen=True)
class PromptVariation:
    """Each region has its operator. A child has one region newly written, and each other from either parent.

    `choices` holds the values that each override may take, with None for the run's own.
    """

    seed: Prompt
    operators: Sequence[Variation[str]]
    choices: Mapping[str, Sequence[Any]] = field(default_factory=dict)

    async def brood(
        self, parents: tuple[Prompt, Prompt] | None, feedback: Feedback | None, draw: str, count: int
    ) -> list[Prompt]:
        if parents and self.choices and keyed_rng("kept", draw).random() < _WORDING_KEPT:
            children = [parents[0]] * count
        else:
            children = await self._reworded(parents, feedback, draw, count)
        return [replace(child, **self._overrides(parents, f"{draw}.{n}")) for n, child in enumerate(children)]

    async def _reworded(
        self, parents: tuple[Prompt, Prompt] | None, feedback: Feedback | None, draw: str, count: int
    ) -> list[Prompt]:
        rng = keyed_rng("region", draw)
        first, second = parents or (self.seed, self.seed)
        pairs = list(zip(first.regions, second.regions, strict=True))
        at = int(rng.integers(len(pairs)))
        try:
            texts = await _written(self.operators[at], parents and pairs[at], feedback, draw, count)
        except Unanswered:  # the search goes on without these children
            return []
        children = []
        for text in texts:
            regions = [pair[rng.integers(2)] for pair in pairs]
            regions[at] = text.strip() if self.seed.is_template else text
            children.append(self.seed.with_regions(regions))
        return children

    def _overrides(self, parents: tuple[Prompt, Prompt] | None, draw: str) -> dict[str, Any]:
        """Each comes from either parent, and one is drawn afresh. With no parents, all are."""
        rng, names = keyed_rng("shape", draw), list(self.choices)
        values = {name: getattr(parents[int(rng.integers(2))], name) for name in OVERRIDES} if parents else {}
        for name in [names[rng.integers(len(names))]] if parents and names else names:
            values[name] = self.choices[name][int(rng.integers(len(self.choices[name])))]
        return values
