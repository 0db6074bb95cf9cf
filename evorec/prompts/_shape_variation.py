"""Variation of a request's shape beside its wording. No model is needed for the shape, and none is shown it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from evorec.evolution import Feedback, Variation
from evorec.keyed import keyed_rng
from evorec.prompts._brood import Brooding, written
from evorec.prompts._shape import Shape, has_shape, read_shape

_WORDING_KEPT = 0.4  # of children, so that a cheaper shape is also tried with nothing else changed


@dataclass(frozen=True)
class ShapeVariation(Brooding):
    """`choices` holds the values that each field of a Shape may take, with None for the run's own."""

    wording: Variation[str]
    choices: Mapping[str, Sequence[Any]]
    seed: Shape

    async def brood(
        self, parents: tuple[str, str] | None, feedback: Feedback | None, draw: str, count: int
    ) -> list[str]:
        wordings = (read_shape(parents[0])[0], read_shape(parents[1])[0]) if parents else None
        shapes = [read_shape(parent)[1] for parent in parents or ()]
        if wordings and self.choices and keyed_rng("kept", draw).random() < _WORDING_KEPT:
            texts: Sequence[str | None] = [wordings[0]] * count
        else:
            texts = await written(self.wording, wordings, feedback, draw, count)
        # What is no text is passed on, for the rules to name.
        return [
            self._shape(shapes, f"{draw}.{n}").on(text) if isinstance(text, str) else text
            for n, text in enumerate(texts)
            if text is not None and not (isinstance(text, str) and has_shape(text))
        ]

    def _shape(self, parents: Sequence[Shape], draw: str) -> Shape:
        """Each part comes from either parent, and one is drawn afresh. With no parents, all are."""
        rng, names = keyed_rng("shape", draw), list(self.choices)
        values = (
            {name: getattr(parents[int(rng.integers(2))], name) for name in Shape.model_fields}
            if parents
            else dict(self.seed)
        )
        for name in [names[rng.integers(len(names))]] if parents and names else names:
            values[name] = self.choices[name][int(rng.integers(len(self.choices[name])))]
        return Shape(**values)


def shaped_flaw(flaw: Callable[[str], str | None], *, varied: bool) -> Callable[[str], str | None]:
    """The rules apply to the wording, and no operator may choose a shape by writing one."""

    def check(prompt: str) -> str | None:
        if not isinstance(prompt, str) or not has_shape(prompt):
            return flaw(prompt)
        return flaw(read_shape(prompt)[0]) if varied else "changes_request"

    return check
