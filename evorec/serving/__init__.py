"""Writing an export, and ranking with one."""

from evorec.serving._export import write_export
from evorec.serving._ranker import ExportedRanker, RankingFailed, load_export
