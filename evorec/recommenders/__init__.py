"""The prompted recommenders and the baselines."""

from evorec.recommenders._baselines import MostPop, check_baseline, fit_baseline
from evorec.recommenders._bm25 import TextIndex
from evorec.recommenders._chat import ChatRecommender, Display
from evorec.recommenders._local import LikelihoodRecommender
from evorec.recommenders._order_blind import Baseline, Scores
from evorec.recommenders._own_template import OwnTemplateRecommender
from evorec.recommenders._pipeline import Pipeline, PipelineModel, PipelineRecommender, Ranked, accepts
from evorec.recommenders._protocol import Recommender, as_ranking, ranked
from evorec.recommenders._shuffled import Shuffled

__all__ = [
    "Baseline",
    "ChatRecommender",
    "Display",
    "LikelihoodRecommender",
    "MostPop",
    "OwnTemplateRecommender",
    "Pipeline",
    "PipelineModel",
    "PipelineRecommender",
    "Ranked",
    "Recommender",
    "Scores",
    "Shuffled",
    "TextIndex",
    "accepts",
    "as_ranking",
    "check_baseline",
    "fit_baseline",
    "ranked",
]
