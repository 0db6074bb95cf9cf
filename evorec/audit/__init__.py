"""Probes of a recommender's failures, after Jiang et al., "Beyond Utility"."""

from evorec.audit._auditor import Auditor
from evorec.audit._cases import ABSENT, Member, recall_pool
from evorec.audit._results import Comparison, Findings, Hallucinations, Sample, Variant
from evorec.audit._sample import SIGNIFICANCE, draw_sample

__all__ = [
    "ABSENT",
    "SIGNIFICANCE",
    "Auditor",
    "Comparison",
    "Findings",
    "Hallucinations",
    "Member",
    "Sample",
    "Variant",
    "draw_sample",
    "recall_pool",
]
