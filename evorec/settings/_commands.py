"""Each command's settings."""

from typing import Annotated, Literal

from pydantic import Field, field_validator

from evorec.settings._base import PYTHON_ONLY, Settings
from evorec.settings._data import DataSettings
from evorec.settings._models import ENDPOINT_SETTINGS, ComparedModelSettings, ModelSettings, Role
from evorec.settings._search import AlgorithmName, ChoiceSettings, ProtocolName, SearchSettings
from evorec.settings._simulation import AgentSettings, RankingSettings, RoundSettings, SessionSettings

AudienceName = Literal["test", "all"]
Probe = Literal["history", "position", "profile", "hallucination"]
PluginName = Annotated[str, Field(pattern="^python:")]

# What `resume` may change: none of it alters a result that has been paid for. The data's paths
# are here because files move; their content is checked instead.
CHANGEABLE = {
    *("budget", "max_cost", "max_tokens", "price", "stop_unusable", "skip_failing", "allow_model_change"),
    *("concurrency", "requests_per_minute", "tokens_per_minute", "timeout", "retries", "cluster"),
    *("item_encoder_key_variable", *ENDPOINT_SETTINGS),
    *("out", "data", "test_data", "items", "users", "impressions", "retrieved", "responses", "lists", "against"),
    *("personas", "launch", "friends"),
}


class OutputSettings(Settings):
    """Run"""

    out: str | None = Field(None, description="folder for the run (default: a new one under runs/)")
    dry_run: bool = Field(False, description="estimate calls, tokens and cost, and make no call")
    cluster: str | None = Field(None, description="a Dask scheduler's address, or local:N to start N workers here")


class RunSettings(Settings):
    """What every command that makes a run takes."""

    dataset: DataSettings
    models: ModelSettings
    output: OutputSettings


class TrainSettings(RunSettings):
    """Train user and item agents, or fold new interactions into existing ones."""

    training: AgentSettings


class AskSettings(RunSettings):
    """Put a question to some of the agents. It changes no memory."""

    training: AgentSettings

    question: str | None = Field(None, description="what to ask")
    item: str | None = Field(None, description="an item's id; with no question, why each would take or skip it")
    user: tuple[str, ...] = Field((), description="whom to ask (default: a sample)")
    segment: tuple[str, ...] = Field((), description="only users with this value of a column, as in country=Spain")
    count: int = Field(20, ge=1, description="how many users the sample has")

    @field_validator("item", "user", mode="before")
    @classmethod
    def _ids_as_text(cls, ids: object) -> object:
        return [*map(str, ids)] if isinstance(ids, list | tuple) else None if ids is None else str(ids)


class EnvironmentSettings(RunSettings):
    """An audience to step through visits."""

    training: AgentSettings
    sessions: SessionSettings


class EvolveSettings(RunSettings):
    """Evolve prompts, and confirm the front on held-out users."""

    models: ComparedModelSettings
    search: SearchSettings
    choice: ChoiceSettings
    training: AgentSettings
    ranking: RankingSettings
    sessions: SessionSettings
    long_run: RoundSettings

    prompt: tuple[str, ...] = Field(
        (), description="the seed prompt (default: a four-step example); any further ones join the first population"
    )
    template: tuple[str, ...] = Field((), description="a file with your whole request; only <evolve> regions change")
    recommender: str | None = Field(None, description="your own pipeline", json_schema_extra=PYTHON_ONLY)
    segment: tuple[str, ...] = Field((), description="also give results by the values of this column of the users")
    objectives: tuple[str, ...] = Field((), description="what to optimise (default: engagement,ild,fairness)")
    default_objectives: tuple[str, ...] = Field((), json_schema_extra=PYTHON_ONLY)
    algorithm: AlgorithmName | PluginName = Field("nsga2", description="how prompts are selected")
    protocol: ProtocolName = Field("robust", description="how users are sampled and the front is chosen")
    feedback: bool | None = Field(None, description="guide mutation by scores and reasons (default: when robust)")
    ablation: Literal["no_example", "no_variation"] | None = Field(
        None, description="as in bench: start from no example, or search at random"
    )
    baselines: tuple[str, ...] = Field(("popularity", "random"), description="scored beside the front")
    responses: str | None = Field(None, description="held-out ratings or clicks, to confirm the recommendation on")
    audit: bool = Field(False, description="also audit the seed and the front on the test users")


