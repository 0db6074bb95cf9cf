"""User and item agents, after Zhang et al., "AgentCF"."""

from evorec.agents._audience import OWNED_ITEMS, Audience, RankingStrategy
from evorec.agents._batches import Reactions, Reviews, Turn
from evorec.agents._calibrated import CalibratedPolicy
from evorec.agents._chat import ITEM_NOTES_LENGTH, USER_MEMORY_LENGTH, ChatPolicy
from evorec.agents._companions import companion_notes
from evorec.agents._local import LikelihoodPolicy, PointwisePolicy
from evorec.agents._notes import (
    AVOIDS,
    CACHED_MEMORIES,
    CHOSEN_BY,
    CHOSEN_WITH,
    DISLIKES,
    DRAWN_TO,
    FANS_LIKE,
    LIKES,
    REVIEW_LENGTH,
    WROTE,
    Note,
    appended,
    notes,
    read_note,
    with_kinds_replaced,
    with_notes,
)
from evorec.agents._policy import MOST_STARS, AgentPolicy, Calibration
from evorec.agents._records import (
    Choice,
    ChoiceFeedback,
    ItemAgent,
    Reflection,
    Response,
    SessionReview,
    UserAgent,
    Visit,
)
from evorec.agents._response_curve import ResponseCurve
from evorec.agents._response_statistics import ResponseStatistics, Values, statistics_of
from evorec.agents._scoring import ScoringPolicy
from evorec.agents._track_record import PLAIN_SURPRISES, TWIN_EVIDENCE, Notes, item_notes, user_notes

__all__ = [
    "AVOIDS",
    "CACHED_MEMORIES",
    "CHOSEN_BY",
    "CHOSEN_WITH",
    "DISLIKES",
    "DRAWN_TO",
    "FANS_LIKE",
    "ITEM_NOTES_LENGTH",
    "LIKES",
    "MOST_STARS",
    "OWNED_ITEMS",
    "PLAIN_SURPRISES",
    "REVIEW_LENGTH",
    "TWIN_EVIDENCE",
    "USER_MEMORY_LENGTH",
    "WROTE",
    "AgentPolicy",
    "Audience",
    "CalibratedPolicy",
    "Calibration",
    "ChatPolicy",
    "Choice",
    "ChoiceFeedback",
    "ItemAgent",
    "LikelihoodPolicy",
    "Note",
    "Notes",
    "PointwisePolicy",
    "RankingStrategy",
    "Reactions",
    "Reflection",
    "Response",
    "ResponseCurve",
    "ResponseStatistics",
    "Reviews",
    "ScoringPolicy",
    "SessionReview",
    "Turn",
    "UserAgent",
    "Values",
    "Visit",
    "appended",
    "companion_notes",
    "item_notes",
    "notes",
    "read_note",
    "statistics_of",
    "user_notes",
    "with_kinds_replaced",
    "with_notes",
]
