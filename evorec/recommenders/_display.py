"""How much of a query a request shows, and in what words."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, Literal

from evorec.data import Item, Query, Show, Split, name
from evorec.prompts import MOST_EXAMPLES, Prompt, RankerSettings
from evorec.settings import AnswerKind, RankingSettings
from evorec.text import one_line

Strategy = Literal["plain", "recency", "in_context"]

_PROFILE_LENGTH = 600
_EXAMPLE_HISTORY = 3


@dataclass(frozen=True)
class Display:
    """The strategies are Hou et al.'s. The parts from `item_format` to `user_columns` are a template's."""

    show: Show = "cards"
    history_length: int = 20
    strategy: Strategy = "plain"
    item_format: str | None = None
    answer: AnswerKind | None = None
    answer_schema: str | None = None
    user_columns: Sequence[str] = ()
    explain: bool = True  # whether a list is asked to come with an explanation
    examples: Sequence[str] = ()

    @classmethod
    def of(cls, settings: RankingSettings | RankerSettings, user_columns: Sequence[str]) -> "Display":
        named: dict[str, Any] = {each.name: getattr(settings, each.name, each.default) for each in fields(cls)}
        named.update(user_columns=tuple(user_columns), examples=tuple(named["examples"]))
        return cls(**named)

    def under(self, prompt: Prompt, split: Split) -> "Display":
        """With the prompt's overrides."""
        changes = {name: value for name, value in prompt.overrides.items() if name not in ("examples", "model")}
        examples = worked_examples(split, prompt.show or self.show)[: prompt.examples] if prompt.examples else ()
        return replace(self, **changes, examples=examples)

    def history(self, query: Query, detail: float = 1.0) -> tuple[Item, ...]:
        length = round(self.history_length * detail**2)
        return query.history[max(0, len(query.history) - length) :]

    def user_lines(self, query: Query, detail: float, profile: str = "") -> list[str]:
        """Everything that is told about the user."""
        history = [name(item, self.show, detail) for item in self.history(query, detail)]
        example = history.pop() if self.strategy == "in_context" and len(history) > 1 else None
        lines = [f"The user's profile: {one_line(profile, int(_PROFILE_LENGTH * detail))}"] if profile else []
        if history:
            lines += ["The user chose these items, oldest first:", *(f"- {item}" for item in history)]
        elif not profile:
            lines.append("Nothing is known of the user's past choices.")
        if example:
            lines.append(f"Given those, the right item to rank first was: {example}. The user then chose it.")
        if history and self.strategy == "recency":
            lines.append(f"The latest choice says most about what comes next: {history[-1]}")
        if query.clicks:
            clicks = query.clicks[-max(1, round(12 * detail)) :]
            lines += ["Clicked in this session:", *(f"- {name(item, self.show, detail)}" for item in clicks)]
        return [*(f"Example: {each}" for each in self.examples[: round(len(self.examples) * detail)]), *lines]


def worked_examples(split: Split, show: Show) -> tuple[str, ...]:
    """From the first search users' training items, so that no example gives away anyone's held-out item."""
    examples: list[str] = []
    for user in map(int, split.search):
        names = [name(item, show) for item in split.items(split.training_items(user)[-_EXAMPLE_HISTORY - 1 :])]
        if len(names) > 1:
            examples.append(f"After {'; '.join(names[:-1])}, another user chose {names[-1]}.")
        if len(examples) == MOST_EXAMPLES:
            break
    return tuple(examples)
