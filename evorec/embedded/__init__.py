"""The free stand-in for a language model: a sentence encoder as agent, recommender and operator."""

from evorec.embedded._instructions import load_reader
from evorec.embedded._policy import EmbeddedPolicy
from evorec.embedded._recommender import EmbeddedRecommender
from evorec.embedded._variation import EmbeddedVariation
