"""What each command returns. As JSON it is what `--json` prints and what a run stores."""

from evorec.results._agents import (
    AgentAnswer,
    AgentMemory,
    AskResult,
    FidelityResult,
    MemoryChange,
    MemoryResult,
    TrainResult,
)
from evorec.results._audit import AuditResult
from evorec.results._base import LongRun, MemoryDrift, NoReranking, Result, Retrieval, ScoredPrompt, Scores, Segment
from evorec.results._bench import BenchResult, BenchRow, BenchRun, Spread
from evorec.results._dry_run import DryRun, Forecast
from evorec.results._evolve import (
    CarryOver,
    Credit,
    EvolveResult,
    FrontPrompt,
    Generation,
    Hypervolumes,
    RealCheck,
    Recommendation,
    Standing,
)
from evorec.results._files import EXPORT_NAME, ExamplesResult, ExportResult
from evorec.results._inspection import (
    CallsResult,
    ComparedScore,
    CompareResult,
    ReportResult,
    RunChange,
    RunProgress,
    StoredCall,
)
from evorec.results._online import OnlinePlan, OnlineResult
from evorec.results._simulate import Gate, GateCheck, GateStatus, Serving, SimulatedPrompt, SimulateResult, Transcript
