"""Pages and exports made from a stored run."""

from evorec.reports._bench_tables import HEADINGS, bench_rows, cells, write_tables
from evorec.reports._export import ExportResult, choose, evidence, finished_search, write_export
from evorec.reports._findings import (
    Finding,
    audit_finding,
    bench_finding,
    fidelity_finding,
    followed,
    serving_rows,
    simulate_finding,
    simulate_labels,
)
from evorec.reports._glossary import AUC, HYPERVOLUME, NDCG, OVERALL, meaning
from evorec.reports._page import ReportResult, write_report
from evorec.reports._transcripts import transcript_text

__all__ = [
    "AUC",
    "HEADINGS",
    "HYPERVOLUME",
    "NDCG",
    "OVERALL",
    "ExportResult",
    "Finding",
    "ReportResult",
    "audit_finding",
    "bench_finding",
    "bench_rows",
    "cells",
    "choose",
    "evidence",
    "fidelity_finding",
    "finished_search",
    "followed",
    "meaning",
    "serving_rows",
    "simulate_finding",
    "simulate_labels",
    "transcript_text",
    "write_export",
    "write_report",
    "write_tables",
]
