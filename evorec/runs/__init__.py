"""The record of a run: settings, prompts, scores and the call journal."""

from evorec.runs._code import code_digests
from evorec.runs._database import create_database, open_database
from evorec.runs._files import drafted, may_replace, record_as_written, replace_files, stopping_on_full_disk
from evorec.runs._frames import calls_of, read_events, read_scores
from evorec.runs._journal import CHECK, UNUSABLE, Attempt, Call, Journal, UsageLine, UsageReport, total_cost
from evorec.runs._requests import Request
from evorec.runs._resuming import (
    check_inputs,
    differences,
    first_facts,
    forget_scores,
    record_settings,
    refuse_changes,
    resumed_settings,
)
from evorec.runs._run import (
    GenerationRow,
    PromptRow,
    Run,
    continue_run,
    create_run,
    provenance,
    read_run,
    refuse_existing,
)
from evorec.runs._scores import DETAILS, measure_column, measures_of
