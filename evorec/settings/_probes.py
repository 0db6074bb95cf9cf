"""Which probes an audit makes, and how finely."""

from typing import Annotated, Literal

from pydantic import Field

from evorec.settings._base import Settings

Probe = Literal["history", "position", "profile", "hallucination"]


class ProbeSettings(Settings):
    """Probes"""

    probes: tuple[Literal[Probe, "none"], ...] = Field((), description="which to make (default: all that apply)")
    history_lengths: tuple[Annotated[int, Field(ge=0, le=200)], ...] = Field(
        (0, 1, 2, 5, 10, 20), min_length=1, description="past items shown in the history probe"
    )
    positions: int = Field(5, ge=1, le=200, description="places that the position probe moves the true item to")
    titles: int | None = Field(
        None, ge=1, description="titles that the hallucination probe asks for (default: every candidate's)"
    )

    def wants(self, probe: Probe) -> bool:
        return not self.probes or probe in self.probes
