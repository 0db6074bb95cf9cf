"""Who gains and who loses: paired differences within groups of users."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from evorec.data import Split
from evorec.metrics import is_sure_loss
from evorec.results import Segment
from evorec.simulations import ScoreTable

HISTORY = "history"
_HISTORY_CUTS = (1 / 3, 2 / 3)
_MOST_GROUPS = 12  # of one column
_FEWEST_USERS = 5  # in a group of its own


class Group(NamedTuple):
    column: str
    name: str
    places: NDArray[np.intp]  # among the users scored


def groups_of(split: Split, users: Sequence[int], columns: Sequence[str]) -> list[Group]:
    """By each column's value and by the length of the history. They depend on no score."""
    attributes = split.dataset.user_attributes
    labelled = {
        name: _by_value([attributes.of(user).get(name, "") for user in users])
        for name in dict.fromkeys(map(attributes.find, columns))
    }
    if len(set(lengths := _by_history(split, users))) > 1:
        labelled.setdefault(HISTORY, lengths)
    return [
        Group(column, name, np.flatnonzero([label == (order, name) for label in labels]))
        for column, labels in labelled.items()
        for order, name in sorted(set(labels))
    ]


def segments(table: ScoreTable, contender: int, groups: Sequence[Group]) -> list[Segment]:
    """The contender less the table's first. A loss is sure after Bonferroni's correction over groups and measures."""
    tests = len(groups) * len(table.objectives)
    found = []
    for group in groups:
        within = ScoreTable(table.objectives, table.values[[0, contender]][:, group.places])
        first, own = within.scaled(table.objectives)
        found.append(
            Segment(
                column=group.column,
                group=group.name,
                users=len(group.places),
                difference=within.differences(1, 0),
                losses=[
                    o.name for at, o in enumerate(table.objectives) if is_sure_loss(own[:, at], first[:, at], tests)
                ],
            )
        )
    return found


def _by_value(values: Sequence[str]) -> list[tuple[int, str]]:
    """The largest groups first, whatever their letter case. Small ones are pooled."""
    spellings = {value.casefold(): value for value, _ in reversed(Counter(values).most_common())}
    counts = Counter(spellings[value.casefold()] for value in values).most_common(_MOST_GROUPS)
    kept = {
        value.casefold(): (order, value or "unknown")
        for order, (value, count) in enumerate(counts)
        if count >= _FEWEST_USERS
    }
    return [kept.get(value.casefold(), (_MOST_GROUPS, "anything else")) for value in values]


def _by_history(split: Split, users: Sequence[int]) -> list[tuple[int, str]]:
    """Thirds, as far as ties allow."""
    lengths = np.array([len(split.training_items(user)) for user in users])
    thirds = np.searchsorted(np.quantile(lengths, _HISTORY_CUTS, method="lower"), lengths)
    spans = {third: (lengths[thirds == third].min(), lengths[thirds == third].max()) for third in set(thirds.tolist())}
    names = {third: f"{low}{f' to {high}' if high > low else ''} long" for third, (low, high) in spans.items()}
    return [(third, names[third]) for third in thirds.tolist()]
