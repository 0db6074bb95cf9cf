"""Ranking with an exported prompt."""

from evorec.serving._ranker import ExportedRanker, RankingFailed, first_request, load_export

__all__ = ["ExportedRanker", "RankingFailed", "first_request", "load_export"]