class SimulateSettings(RunSettings):
    """Score prompts or other recommenders on ranked lists and browsing sessions."""

    models: ComparedModelSettings
    training: AgentSettings
    ranking: RankingSettings
    sessions: SessionSettings
    long_run: RoundSettings

    prompt: tuple[str, ...] = Field((), description="a prompt to score; repeat it to compare")
    template: tuple[str, ...] = Field((), description="a file with a whole request to score; repeat it to compare")
    lists: str | None = Field(None, description="a table of finished lists to score: recommender, user, position, item")
    against: str | None = Field(None, description="a finished run whose scores stand first, and are not paid for again")
    require: tuple[str, ...] = Field(
        (), description="exit with 4 unless the data confirms it, as in accuracy>=seed-0.05"
    )
    segment: tuple[str, ...] = Field((), description="also give differences by the values of this column of the users")
    recommender: tuple[str, ...] = Field((), description="baselines to score, such as popularity")
    objectives: tuple[str, ...] = Field((), description="what to measure (default: the main five, and sessions)")
    default_objectives: tuple[str, ...] = Field((), json_schema_extra=PYTHON_ONLY)
    audience: AudienceName = Field("test", description="all also draws on search and selection users")
    transcripts: int = Field(0, ge=0, le=200, description="show this many users' sessions")
    save_memories: bool = Field(False, description="keep the audience after its visits, to go on from")


class FidelitySettings(RunSettings):
    """Compare the agents with what users really did next."""

    training: AgentSettings
    ranking: RankingSettings

    recommender: tuple[str, ...] = Field((), description="further baselines to compare with, or llmrank")
    responses: str | None = Field(
        None, description="ratings or clicks that nothing has learned from (default: each user's latest fifth)"
    )
    lists: str | None = Field(None, description="a table of finished lists, whose real engagement is compared")
    ablations: bool = Field(False, description="add AgentCF's other strategies and its ablations; trains thrice")
    audience: AudienceName = Field("all", description="test keeps to the test users")


class AuditRankingSettings(RankingSettings):
    """Ranking"""

    top_k: int = Field(5, ge=1, description="length of the list that is scored")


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


class AuditSettings(RunSettings):
    """Measure how a prompt or another recommender fails, beside classical baselines."""

    probing: ProbeSettings
    ranking: AuditRankingSettings

    prompt: str | None = Field(None, description="the prompt to audit (default: a four-step example)")
    recommender: str | None = Field(None, description="audit this baseline instead, such as popularity")
    template: tuple[str, ...] = Field((), max_length=1, description="audit the whole request in this file instead")
    from_run: str | None = Field(None, description="audit a prompt from this evolve run, on its test users")
    prompt_id: int | None = Field(None, ge=0, description="which of its prompts (default: the recommended one)")
    baselines: tuple[str, ...] = Field((), description="to compare with, on the same users")
    setting: Literal["ranking", "reranking"] = Field("ranking", description="reranking orders a pool from baselines")
    pool_from: tuple[str, ...] = Field(
        ("bpr", "bm25", "popularity"), min_length=1, description="the baselines that fill the re-ranking pool"
    )
    audience: AudienceName = Field("all", description="test keeps to the test users")


class BenchDataSettings(DataSettings):
    """Data"""

    data: str | None = Field(None, description="a folder that holds RSBench's movie, game and bundle folders")


