"""Pages and exports made from a stored run."""

from evorec.reports._audit_finding import audit_finding
from evorec.reports._bench_finding import bench_finding
from evorec.reports._bench_tables import HEADINGS, bench_rows, cells, write_tables
from evorec.reports._fidelity_finding import fidelity_finding
from evorec.reports._finding import Finding
from evorec.reports._front import Entry, entries
from evorec.reports._glossary import AUC, HYPERVOLUME, NDCG, OVERALL, meaning
from evorec.reports._page import write_report
from evorec.reports._simulate_finding import followed, serving_rows, simulate_finding, simulate_labels
from evorec.reports._transcripts import transcript_text
