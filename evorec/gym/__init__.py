"""Visits as a Gymnasium environment. It needs the `gym` extra."""

from evorec.errors import require_extra

require_extra("gym", "gymnasium", "evorec.gym")

from evorec.gym._session import SessionEnv, SessionVectorEnv

__all__ = ["SessionEnv", "SessionVectorEnv"]
