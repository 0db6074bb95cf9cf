"""Everything that an evolve run scored on its test users, as one list."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from evorec.metrics import Estimate
from evorec.results import EvolveResult, FrontPrompt, Scores
from evorec.text import one_line


@dataclass(frozen=True)
class Entry:
    """`id` is 0 for the seed and None for a baseline, whose `text` is its name."""

    id: int | None
    role: Literal["seed", "front", "baseline"]
    text: str
    test: Scores
    recommended: bool = False
    on_front: FrontPrompt | None = None
    audit: Mapping[str, Estimate | None] | None = None

    @property
    def label(self) -> str:
        return self.text if self.id is None else prompt_label(self.id)

    @property
    def short_label(self) -> str:
        return str(self.id) if self.id else self.label

    @property
    def key(self) -> str:
        """Its name in the page's address."""
        return one_line(self.text) if self.id is None else str(self.id)


def prompt_label(number: int) -> str:
    return f"Prompt {number}" if number else "Seed"


def entries(result: EvolveResult) -> list[Entry]:
    """The seed, the front and the baselines. A seed that is on the front comes once."""
    front = {each.id: each for each in result.front}
    audits = result.audit or {}
    prompts = [
        Entry(
            number,
            "front" if number else "seed",
            scored.prompt,
            scored.test,
            number == result.recommended.id,
            front.get(number),
            audits.get(number),
        )
        for number, scored in {0: result.seed, **front}.items()
    ]
    return prompts + [Entry(None, "baseline", each.prompt, each.test) for each in result.baselines]
