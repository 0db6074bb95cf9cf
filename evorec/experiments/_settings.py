"""Each command's settings. Nothing heavy is imported here, so that `--help` is instant."""

from typing import Literal

from pydantic import Field

from evorec._settings import Settings
from evorec.data._settings import DataSettings
from evorec.evolution._settings import AlgorithmName, ProtocolName, SearchSettings
from evorec.models._settings import ModelSettings
from evorec.simulations._settings import AgentSettings, RankingSettings, TaskSettings

AudienceName = Literal["test", "all"]

# What `resume` may change: none of it alters a result that has been paid for. The data's paths
# are here because files move; their content is checked instead.
CHANGEABLE = frozenset(
    {
        *("budget", "max_cost", "max_tokens", "price", "stop_unusable"),
        *("concurrency", "requests_per_minute", "tokens_per_minute", "timeout", "retries"),
        *("base_url", "cluster", "out", "data", "test_data", "items"),
    }
)


class OutputSettings(Settings):
    """Run"""

    out: str | None = Field(None, description="folder for the run (default: a new one under runs/)")
    dry_run: bool = Field(False, description="estimate calls, tokens and cost, and make no call")
    cluster: str | None = Field(None, description="a Dask scheduler's address, or local:N to start N workers here")


class RunSettings(OutputSettings, ModelSettings, DataSettings):
    """What every command that makes a run takes."""


class TrainSettings(AgentSettings, RunSettings):
    """Train user and item agents, or fold new interactions into existing ones."""


class EvolveSettings(SearchSettings, TaskSettings, TrainSettings):
    """Evolve prompts, and confirm the front on held-out users."""

    prompt: str | None = Field(None, description="the seed prompt (default: a four-step example)")
    objectives: tuple[str, ...] = Field((), description="what to optimise (default: engagement,ild,fairness)")
    algorithm: AlgorithmName = Field("nsga2", description="how prompts are selected")
    protocol: ProtocolName = Field("robust", description="how users are sampled and the front is chosen")
    feedback: bool | None = Field(None, description="guide mutation by scores and reasons (default: when robust)")
    max_position_bias: float | None = Field(
        None, ge=0, le=1, description="most that listing the true item first may add to accuracy; doubles rankings"
    )
    max_unusable: float | None = Field(None, ge=0, le=1, description="largest share of unusable rankings")
    margin: float = Field(
        0.03, ge=0, le=1, description="share of a measure's range that may be lost; at most a tenth of the seed's mean"
    )
    require: tuple[str, ...] = Field((), description="limits on the search and its choice, as in accuracy>=seed")
    recommend: Literal["safe", "knee"] = Field(
        "safe", description="safe keeps the seed's engagement and accuracy; knee weighs all objectives alike"
    )
    steer: bool | None = Field(
        None, description="keep the search to prompts that could be recommended (default: when robust)"
    )
    baselines: tuple[str, ...] = Field(("popularity", "random"), description="scored beside the front")
    audit: bool = Field(False, description="also audit the seed and the front on the test users")


class SimulateSettings(TaskSettings, TrainSettings):
    """Score prompts or other recommenders on ranked lists and browsing sessions."""

    prompt: tuple[str, ...] = Field((), description="a prompt to score; repeat it to compare")
    recommender: tuple[str, ...] = Field((), description="baselines to score, such as popularity")
    objectives: tuple[str, ...] = Field((), description="what to measure (default: the main five, and sessions)")
    audience: AudienceName = Field("test", description="all also draws on search and selection users")
    transcripts: int = Field(0, ge=0, le=200, description="show this many users' sessions")
    save_memories: bool = Field(False, description="keep the memories after the sessions as a new snapshot")


class FidelitySettings(RankingSettings, TrainSettings):
    """Compare the agents with what users really did next."""

    recommender: tuple[str, ...] = Field((), description="further baselines to compare with, or llmrank")
    ablations: bool = Field(False, description="add AgentCF's other strategies and its ablations; trains thrice")
    audience: AudienceName = Field("all", description="test keeps to the test users")


class BenchSettings(SearchSettings, RankingSettings, RunSettings):
    """Run RSBench's instances, beside controls."""

    data: str | None = Field(None, description="a folder that holds RSBench's movie, game and bundle folders")
    show: Literal["cards", "titles"] = Field("titles", description="cards add categories and a popularity tier")
    temperature: float = Field(0.7, ge=0, le=2, description="of the recommender, where its model takes one")
    instances: tuple[int, ...] = Field((), description="which of 1 to 9 (default: all that --data has files for)")
    algorithms: tuple[AlgorithmName, ...] = Field(("nsga2", "moead", "ibea"), min_length=1, description="to compare")
    protocol: tuple[ProtocolName, ...] = Field(("robust",), min_length=1, description="one or both")
    seeds: tuple[int, ...] = Field((0, 10, 42, 625, 2023), min_length=1, description="one run for each")
    ablations: tuple[Literal["no_example", "no_variation", "no_feedback", "neighbours"], ...] = Field(
        (), description="variants to add; neighbours runs MOEA/D with 5 and 7"
    )


class MemorySettings(Settings):
    """Show or search the agents' memories."""

    agents: str = Field(description="an agents.db, or the run folder that holds one")
    snapshot: int | None = Field(None, ge=1, description="which snapshot (default: the latest)")
    user: str | None = Field(None, description="show this user's memory")
    item: str | None = Field(None, description="show this item's memory, by its id")
    changes: bool = Field(False, description="also list each change, with the interaction that caused it")
    search: str | None = Field(None, description="find memories that hold these words")
    limit: int = Field(10, ge=1, description="most memories to find")
