"""User and item agents, after Zhang et al., "AgentCF"."""

from evorec.agents._audience import OWNED_ITEMS, Audience, RankingStrategy
from evorec.agents._chat import ITEM_NOTES_LENGTH, USER_MEMORY_LENGTH, ChatPolicy
from evorec.agents._local import LikelihoodPolicy
from evorec.agents._notes import (
    AVOIDS,
    CHOSEN_BY,
    DRAWN_TO,
    FANS_LIKE,
    LIKES,
    REVIEW_LENGTH,
    WROTE,
    appended,
    notes,
    with_notes,
)
from evorec.agents._policy import AgentPolicy, Calibration
from evorec.agents._records import ChoiceFeedback, ItemAgent, Reflection, Response, SessionReview, UserAgent, Visit
from evorec.agents._scoring import ScoringPolicy

__all__ = [
    "AVOIDS",
    "CHOSEN_BY",
    "DRAWN_TO",
    "FANS_LIKE",
    "ITEM_NOTES_LENGTH",
    "LIKES",
    "OWNED_ITEMS",
    "REVIEW_LENGTH",
    "USER_MEMORY_LENGTH",
    "WROTE",
    "AgentPolicy",
    "Audience",
    "Calibration",
    "ChatPolicy",
    "ChoiceFeedback",
    "ItemAgent",
    "LikelihoodPolicy",
    "RankingStrategy",
    "Reflection",
    "Response",
    "ScoringPolicy",
    "SessionReview",
    "UserAgent",
    "Visit",
    "appended",
    "notes",
    "with_notes",
]
