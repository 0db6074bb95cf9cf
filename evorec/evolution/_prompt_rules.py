"""The seed prompt, and what makes a written prompt unfit to join a search."""

from collections.abc import Iterable

from evorec._text import words

# The four steps of RSBench's example prompt: group, infer intents, pick one, rank by it.
DEFAULT_PROMPT = (
    "Sort the user's past items into groups that belong together. Work out what the user wanted from each "
    "group. Decide which of those interests is the user's strongest. Rank the candidates by how well they "
    "fit that interest."
)

_SHORTEST_TELLING_TITLE = 12  # characters; shorter titles, such as "Big Fish", are everyday words
_LONGEST_TITLE_WORDS = 12


class PromptRules:
    """Turns away prompts that bloat, and prompts that quote the catalogue.

    A quoted title can only help with the search users who chose it, and it would make the result look
    better than it is. Titles that the seed prompt already holds are allowed.
    """

    def __init__(self, longest: int, titles: Iterable[str], seed_prompt: str) -> None:
        self._longest = longest
        names = (words(title.split(" (")[0].removesuffix(", The"))[:_LONGEST_TITLE_WORDS] for title in titles)
        self._titles = {" ".join(name) for name in names if len(name) > 1}
        self._titles = {title for title in self._titles if len(title) >= _SHORTEST_TELLING_TITLE}
        self._titles -= _phrases(seed_prompt)

    def flaw(self, prompt: str) -> str | None:
        if not words(prompt):
            return "empty"
        if len(prompt) > self._longest:
            return "overlong"
        return "quotes_titles" if self._titles & _phrases(prompt, capitalised=True) else None


def _phrases(text: str, *, capitalised: bool = False) -> set[str]:
    """Runs of words. A title is only taken as quoted where a capital follows its first word."""
    tokens = [(word, token.lstrip("\"'(“‘")[:1].isupper()) for token in text.split() for word in words(token)]  # noqa: RUF001
    runs = (
        tokens[start : start + length]
        for start in range(len(tokens))
        for length in range(2, min(_LONGEST_TITLE_WORDS, len(tokens) - start) + 1)
    )
    return {" ".join(word for word, _ in run) for run in runs if not capitalised or any(upper for _, upper in run[1:])}
