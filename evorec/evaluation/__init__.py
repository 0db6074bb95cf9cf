"""The evaluator: a batch of users goes through retrieve, rank, respond and measure."""

from evorec.evaluation._all_lists import over_all_lists, own_over_all_lists
from evorec.evaluation._built_in import built_in, faults
from evorec.evaluation._details import as_rows
from evorec.evaluation._evaluator import Evaluator
from evorec.evaluation._fidelity import ODDS, TASTE, Agreement, Reversed, at_cut, taste_controls, taste_scores
from evorec.evaluation._goals import goal, is_goal
from evorec.evaluation._measure import Measure, needs_of
from evorec.evaluation._objective import AudienceObjective, Need, Objective, Outcome, measured
from evorec.evaluation._outcomes import Outcomes
from evorec.evaluation._problem import PromptProblem
from evorec.evaluation._response_fidelity import (
    JUDGED_PAGE,
    REAL,
    ByForecast,
    KnownResponses,
    RealEngagement,
    ResponseScores,
    judge_pages,
    losses_to_controls,
    real_engagement,
    response_scores,
)
from evorec.evaluation._table import ScoreTable
from evorec.evaluation._trial import AT_RANDOM, TRANSCRIBED_USERS, FixedLists, MeasuredWorld, Trial, score