class BenchModelSettings(ModelSettings):
    """Models and spending"""

    temperature: float = Field(0.7, ge=0, le=2, description="of the recommender, where its model takes one")

    def model_for(self, role: Role) -> str:
        """A user's own operator runs beside the model's, and not in its place."""
        return (self.operator_model or self.model) if role == "operator" else super().model_for(role)


class BenchRankingSettings(RankingSettings):
    """Ranking"""

    show: Literal["cards", "titles"] = Field("titles", description="cards add categories and a popularity tier")


class BenchSettings(RunSettings):
    """Run RSBench's instances, beside controls."""

    dataset: BenchDataSettings
    models: BenchModelSettings
    search: SearchSettings
    ranking: BenchRankingSettings

    instances: tuple[int, ...] = Field((), description="which of 1 to 9 (default: all that --data has files for)")
    algorithms: tuple[AlgorithmName | PluginName, ...] = Field(
        ("nsga2", "moead", "ibea"), min_length=1, description="to compare"
    )
    algorithm: AlgorithmName | PluginName | None = Field(None, description="one more", json_schema_extra=PYTHON_ONLY)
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


class CallsSettings(Settings):
    """Show what a run's models were asked, and what they answered."""

    fault: str | None = Field(None, description="only answers with this fault: unusable, any, or one such as truncated")
    role: Literal["recommender", "agent", "operator"] | None = Field(None, description="only this role's calls")
    user: str | None = Field(None, description="only calls about this user")
    prompt: tuple[str, ...] = Field((), description="only calls under a prompt that holds these words")
    prompt_id: int | None = Field(None, ge=0, description="only calls under the prompt with this number; 0 is the seed")
    limit: int | None = Field(None, ge=1, description="most calls to show (default: 5, or all with --json)")


class ExportSettings(Settings):
    """Write one prompt of a finished evolve run, ready to ship, and the front as CSV."""

    prompt_id: int | None = Field(None, ge=0, description="a prompt of the front, or 0 for the seed")
    require: tuple[str, ...] = Field((), description="take the best prompt within limits, as in 'accuracy>=seed'")
    to: str | None = Field(None, description="folder for export.json and front.csv (default: the run's)")


class OnlineSettings(Settings):
    """Read the log of an online test, and say whether the new prompt beats the seed."""

    log: str = Field(min_length=1, description="the whole test so far: a table of user, arm (seed or new) and outcome")
    interleaved: bool = Field(False, description="each row is an item of a mixed list, and its arm is who picked it")
    share: float = Field(0.5, gt=0, lt=1, description="the share of users that was planned for the new prompt")
    prompt_id: int | None = Field(None, ge=1, description="the new prompt (default: the exported or recommended one)")
    learn: str | None = Field(None, description="folder for new agents, who also remember the log's chosen items")
    columns: tuple[str, ...] = Field((), description="name columns that are not recognised, as in outcome=revenue")
    decimal_mark: Literal["point", "comma"] | None = Field(None, description="how to read numbers such as 1.234")
    encoding: str | None = Field(None, description="the log's encoding if not UTF-8, such as cp1252")


class ExamplesSettings(Settings):
    """Write conversations to fine-tune a chat model on, from search users alone."""

    dataset: DataSettings
    ranking: RankingSettings

    to: str = Field("examples.jsonl", min_length=1, description="the file to write, in JSON Lines")
    prompt: str | None = Field(None, description="the prompt that they follow (default: a four-step example)")
    count: int | None = Field(None, ge=1, description="most examples (default: one for each search user)")
    answers: tuple[Literal["numbers", "titles"], ...] = Field(
        ("numbers",), min_length=1, description="how answers name the candidates; both take turns"
    )


RUN_SETTINGS: dict[str, type[RunSettings]] = {
    "evolve": EvolveSettings,
    "simulate": SimulateSettings,
    "train": TrainSettings,
    "fidelity": FidelitySettings,
    "audit": AuditSettings,
    "bench": BenchSettings,
    "ask": AskSettings,
}
