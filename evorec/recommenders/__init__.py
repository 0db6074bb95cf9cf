"""The prompted recommenders and the baselines."""

from evorec.recommenders._baselines import BASELINES, Baseline, Scores, check_baseline, fit_baseline
from evorec.recommenders._bm25 import TextIndex
from evorec.recommenders._candidates import CandidateSource, Retriever, candidate_source
from evorec.recommenders._display import Display, worked_examples
from evorec.recommenders._pipeline import Pipeline, PipelineModel, PipelineRecommender, Ranked, accepts
from evorec.recommenders._prompted import prompted
from evorec.recommenders._protocol import (
    AnyRecommender,
    BatchRecommender,
    Rankings,
    Recommender,
    as_ranking,
    rank_all,
    ranked,
)
from evorec.recommenders._shuffled import Shuffled
