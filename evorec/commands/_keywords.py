"""The keyword arguments of the API, for type checkers: one class for each group of settings.

A new setting takes a field in its `Settings` group and a line here. A test checks that the two agree.
"""

import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, Protocol, TypedDict

from evorec.agents import AgentPolicy
from evorec.evaluation import Objective
from evorec.evolution import Algorithm, Variation
from evorec.models import ChatModel
from evorec.recommenders import Pipeline, Recommender, Retriever
from evorec.results import Generation
from evorec.settings import AlgorithmName, Answering, AnswerKind, AudienceName, DateOrder, Probe, ProtocolName


class DataFrame(Protocol):
    """From pandas or polars."""

    @property
    def columns(self) -> Any: ...


FilePath = str | os.PathLike[str]
Table = FilePath | DataFrame | None
Model = str | ChatModel
Texts = str | Sequence[str]  # a list, or one text with commas as on the command line
Options = Texts | Mapping[str, object]


class DataKeywords(TypedDict, total=False):
    config: FilePath | None
    data: Table
    test_data: Table
    items: Table
    users: Table
    impressions: Table
    retrieved: Table
    personas: Table
    launch: Table
    launch_round: int
    retriever: str | Retriever | None
    columns: Texts
    item_columns: Texts
    events: Texts
    row_order: bool | None
    date_order: DateOrder | None
    decimal_mark: Literal["point", "comma"] | None
    encoding: str | None
    hold_out: Literal["window", "order", "item"] | None
    repeats: bool | None
    new_users: bool
    all_items: bool | None
    split_date: str | None
    min_rating: float | None
    keep_dislikes: bool | None
    rejections: bool | None
    k_core: int | None
    sessions_by_day: bool
    sample: Literal["dense", "sparse"] | None
    sample_users: int
    seed: int


class ModelKeywords(TypedDict, total=False):
    model: Model | Sequence[Model]
    agent_model: Model | None
    judge_by: Answering | None
    policy: AgentPolicy | None
    base_url: str | None
    agent_base_url: str | None
    recommender_base_url: str | None
    operator_base_url: str | None
    key_variable: str | None
    agent_key_variable: str | None
    recommender_key_variable: str | None
    operator_key_variable: str | None
    request_options: Options
    agent_request_options: Options
    recommender_request_options: Options
    operator_request_options: Options
    encoder: FilePath
    item_encoder: str | None
    item_encoder_base_url: str | None
    item_encoder_key_variable: str | None
    temperature: float
    context_tokens: int
    answer_tokens: int
    max_cost: float | None
    max_tokens: int | None
    price: Texts
    concurrency: int
    requests_per_minute: float | None
    tokens_per_minute: float | None
    timeout: float
    retries: int
    stop_unusable: float
    skip_failing: bool | None
    allow_model_change: bool


class RunKeywords(DataKeywords, ModelKeywords, total=False):
    recommender_model: Model | Sequence[Model] | None
    operator_model: Model | None
    rank_by: Answering | None
    variation: Variation[str] | None
    out: FilePath | None
    dry_run: bool
    cluster: str | None


class AgentKeywords(TypedDict, total=False):
    agents: FilePath | None
    snapshot: int | None
    train_users: int | None
    train_steps: int | None
    persona_rate: float
    persona_focus: float


class RankingKeywords(TypedDict, total=False):
    test_users: int
    candidates: int
    negatives: Literal["retrieved", "uniform", "matched", "given"] | None
    top_k: int
    show: Literal["cards", "titles"]
    history_length: int
    strategy: Literal["plain", "recency", "in_context"]
    shuffles: int
    item_format: str | None
    answer: AnswerKind | None
    answer_key: str | None
    answer_schema: FilePath | Mapping[str, object] | None


class SessionKeywords(TypedDict, total=False):
    pages: int
    page_size: int
    visits: int
    pool: int
    launch_slots: int
    remarks: bool
    remark_chance: float


class RoundKeywords(TypedDict, total=False):
    rounds: int | None
    worlds: int | None
    churn: float
    contentment: float | None
    boredom: float
    reflections: int
    friends: Table
    word_of_mouth: bool
    tip_chance: float
    tip_weight: float


