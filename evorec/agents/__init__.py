"""User and item agents, after Zhang et al., "AgentCF"."""

from evorec.agents import _notes as labels
from evorec.agents._asking import CALLS_FOR_A_REASON, Reason, answer_to, checked_question, item_by_id, item_named, why
from evorec.agents._audience import OWNED_ITEMS, Audience, RankingStrategy
from evorec.agents._borrowing import borrowed_memories
from evorec.agents._chat import ChatPolicy
from evorec.agents._choice_model import (
    FLOORS,
    MOST_STARS,
    TWINS,
    Calibration,
    ChoiceModel,
    for_liking,
    for_picking,
    liking_of,
    log_odds,
)
from evorec.agents._curves import ResponseCurve, fit_logistic, logistic
from evorec.agents._evidence import PLAIN_SURPRISES, Evidence, evidence
from evorec.agents._local import LocalPolicy
from evorec.agents._notes import (
    CACHED_ITEMS,
    CACHED_MEMORIES,
    Notes,
    appended,
    read_notes,
    subjects,
    with_likes,
    with_notes,
    written,
)
from evorec.agents._policy import AgentPolicy, BatchPolicy, choice_model
from evorec.agents._records import (
    Choice,
    ChoiceFeedback,
    ItemAgent,
    Meetings,
    Reactions,
    Reflection,
    Response,
    Reviews,
    SessionReview,
    Turn,
    UserAgent,
    Visit,
    Wish,
)
from evorec.agents._response_statistics import ResponseStatistics, statistics_of
from evorec.agents._summary import Summary, likes_of, summary_of
from evorec.agents._tastes import stances
from evorec.agents._telling import ITEM_NOTES_LENGTH, USER_MEMORY_LENGTH
