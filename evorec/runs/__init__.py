"""The record of a run: settings, prompts, scores and the call journal."""

from evorec.runs._database import create_database, open_database
from evorec.runs._files import write_whole
from evorec.runs._frames import read_events, read_scores, shown_items
from evorec.runs._journal import CHECK, Attempt, Call, Journal, UsageReport, total_cost
from evorec.runs._run import (
    GenerationRow,
    PromptRow,
    Run,
    ScoreRow,
    continue_run,
    create_run,
    read_run,
    refuse_existing,
)

__all__ = [
    "CHECK",
    "Attempt",
    "Call",
    "GenerationRow",
    "Journal",
    "PromptRow",
    "Run",
    "ScoreRow",
    "UsageReport",
    "continue_run",
    "create_database",
    "create_run",
    "open_database",
    "read_events",
    "read_run",
    "read_scores",
    "refuse_existing",
    "shown_items",
    "total_cost",
    "write_whole",
]