class SearchKeywords(TypedDict, total=False):
    protocol: ProtocolName | Sequence[ProtocolName]
    population: int
    budget: int
    neighbours: int
    max_prompt_length: int
    vary: str | Sequence[Literal["history", "cards", "explanation", "examples"]]
    misses: int
    brood: int


class ChoiceKeywords(TypedDict, total=False):
    margin: float
    recommend: Literal["safe", "knee"]
    steer: bool | None
    max_position_bias: float | None
    max_unusable: float | None


class PromptKeywords(TypedDict, total=False):
    prompt: Texts | None
    prompt_file: FilePath | Sequence[FilePath] | None


Recommenders = str | Recommender | Pipeline | Sequence[str | Recommender | Pipeline] | None


class _Scoring(
    PromptKeywords, RunKeywords, AgentKeywords, RankingKeywords, SessionKeywords, RoundKeywords, total=False
):
    template: FilePath | Sequence[FilePath]
    recommender: Recommenders
    compare_model: Model | Sequence[Model]
    objectives: str | Objective | Sequence[str | Objective]
    require: Texts
    segment: Texts


class EvolveKeywords(_Scoring, SearchKeywords, ChoiceKeywords, total=False):
    algorithm: AlgorithmName | Algorithm
    feedback: bool | None
    ablation: Literal["no_example", "no_variation"] | None
    baselines: str | Recommender | Sequence[str | Recommender]
    responses: FilePath | None
    audit: bool
    on_generation: Callable[[Generation], object] | None


class SimulateKeywords(_Scoring, total=False):
    lists: Table | None
    against: FilePath | None
    audience: AudienceName
    transcripts: int
    save_memories: bool


class TrainKeywords(RunKeywords, AgentKeywords):
    pass


class AskKeywords(RunKeywords, AgentKeywords, total=False):
    question: str | None
    item: str | int | None
    user: str | int | Sequence[str | int]
    segment: Texts
    count: int


class FidelityKeywords(RunKeywords, AgentKeywords, RankingKeywords, total=False):
    recommender: Recommenders
    responses: FilePath | None
    lists: Table | None
    ablations: bool | Texts
    audience: AudienceName


class AuditKeywords(PromptKeywords, RunKeywords, RankingKeywords, total=False):
    template: FilePath | Sequence[FilePath]
    recommender: Recommenders
    from_run: FilePath | None
    prompt_id: int | None
    baselines: str | Recommender | Sequence[str | Recommender]
    setting: Literal["ranking", "reranking"]
    pool_from: Texts
    audience: AudienceName
    probes: str | Sequence[Literal[Probe, "none"]]
    history_lengths: str | int | Sequence[int]
    positions: int
    titles: int | None


class BenchKeywords(RunKeywords, SearchKeywords, RankingKeywords, total=False):
    instances: str | int | Sequence[int]
    algorithms: str | Algorithm | Sequence[AlgorithmName | Algorithm]
    algorithm: AlgorithmName | Algorithm
    seeds: str | int | Sequence[int]
    ablations: bool | Texts


class AnyRunKeywords(EvolveKeywords, SimulateKeywords, FidelityKeywords, AuditKeywords, BenchKeywords, AskKeywords):
    """So a keyword that several commands take must have one type in all of them."""


class EnvironmentKeywords(DataKeywords, ModelKeywords, AgentKeywords, SessionKeywords, total=False):
    out: FilePath | None


class CallsKeywords(TypedDict, total=False):
    fault: str | None
    role: Literal["recommender", "agent", "operator"] | None
    user: str | None
    prompt: str | Sequence[str]
    prompt_id: int | None
    limit: int | None


class MemoryKeywords(TypedDict, total=False):
    config: FilePath | None
    agents: FilePath
    snapshot: int | None
    user: str | None
    item: str | None
    changes: bool
    search: str | None
    limit: int


class ExamplesKeywords(PromptKeywords, DataKeywords, RankingKeywords, total=False):
    to: FilePath
    count: int | None
    answers: str | Sequence[Literal["numbers", "titles"]]


class ExportKeywords(TypedDict, total=False):
    prompt_id: int | None
    require: Texts
    to: FilePath | None


class OnlineKeywords(TypedDict, total=False):
    log: Table
    interleaved: bool
    share: float
    prompt_id: int | None
    learn: FilePath | None
    columns: Texts
    decimal_mark: Literal["point", "comma"] | None
    encoding: str | None
