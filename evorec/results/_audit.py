"""What the audit command returns."""

from typing import Literal

from evorec.audit import Comparison, Findings, Sample
from evorec.metrics import Estimate
from evorec.results._base import Result


class AuditResult(Result, Findings):
    """The findings on the audited recommender, beside those on each of `baselines`.

    `pool_recall` is the share of users whose retrieved candidates hold a like, which no hit rate can exceed.
    It is null where every list holds one.
    """

    setting: Literal["ranking", "reranking"]
    top_k: int
    candidates: int  # at most, where logged lists differ in length
    chance: float | None = None  # a shuffle's hit rate
    sample: Sample
    pool_recall: Estimate | None = None
    baselines: list[Comparison]
