"""What an audit finds. HR and NDCG are at the audit's K, and every estimate has a 95% interval."""

from typing import Literal

from pydantic import BaseModel

from evorec.metrics import Estimate


class Accuracy(BaseModel):
    hr: Estimate
    ndcg: Estimate


class HistoryPoint(Accuracy):
    """Accuracy when at most `length` past items are shown. Every point has the same users.

    `full` counts those whose history is at least that long.
    """

    length: int
    full: int


class PositionPoint(Accuracy):
    """Accuracy with the target moved to `position` among the candidates, counted from 1."""

    position: int


class PositionBias(BaseModel):
    """On the `users` whose candidates hold the target. `curve` starts at position 1; it is flat without bias."""

    users: int
    cand_dif: Estimate
    at_random: Accuracy
    curve: list[PositionPoint]


class Variant(Accuracy):
    """`gain` is the difference in NDCG from the first variant of its group, paired by user; null for the first."""

    gain: Estimate | None


class Profiles(BaseModel):
    """`shown` has the keys history, profile and both. `unusable` is the share of users who got no profile."""

    shown: dict[str, Variant]
    unusable: Estimate
    examples: list[str]


class Hallucinations(BaseModel):
    """Faults in `answers` usable answers that hold `titles` titles, counted before any repair.

    `faults` has not_in_catalogue, not_a_candidate and repeated, as shares of the titles written, and
    left_out, as a share of the candidates asked for. `counts` has the same keys, `examples` the first three.
    `grounding` has none, random, bm25 and embedding; the last is null if the encoder cannot be loaded.
    """

    answers: int
    titles: int
    unusable: Estimate
    faults: dict[str, Estimate]
    counts: dict[str, int]
    examples: dict[str, list[str]]
    grounding: dict[str, Variant | None]


class Findings(BaseModel):
    """The audit of one recommender. `subject` is a prompt's text or a recommender's name.

    `metrics` holds the 13 measures, cand_dif and hallucination. `unusable` is the share of rankings
    with nothing to use. Where a probe is null, `skipped` says why, under the name that `--probes`
    takes (history, position, profile, hallucination) or under embedding, for that grounding.
    """

    kind: Literal["prompt", "recommender"]
    subject: str
    metrics: dict[str, Estimate | None]
    unusable: Estimate
    history: list[HistoryPoint] | None = None
    position: PositionBias | None = None
    profile: Profiles | None = None
    hallucination: Hallucinations | None = None
    skipped: dict[str, str] = {}


class Comparison(Findings):
    """A baseline on the same users and candidates.

    `difference` is the audited recommender's score less this one's, paired by user, for each metric
    that is a mean over users.
    """

    difference: dict[str, Estimate]


class Sample(BaseModel):
    """`users` out of `population`, accepted at draw number `draws`.

    `p_values` are those of Kolmogorov-Smirnov tests on history_length and target_popularity.
    """

    users: int
    population: int
    draws: int
    p_values: dict[str, float]
