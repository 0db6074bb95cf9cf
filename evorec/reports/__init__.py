"""What each result says, and the pages made from a stored run."""

from evorec.reports import _audit, _bench, _evolve, _fidelity, _others, _simulate  # each registers its description
from evorec.reports._bench_tables import bench_rows, write_tables
from evorec.reports._document import Block, Command, Quote, Table, describe
from evorec.reports._front import Entry, entries
from evorec.reports._page import notebook_view, write_report
from evorec.reports._shared import usage_lines
from evorec.reports._transcripts import transcript_text
