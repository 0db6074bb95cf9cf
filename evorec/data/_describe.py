"""A data set in figures, for the `data` command."""

from dataclasses import asdict

import numpy as np
from pydantic import BaseModel

from evorec.data._dataset import Dataset, Reading
from evorec.data._split import Split


class Lengths(BaseModel):
    """Interactions for each user, the held-out one included."""

    min: int
    median: float
    mean: float
    max: int


class Counts(BaseModel):
    users: int
    items: int
    interactions: int


class DataSummary(Counts):
    """`users`, `items`, `interactions` and `rows` are as read. The other figures describe what was `kept`."""

    name: str
    rows: int
    dropped: dict[str, int]  # rows, by reason
    kept: Counts
    density: float
    history_length: Lengths
    long_tail_items: int  # outside the most popular fifth
    long_tail_share: float  # of interactions
    categories: int
    reviews: int
    rejections: int = 0  # low ratings, or items shown and not clicked
    candidate_lists: int = 0  # the requests of an impression log
    events: dict[str, int] = {}  # rows, by kind of event
    choice_events: list[str] = []
    held_out: int = 0  # of the interactions kept
    item_attributes: list[str] = []
    user_attributes: list[str] = []
    items_with_several_titles: int
    users_tied_at_last: int
    has_timestamps: bool
    has_given_candidates: bool
    fingerprint: str
    notes: list[str]
    warnings: list[str]


def describe(dataset: Dataset) -> DataSummary:
    lengths = np.diff(dataset.offsets)
    chosen = np.bincount(dataset.items, minlength=len(dataset.item_ids))
    kept = Counts(users=len(lengths), items=int(np.count_nonzero(chosen)), interactions=len(dataset.items))
    reading = dataset.reading or Reading(kept.interactions, kept.users, kept.items, kept.interactions)
    split = Split(dataset, seed=0)
    long_tail = chosen[~split.head]
    return DataSummary(
        name=dataset.name,
        **asdict(reading),
        kept=kept,
        density=kept.interactions / max(1, kept.users * kept.items),
        history_length=Lengths(
            min=int(lengths.min()), median=np.median(lengths), mean=lengths.mean(), max=int(lengths.max())
        ),
        long_tail_items=int(np.count_nonzero(long_tail)),
        long_tail_share=long_tail.sum() / max(1, kept.interactions),
        categories=len(split.category_names),
        reviews=sum(map(bool, dataset.reviews or ())),
        rejections=int((log.found.rows["rating"] < log.scale.like).sum()) if (log := dataset.responses) else 0,
        held_out=kept.interactions - int(split.training_lengths.sum()),
        item_attributes=dataset.item_attributes.names,
        user_attributes=dataset.user_attributes.names,
        has_timestamps=dataset.has_timestamps,
        has_given_candidates=bool(dataset.given_candidates),
        fingerprint=dataset.fingerprint,
        notes=list(dataset.notes),
        warnings=list(dataset.warnings),
    )
