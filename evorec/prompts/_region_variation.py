"""Variation of a template. An operator only ever writes the inside of one region."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from evorec.evolution import Feedback, Variation
from evorec.keyed import keyed_rng
from evorec.prompts._brood import Brooding, written
from evorec.prompts._template import Template, parse_template

REGION_MARK = "[[THE GUIDANCE GOES HERE]]"


def context_of(template: Template, region: int) -> str:
    """The request as an operator is shown it."""
    marked = [REGION_MARK if at == region else text for at, text in enumerate(template.regions)]
    return Template(template.frozen, tuple(marked)).unmarked


@dataclass(frozen=True)
class RegionVariation(Brooding):
    """Each region has its operator. A child has one region newly written, and each other from either parent."""

    seed: Template
    operators: Sequence[Variation[str]]

    async def brood(
        self, parents: tuple[str, str] | None, feedback: Feedback | None, draw: str, count: int
    ) -> list[str]:
        rng = keyed_rng("region", draw)
        first, second = (parse_template(each).regions for each in parents) if parents else (self.seed.regions,) * 2
        pairs = list(zip(first, second, strict=True))
        at = int(rng.integers(len(pairs)))
        texts = await written(self.operators[at], parents and pairs[at], feedback, draw, count)
        return [self._with([pair[rng.integers(2)] for pair in pairs], at, text) for text in texts if text is not None]

    def _with(self, regions: Sequence[str], at: int, text: str) -> str:
        if not isinstance(text, str):
            return text  # a mistake that the rules will name
        return self.seed.with_regions([*regions[:at], text.strip(), *regions[at + 1 :]])


@dataclass(frozen=True)
class TemplateRules:
    """Whatever an operator wrote, only a variant of the seed passes, and only if each new region is a fit prompt."""

    seed: Template
    region_flaw: Callable[[str], str | None]

    def flaw(self, source: str) -> str | None:
        if not isinstance(source, str):
            return self.region_flaw(source)
        if objection := self.seed.objection(source):
            return objection
        changed = (
            new for old, new in zip(self.seed.regions, parse_template(source).regions, strict=True) if new != old
        )
        return next(filter(None, map(self.region_flaw, changed)), None)
