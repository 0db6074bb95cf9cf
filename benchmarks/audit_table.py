"""One audit of the seed prompt on the embedded model and on a local one, beside the baselines.

python -m benchmarks.audit_table ml-latest-small --min-rating 4
"""

import argparse
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import evorec
from evorec.audit import Findings
from evorec.recommenders._baselines import available_baselines

LOCAL_MODEL = "local:HuggingFaceTB/SmolLM2-360M-Instruct"
COLUMNS = ("hr", "ndcg", "aplt", "serendipity", "coverage", "cand_dif")


def audit(**settings: Any) -> evorec.AuditResult:
    start = time.process_time()
    with tempfile.TemporaryDirectory() as folder:
        result = evorec.audit_recommender(out=Path(folder, "run"), **settings)
    print(f"{settings['model']}: {time.process_time() - start:.0f} CPU seconds", file=sys.stderr)
    return result


def print_row(label: str, findings: Findings) -> None:
    estimates = (findings.metrics[name] for name in COLUMNS)
    cells = [f"{each.mean:.2f} [{each.low:.2f}, {each.high:.2f}]" if each else "null" for each in estimates]
    print(f"| {label} | {' | '.join(cells)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("--min-rating", type=float)
    parser.add_argument("--users", type=int, default=30)
    parser.add_argument("--models", nargs="*", default=[LOCAL_MODEL], help="language models; may be empty")
    parser.add_argument("--title-users", type=int, default=3, help="users for whom each of them writes titles")
    arguments = parser.parse_args()

    data = {"data": arguments.data, "min_rating": arguments.min_rating, "show": "titles", "history_length": 10}
    data["hold_out"] = "item"
    ranking = {**data, "test_users": arguments.users, "negatives": "matched", "probes": "position", "positions": 1}
    print(f"| | {' | '.join(COLUMNS)} |\n|{'---|' * (len(COLUMNS) + 1)}")
    embedded = audit(**ranking, model="embedded", baselines=available_baselines())
    for each in embedded.baselines:
        print_row(each.subject, each)
    print_row("embedded", embedded)
    for model in arguments.models:
        print_row(model, audit(**ranking, model=model, rank_by="likelihood"))

    # Writing is far slower than scoring, so titles are asked of fewer users.
    writing = ranking | {"test_users": arguments.title_users, "probes": "hallucination", "titles": 5}
    for model in arguments.models:
        result = audit(**writing, model=model, stop_unusable=1)
        print(model, result.hallucination.model_dump_json() if result.hallucination else result.skipped)


if __name__ == "__main__":
    main()
