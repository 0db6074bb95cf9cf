"""Who gains and who loses: paired differences within groups of users."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from evorec.arrays import Numbers
from evorec.data import Split
from evorec.evaluation import ScoreTable
from evorec.metrics import gains_and_losses
from evorec.results import Segment

HISTORY = "history"
_HISTORY_CUTS = (1 / 3, 2 / 3)
_MOST_GROUPS = 12  # of one column
_FEWEST_USERS = 5  # in a group of its own


class Group(NamedTuple):
    column: str
    name: str
    places: NDArray[np.intp]  # among the users scored


def groups_of(split: Split, users: Numbers, columns: Sequence[str]) -> list[Group]:
    """By each column's value, by whether the customer is new, and by the length of the history. No score has a say."""
    attributes, groups = split.dataset.user_attributes, []
    for column in dict.fromkeys(map(attributes.find, columns)):
        orders, names = zip(*_by_value([attributes.of(user).get(column, "") for user in users.tolist()]), strict=True)
        groups += _groups(column, np.array(orders), dict(zip(orders, names, strict=True)))
    if (is_new := split.is_new[users]).any():
        groups += _groups("customer", is_new.astype(int), {0: "returning", 1: "new"})
    lengths = split.training_lengths[users]
    thirds = np.where(
        is_new,
        -1,
        np.searchsorted(np.quantile(lengths[~is_new | is_new.all()], _HISTORY_CUTS, method="lower"), lengths),
    )
    spans = {
        third: (lengths[thirds == third].min(), lengths[thirds == third].max())
        for third in np.unique(thirds[~is_new]).tolist()
    }
    if len(spans) > 1 and all(each.column != HISTORY for each in groups):
        names_of = {third: f"{low}{f' to {high}' if high > low else ''} long" for third, (low, high) in spans.items()}
        groups += _groups(HISTORY, thirds, names_of)
    return groups


def _groups(column: str, labels: Numbers, names: Mapping[int, str]) -> list[Group]:
    groups = (Group(column, names[label], np.flatnonzero(labels == label)) for label in sorted(names))
    return [each for each in groups if len(each.places)]


def segments(table: ScoreTable, contender: int, groups: Sequence[Group], error_rate: float = 0.05) -> list[Segment]:
    """The contender less the table's first. All groups and measures share the `error_rate`."""
    own = [at for at, each in enumerate(table.measures) if not each.overall]
    measures, values = [table.measures[at] for at in own], table.values[[0, contender]][..., own]
    found = []
    for group in groups:
        within = ScoreTable(measures, values[:, group.places], table.users[group.places])
        difference = within.differences(1, 0, error_rate / 2 / len(groups) / len(own)) if contender else {}
        gains, losses = gains_and_losses(difference, table.minimised)
        found.append(
            Segment(
                column=group.column,
                group=group.name,
                users=len(group.places),
                scores=within.estimates(1),
                difference=difference,
                gains=gains,
                losses=losses,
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
