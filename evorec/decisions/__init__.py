"""From a front to one prompt to ship, and to the verdict in words."""

from evorec.decisions._confirmation import confirm
from evorec.decisions._criteria import Criteria, ceilings
from evorec.decisions._gate import gate, gate_line, refuse_lone_seed, wanting
from evorec.decisions._limits import parse_limits, unscored
from evorec.decisions._segments import Group, groups_of, segments
from evorec.decisions._wording import (
    best_on_test,
    carry_over_line,
    credit_line,
    no_reranking_line,
    real_line,
    segment_losses,
    standings,
    terms,
)
