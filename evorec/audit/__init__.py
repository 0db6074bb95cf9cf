"""Probes of a recommender's failures, after Jiang et al., "Beyond Utility"."""

from evorec.audit._grounding import METHODS, grounded, is_stray
from evorec.audit._hallucination import tally
from evorec.audit._results import (
    Accuracy,
    Comparison,
    Findings,
    Hallucinations,
    HistoryPoint,
    PositionBias,
    PositionPoint,
    Profiles,
    Sample,
    Variant,
)
from evorec.audit._sample import SIGNIFICANCE, draw_sample
from evorec.audit._variants import PooledRetriever, by_profile, name_titles, with_history_cut, write_profiles, writer
