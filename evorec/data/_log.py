"""The form that every layout is read into, before it is ordered and filtered."""

from dataclasses import dataclass, field

from evorec.data._tables import Table


@dataclass
class Log:
    """Tables of interactions and of items.

    A row of a later table of `interactions` comes after every row of an earlier one, as in a ready
    split. Within a table, rows are ordered by their "step" column or else their "time" column.
    """

    name: str
    interactions: list[Table]
    items: list[Table] = field(default_factory=list)
    negatives: dict[str, list[str]] = field(default_factory=dict)  # fixed by the files, by user id
    notes: list[str] = field(default_factory=list)
