"""Who makes a call, and what it is booked to."""

from typing import NamedTuple

from evorec.models._chat import ChatModel


class UsageTag(NamedTuple):
    """What a call is booked to. `scope` keeps apart the runs of a sweep, which must not share answers.

    An `account` begins the id of each charge, so that one contender's can be told from another's.
    """

    phase: str = ""
    scope: str = ""
    account: str = ""


class Seat(NamedTuple):
    """A model in one role, during one phase of a run."""

    model: ChatModel
    role: str
    tag: UsageTag = UsageTag()
