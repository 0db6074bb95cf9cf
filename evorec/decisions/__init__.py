"""From scores to a verdict: one prompt to ship, the differences that are significant, or a gate."""

from evorec.decisions._comparison import OVER_ROUNDS, compared, no_reranking, tail_of
from evorec.decisions._confirmation import confirm
from evorec.decisions._criteria import Criteria, ceilings
from evorec.decisions._gate import gate, refuse_lone_seed
from evorec.decisions._limits import parse_limits, unscored
from evorec.decisions._online_plan import online_plan
from evorec.decisions._segments import groups_of
from evorec.decisions._wording import (
    best_on_test,
    carry_over_line,
    changes,
    credit_line,
    no_reranking_line,
    real_line,
    segment_losses,
    terms,
)
