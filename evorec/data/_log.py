"""The form that every layout is read into, before it is ordered and filtered."""

from dataclasses import dataclass, field

from evorec.data._tables import Table


@dataclass
class Log:
    """Tables of interactions, of items and of users.

    A row of a later table of `interactions` comes after every row of an earlier one, as in a ready split. Within a
    table, rows are ordered by their "sequence", "time" and "order" columns. `impressions` were logged alongside the
    last table, and their times say where they fall among its rows.
    """

    name: str
    interactions: list[Table]
    items: list[Table] = field(default_factory=list)
    users: list[Table] = field(default_factory=list)
    impressions: list[Table] = field(default_factory=list)
    negatives: dict[str, list[str]] = field(default_factory=dict)  # fixed by the files, by user id
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
