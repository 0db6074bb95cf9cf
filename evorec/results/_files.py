"""What the commands that only write a file return."""

from evorec.results._base import Described
from evorec.results._online import OnlinePlan

EXPORT_NAME = "export.json"


class ExamplesResult(Described):
    """Where the training examples are. Each holds the items of one of the `search_users`."""

    file: str
    examples: int
    search_users: int


class ExportResult(Described):
    """`export` and `front` are the paths of export.json and front.csv. `summary` compares the prompt with the seed."""

    export: str
    front: str
    prompt_id: int
    prompt: str
    reason: str
    summary: str
    warnings: list[str]
    template: str | None = None  # the path of a user's own template, as evolved
    request: dict[str, bool | int | str] = {}  # what the search chose besides the wording
    plan: OnlinePlan | None = None  # of an online test against the seed
