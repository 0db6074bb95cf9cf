from . import agents, data, evolution, memory, metrics
from . import gym as gym
from . import testing as testing
from .agents import AgentPolicy
from .commands import (
    Environment,
    audit_recommender,
    bench,
    describe_data,
    dry_run,
    evolve,
    export,
    export_examples,
    fidelity,
    load_data,
    read_memory,
    report,
    resume,
    simulate,
    train,
)
from .data import DataSummary, Item, Query
from .errors import EvorecError, InputError, RunStopped
from .metrics import Estimate
from .models import ChatModel, ChatReply, ChatRequest, Usage
from .recommenders import Pipeline, Ranked, Recommender
from .reports import ExportResult, ReportResult
from .results import (
    AuditResult,
    BenchResult,
    DryRun,
    EvolveResult,
    ExamplesResult,
    FidelityResult,
    Generation,
    MemoryResult,
    Result,
    SimulateResult,
    TrainResult,
)
from .runs import read_events, read_scores
from .serving import ExportedRanker, RankingFailed, load_export
from .simulations import Objective, Outcome, Page, Session, Step

__all__ = [
    "AgentPolicy",
    "AuditResult",
    "BenchResult",
    "ChatModel",
    "ChatReply",
    "ChatRequest",
    "DataSummary",
    "DryRun",
    "Environment",
    "Estimate",
    "EvolveResult",
    "EvorecError",
    "ExamplesResult",
    "ExportResult",
    "ExportedRanker",
    "FidelityResult",
    "Generation",
    "InputError",
    "Item",
    "MemoryResult",
    "Objective",
    "Outcome",
    "Page",
    "Pipeline",
    "Query",
    "Ranked",
    "RankingFailed",
    "Recommender",
    "ReportResult",
    "Result",
    "RunStopped",
    "Session",
    "SimulateResult",
    "Step",
    "TrainResult",
    "Usage",
    "agents",
    "audit_recommender",
    "bench",
    "data",
    "describe_data",
    "dry_run",
    "evolution",
    "evolve",
    "export",
    "export_examples",
    "fidelity",
    "load_data",
    "load_export",
    "memory",
    "metrics",
    "read_events",
    "read_memory",
    "read_scores",
    "report",
    "resume",
    "simulate",
    "train",
]
