"""Measures of rankings and fronts, and their uncertainty."""

from evorec.metrics._beyond_utility import across_users, cand_dif
from evorec.metrics._exposure import coverage, gini
from evorec.metrics._forecasts import CalibrationBin, ForecastScorer
from evorec.metrics._fronts import best_subset, dominates, hypervolume, knee, pareto_ranks
from evorec.metrics._intervals import (
    Estimate,
    gains_and_losses,
    mean_estimate,
    side_of,
    signed,
    t_quantile,
    wilson_estimate,
    with_signs,
)
from evorec.metrics._novelty import average_popularity, self_information, serendipity
from evorec.metrics._paired import enough_differ, heavy_tailed_estimate, paired_estimate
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
from evorec.metrics._sequential import Difference, between_users, is_skewed, users_to_decide, within_users
from evorec.metrics._similarity import entropy, homogenisation, jaccard
from evorec.metrics._verdict import LARGEST_MARGIN, Verdict, judge, margin_of
