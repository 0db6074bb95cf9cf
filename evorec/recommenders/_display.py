"""How much of a query a request shows, and filling a request in."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any, Literal

from evorec.data import Item, Query, Show, Split, card, name, plain_name
from evorec.prompts import MOST_EXAMPLES, ItemFormat, Phrases, Prompt, Request, built_in_request, filled, own_request
from evorec.settings import Answering, AnswerKind
from evorec.text import one_line

_PROFILE_LENGTH = 600
_EXAMPLE_HISTORY = 3
_MOST_CLICKS = 12
_MOST_REMARKS, _REMARK_LENGTH = 8, 200


@dataclass(frozen=True)
class Display:
    """The strategies are Hou et al.'s. The parts from `item_format` to `user_columns` are a template's."""

    show: Show = "cards"
    history_length: int = 20
    strategy: Literal["plain", "recency", "in_context"] = "plain"
    item_format: str | None = None
    answer: AnswerKind | None = None
    answer_key: str | None = None
    answer_schema: str | None = None
    user_columns: Sequence[str] = ()
    explain: bool = True  # whether a list is asked to come with an explanation
    examples: Sequence[str] = ()
    stored: Request | None = field(default=None, compare=False)  # an export's

    @classmethod
    def of(cls, settings: object, user_columns: Sequence[str]) -> "Display":
        """From a run's settings, or an export's."""
        named: dict[str, Any] = {each.name: getattr(settings, each.name, each.default) for each in fields(cls)}
        named.update(user_columns=tuple(user_columns), examples=tuple(named["examples"]))
        return cls(**named)

    def under(self, prompt: Prompt, split: Split) -> "Display":
        """With the prompt's overrides."""
        changes = {name: value for name, value in prompt.overrides.items() if name not in ("examples", "model")}
        examples = worked_examples(split, prompt.show or self.show)[: prompt.examples] if prompt.examples else ()
        return replace(self, **changes, examples=examples)

    def request(self, prompt: Prompt, method: Answering) -> Request:
        if self.stored and (prompt.is_template or self.stored.method == method):
            return self.stored
        if not prompt.is_template:
            return built_in_request(method, explain=self.explain)
        item_format = ItemFormat.of(self.item_format, self.answer)
        return own_request(prompt.template, self.user_columns, item_format, self.answer_key, self.answer_schema)

    def messages(
        self, request: Request, prompt: str, query: Query, detail: float = 1.0, profile: str = ""
    ) -> tuple[str, str]:
        """The system message and the user's. `detail` below 1 shortens them, to fit a short context."""
        count = len(query.candidates)
        if request.item:
            user = {plain_name(column): one_line(value) for column, value in query.user_attributes.items()}
            values = {each: user.get(plain_name(each), "") for each in request.fields}
            values["remarks"] = values.get("remarks") or "\n".join(_remarks(query))  # a user's column comes first
            history = request.item.lines([*self.history(query, detail), *query.clicks])
        else:
            history = self._user_lines(request.phrases, query, detail, profile)
            values = {
                "prompt": prompt.replace("</guidance>", "</ guidance>") if request.method == "list" else prompt,
                "wanted": f"all {count}" if (query.top or count) >= count else f"the best {query.top}",
                "next": "" if history[-1].startswith("- ") else f"\n{request.phrases.next}",
            }
        values["history"] = "\n".join(history)
        if "candidates" in request.fields:
            values["candidates"] = "\n".join(self.candidates(request, query, detail))
        return filled(request.system, values), filled(request.user, values)

    def candidates(self, request: Request, query: Query, detail: float = 1.0) -> list[str]:
        """A line for each."""
        items, show = query.candidates, self.show
        if request.item:
            return request.item.candidates(items)
        if request.method == "list":
            return [f"{number}. {card(item, show, detail)}" for number, item in enumerate(items, 1)]
        if request.method == "likelihood":
            return [name(item, show) for item in items]
        # One word for popularity: a small model makes nothing of a count, and each token is paid for every candidate.
        tiers = ["" if show == "titles" else " (popular)" if item.head else " (niche)" for item in items]
        return [f"Item: {name(item, show)}{tier}" for item, tier in zip(items, tiers, strict=True)]

    def history(self, query: Query, detail: float = 1.0) -> tuple[Item, ...]:
        length = round(self.history_length * detail**2)
        return query.history[max(0, len(query.history) - length) :]

    def _user_lines(self, say: Phrases, query: Query, detail: float, profile: str) -> list[str]:
        history = [name(item, self.show, detail) for item in self.history(query, detail)]
        example = history.pop() if self.strategy == "in_context" and len(history) > 1 else None
        lines = [f"Example: {each}" for each in self.examples[: round(len(self.examples) * detail)]]
        if profile:
            lines.append(f"The user's profile: {one_line(profile, int(_PROFILE_LENGTH * detail))}")
        if history:
            lines += [say.history, *(f"- {item}" for item in history)]
        elif not profile:
            lines.append(say.history_hidden if query.history or query.clicks else say.new_user)
        if example:
            lines.append(filled(say.in_context, {"item": example}))
        if history and self.strategy == "recency":
            lines.append(filled(say.recency, {"item": history[-1]}))
        if query.clicks:
            clicks = query.clicks[-max(1, round(_MOST_CLICKS * detail)) :]
            lines += [say.clicks, *(f"- {name(item, self.show, detail)}" for item in clicks)]
        if query.remarks:
            lines.append(filled(say.remarks, {"remarks": " ".join(f'"{each}"' for each in _remarks(query))}))
        return lines


def _remarks(query: Query) -> list[str]:
    return [one_line(each, _REMARK_LENGTH) for each in query.remarks[-_MOST_REMARKS:]]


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
