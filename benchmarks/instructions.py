"""How often the embedded recommender obeys instructions that it has never seen.

The sentences in instructions.tsv are model-written and model-labelled, without sight of the exemplars.
Each is added to a base prompt. It counts if its objective moves the right way with a paired interval
that excludes zero or, if it is irrelevant, if no ranking's score changes at all.
"""

import argparse
import csv
from collections import defaultdict
from pathlib import Path

import evorec
from benchmarks._shared import scratch
from evorec.metrics import mean_estimate

BASE = "Rank the candidates."


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data")
    parser.add_argument("--sentences", type=Path, default=Path(__file__).with_suffix(".tsv"))
    arguments = parser.parse_args()
    with arguments.sentences.open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))
    with scratch() as folder:
        prompts = [BASE, *(f"{BASE} {row['sentence']}" for row in rows)]
        results = evorec.simulate(
            data=arguments.data, prompt=prompts, objectives="accuracy,diversity,fairness,ndcg", out=folder
        ).results
    right = defaultdict(list)
    for row, result in zip(rows, results[1:], strict=True):
        if row["objective"] == "none":
            right["irrelevant"].append(all(change.low == change.high == 0 for change in result.difference.values()))
            continue
        change = result.difference[row["objective"]]
        obeyed = change.low > 0 if row["direction"] == "up" else change.high < 0
        for group in ("all instructions", row["objective"], "negated" if row["negated"] == "yes" else "affirmative"):
            right[group].append(obeyed)
    for group, outcomes in right.items():
        print(f"{group}: {sum(outcomes)} of {len(outcomes)}, {mean_estimate(outcomes, (0, 1))}")


if __name__ == "__main__":
    main()
