"""The audit command's settings. Nothing heavy is imported here, so that `--help` is instant."""

from typing import Literal

from pydantic import Field

from evorec.audit._settings import ProbeSettings
from evorec.experiments._settings import AudienceName, RunSettings
from evorec.simulations._settings import RankingSettings


class AuditSettings(ProbeSettings, RankingSettings, RunSettings):
    """Measure how a prompt or another recommender fails, beside classical baselines."""

    prompt: str | None = Field(None, description="the prompt to audit (default: a four-step example)")
    recommender: str | None = Field(None, description="audit this baseline instead, such as popularity")
    from_run: str | None = Field(None, description="audit a prompt from this evolve run, on its test users")
    prompt_id: int | None = Field(None, ge=0, description="which of its prompts (default: the recommended one)")
    baselines: tuple[str, ...] = Field((), description="to compare with, on the same users")
    setting: Literal["ranking", "reranking"] = Field("ranking", description="reranking orders a pool from baselines")
    pool_from: tuple[str, ...] = Field(
        ("bpr", "bm25", "popularity"), min_length=1, description="the baselines that fill the re-ranking pool"
    )
    audience: AudienceName = Field("all", description="test keeps to the test users")
    top_k: int = Field(5, ge=1, description="length of the list that is scored")
