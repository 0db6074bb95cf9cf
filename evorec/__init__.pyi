from ._errors import EvorecError, InputError, RunStopped
from .data._describe import DataSummary
from .data._records import Item, Query
from .experiments._api import (
    audit_recommender,
    bench,
    describe_data,
    dry_run,
    evolve,
    fidelity,
    read_memory,
    resume,
    simulate,
    train,
)
from .experiments._export import export, report
from .experiments._exported import ExportedRanker, RankingFailed, load_export
from .metrics._intervals import Estimate
from .models._chat import ChatModel, ChatReply, ChatRequest, Usage
from .recommenders._protocol import Recommender
from .reports._audit_result import AuditResult
from .reports._export import ExportResult
from .reports._page import ReportResult
from .reports._results import (
    BenchResult,
    DryRun,
    EvolveResult,
    FidelityResult,
    MemoryResult,
    SimulateResult,
    TrainResult,
)
from .simulations._objectives import Objective, Outcome

__all__ = [
    "AuditResult",
    "BenchResult",
    "ChatModel",
    "ChatReply",
    "ChatRequest",
    "DataSummary",
    "DryRun",
    "Estimate",
    "EvolveResult",
    "EvorecError",
    "ExportResult",
    "ExportedRanker",
    "FidelityResult",
    "InputError",
    "Item",
    "MemoryResult",
    "Objective",
    "Outcome",
    "Query",
    "RankingFailed",
    "Recommender",
    "ReportResult",
    "RunStopped",
    "SimulateResult",
    "TrainResult",
    "Usage",
    "audit_recommender",
    "bench",
    "describe_data",
    "dry_run",
    "evolve",
    "export",
    "fidelity",
    "load_export",
    "read_memory",
    "report",
    "resume",
    "simulate",
    "train",
]
