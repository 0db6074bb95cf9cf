"""The prompted recommenders and the baselines."""

from evorec.recommenders._baselines import BASELINES, MostPop, check_baseline, fit_baseline
from evorec.recommenders._bm25 import TextIndex
from evorec.recommenders._chat import RANKING_CONTRACT, ChatRecommender, request_text
from evorec.recommenders._display import Display, worked_examples
from evorec.recommenders._local import LikelihoodRecommender
from evorec.recommenders._order_blind import Baseline, Scores
from evorec.recommenders._own_template import OwnTemplateRecommender
from evorec.recommenders._pipeline import Pipeline, PipelineModel, PipelineRecommender, Ranked, accepts
from evorec.recommenders._pointwise import PointwiseRecommender
from evorec.recommenders._protocol import Recommender, as_ranking, ranked
from evorec.recommenders._shuffled import Shuffled

__all__ = [
    "BASELINES",
    "RANKING_CONTRACT",
    "Baseline",
    "ChatRecommender",
    "Display",
    "LikelihoodRecommender",
    "MostPop",
    "OwnTemplateRecommender",
    "Pipeline",
    "PipelineModel",
    "PipelineRecommender",
    "PointwiseRecommender",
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
    "request_text",
    "worked_examples",
]
