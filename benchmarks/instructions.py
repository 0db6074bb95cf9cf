"""How often the embedded recommender obeys instructions that it has never seen.

The sentences in instructions.tsv are model-written and model-labelled, without sight of the exemplars.
Each is added to a base prompt. It counts if its objective moves the right way with a paired interval
that excludes zero or, if it is irrelevant, if no ranking's score changes at all. Each user's last like is hidden among
random items, where it is known which instructions should raise accuracy.
"""

import argparse
import csv
from collections import defaultdict
from pathlib import Path

import evorec
from benchmarks._shared import scratch
from evorec.metrics import mean_estimate, paired_estimate

BASE = "Rank the candidates."
OBJECTIVES = ["accuracy", "diversity", "fairness", "ndcg"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data")
    parser.add_argument("--sentences", type=Path, default=Path(__file__).with_suffix(".tsv"))
    arguments = parser.parse_args()
    with arguments.sentences.open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))
    with scratch() as folder:
        prompts = [BASE, *(f"{BASE} {row['sentence']}" for row in rows)]
        task = {"data": arguments.data, "negatives": "uniform", "hold_out": "item", "objectives": OBJECTIVES}
        evorec.simulate(**task, prompt=prompts, out=folder)
        scores = evorec.read_scores(folder).sort("user")
    right, before = defaultdict(list), scores.filter(recommender=BASE)[OBJECTIVES]
    for row, prompt in zip(rows, prompts[1:], strict=True):
        after = scores.filter(recommender=prompt)[OBJECTIVES]
        if row["objective"] == "none":
            right["irrelevant"].append(after.equals(before))
            continue
        change = paired_estimate(after[row["objective"]], before[row["objective"]])
        obeyed = change.low > 0 if row["direction"] == "up" else change.high < 0
        for group in ("all instructions", row["objective"], "negated" if row["negated"] == "yes" else "affirmative"):
            right[group].append(obeyed)
    for group, outcomes in right.items():
        print(f"{group}: {sum(outcomes)} of {len(outcomes)}, {mean_estimate(outcomes, (0, 1))}")


if __name__ == "__main__":
    main()
