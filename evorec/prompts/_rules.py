"""The seed prompt, and what makes a written prompt unfit to join a search."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from evorec.prompts._placeholders import placeholders
from evorec.prompts._prompt import OVERRIDES_LINE, Prompt
from evorec.prompts._template import is_template
from evorec.text import printable, words

# The four steps of RSBench's example prompt: group, infer intents, pick one, rank by it.
DEFAULT_PROMPT = (
    "Sort the user's past items into groups that belong together. Work out what the user wanted from each "
    "group. Decide which of those interests is the user's strongest. Rank the candidates by how well they "
    "fit that interest."
)

_SHORTEST_TELLING_TITLE = 12  # characters; shorter titles, such as "Big Fish", are everyday words


class PromptRules:
    """Turns away prompts that bloat, and prompts that quote the catalogue.

    A quoted title can only help with the search users who chose it, and it would make the result look
    better than it is. Titles that the seed prompt already holds are allowed.
    """

    def __init__(
        self, longest: int, titles: Iterable[str], seeds: Sequence[Prompt], *, filled_in: bool = False
    ) -> None:
        """`filled_in` says that the user's own code gets the prompt, and may rely on its placeholders."""
        self._seed, seed_prompt = seeds[0], "\n".join(each.instructions for each in seeds)
        self._placeholders = set(placeholders(seed_prompt)) if filled_in else None
        self._longest = longest
        self._seed_prompt = seed_prompt
        self._titles: dict[tuple[str, ...], set[tuple[str, ...]]] = defaultdict(set)  # by their first two words
        for title in titles:
            name = tuple(words(title.split(" (")[0].removesuffix(", The")))
            if len(name) > 1 and len(" ".join(name)) >= _SHORTEST_TELLING_TITLE:
                self._titles[name[:2]].add(name)
        self._allowed = self._quoted(seed_prompt)

    def flaw(self, prompt: Prompt) -> str | None:
        """Whatever an operator wrote, only a variant of the seed passes, and only if each new region is fit."""
        if OVERRIDES_LINE.search(prompt.text):
            return "changes_request"
        if not prompt.is_template:
            return self._text_flaw(prompt.text)
        if objection := self._seed.template.objection(prompt.text):
            return objection
        changed = (new for old, new in zip(self._seed.regions, prompt.regions, strict=True) if new != old)
        return next(filter(None, map(self._text_flaw, changed)), None)

    def _text_flaw(self, prompt: str) -> str | None:
        if not words(prompt):
            return "empty"
        if printable(prompt) != prompt:
            return "unprintable"
        if is_template(prompt) and not is_template(self._seed_prompt):
            return "changes_placeholders"
        if self._placeholders not in (None, set(placeholders(prompt))):
            return "changes_placeholders"
        if len(prompt) > self._longest:
            return "overlong"
        return "quotes_titles" if self._quoted(prompt) - self._allowed else None

    def _quoted(self, text: str) -> set[tuple[str, ...]]:
        """A title counts as quoted only where a capital follows its first word."""
        tokens = [(word, not token.islower()) for token in text.split() for word in words(token)]
        plain = tuple(word for word, _ in tokens)
        return {
            title
            for start in range(len(plain))
            for title in self._titles.get(plain[start : start + 2], ())
            if plain[start : start + len(title)] == title
            and any(upper for _, upper in tokens[start + 1 : start + len(title)])
        }
