"""The prompt that a run starts from when the user gives none."""

from evorec.data import Negatives
from evorec.prompts._prompt import Prompt
from evorec.prompts._rules import DEFAULT_PROMPT

_WEIGH_THE_ORDER = "Prefer candidates that come early in the order given."


def default_prompt(candidates: Negatives) -> Prompt:
    """RSBench's example, and a word on the order of a retriever's list. Any other list comes in no useful order."""
    return Prompt(f"{DEFAULT_PROMPT} {_WEIGH_THE_ORDER}" if candidates == "retrieved" else DEFAULT_PROMPT)
