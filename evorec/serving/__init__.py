"""Writing an export, ranking with one, and testing it online."""

from evorec.serving._assignment import Served, team_draft
from evorec.serving._export import chosen_prompt, write_export
from evorec.serving._online import read_test
from evorec.serving._ranker import ExportedRanker, RankingFailed, load_export
from evorec.serving._reading import read_export
