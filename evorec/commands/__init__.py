"""One typed function for each command. They compose the other packages."""

from evorec.commands._api import (
    Environment,
    ask,
    audit_recommender,
    bench,
    describe_data,
    dry_run,
    evolve,
    export,
    export_examples,
    fidelity,
    load_data,
    online,
    read_calls,
    read_memory,
    resume,
    simulate,
    train,
)
from evorec.commands._compare import compare
from evorec.commands._export import report, show_calls
from evorec.commands._running import resume_run, start_run
