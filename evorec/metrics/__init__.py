"""Measures of rankings and fronts, and their uncertainty."""

from evorec.metrics._beyond_utility import across_users, cand_dif
from evorec.metrics._exposure import coverage, gini
from evorec.metrics._forecasts import CalibrationBin, ForecastScorer
from evorec.metrics._fronts import best_subset, dominates, hypervolume, knee, pareto_ranks
from evorec.metrics._intervals import Estimate, mean_estimate, signed, t_quantile, wilson_estimate
from evorec.metrics._novelty import average_popularity, self_information, serendipity
from evorec.metrics._paired import heavy_tailed_estimate, paired_estimate
from evorec.metrics._ranking import (
    Targets,
    category_diversity,
    chance_of_hit,
    discounted_share,
    hit,
    intra_list_diversity,
    long_tail_share,
    ndcg,
    recall,
    reciprocal_rank,
    target_ranks,
)
from evorec.metrics._resampling import level_error, rank_correlation, resampled_estimate
from evorec.metrics._similarity import entropy, homogenisation, jaccard
from evorec.metrics._verdict import LARGEST_MARGIN, Verdict, is_sure_loss, judge, margin_of

__all__ = [
    "LARGEST_MARGIN",
    "CalibrationBin",
    "Estimate",
    "ForecastScorer",
    "Targets",
    "Verdict",
    "across_users",
    "average_popularity",
    "best_subset",
    "cand_dif",
    "category_diversity",
    "chance_of_hit",
    "coverage",
    "discounted_share",
    "dominates",
    "entropy",
    "gini",
    "heavy_tailed_estimate",
    "hit",
    "homogenisation",
    "hypervolume",
    "intra_list_diversity",
    "is_sure_loss",
    "jaccard",
    "judge",
    "knee",
    "level_error",
    "long_tail_share",
    "margin_of",
    "mean_estimate",
    "ndcg",
    "paired_estimate",
    "pareto_ranks",
    "rank_correlation",
    "recall",
    "reciprocal_rank",
    "resampled_estimate",
    "self_information",
    "serendipity",
    "signed",
    "t_quantile",
    "target_ranks",
    "wilson_estimate",
]
