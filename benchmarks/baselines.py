"""NDCG@10 of each baseline over every user's held-out item, among 20 candidates.

python -m benchmarks.baselines ml-latest-small --min-rating 4
"""

import argparse
import time

from evorec.data import Case, Split, load_dataset
from evorec.metrics import Estimate, mean_estimate, ndcg
from evorec.recommenders import Baseline, fit_baseline
from evorec.recommenders._baselines import BASELINES, available_baselines
from evorec.settings import DataSettings


def quality(baseline: Baseline, cases: list[Case]) -> Estimate:
    return mean_estimate([ndcg(baseline.rank(case.query), case.target, 10) for case in cases], (0, 1))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("--min-rating", type=float)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--users", type=int, default=2000, help="the most users to score")
    parser.add_argument("--baselines", nargs="+", choices=BASELINES, default=available_baselines())
    arguments = parser.parse_args()

    dataset = load_dataset(DataSettings(data=arguments.data, min_rating=arguments.min_rating, hold_out="item"))
    split = Split(dataset, arguments.seed)
    users = split.everyone[: arguments.users].tolist()
    matched = [split.case(user, "matched") for user in users]
    uniform = [split.case(user, "uniform") for user in users]
    print(f"{dataset.name}: {len(users)} users, {split.item_count} items\n")
    print("| Baseline | Matched negatives | Uniform negatives | CPU seconds to fit |\n|---|---|---|---|")
    for name in arguments.baselines:
        start = time.process_time()
        baseline = fit_baseline(name, split)
        seconds = time.process_time() - start
        print(f"| {name} | {quality(baseline, matched)} | {quality(baseline, uniform)} | {seconds:.0f} |")


if __name__ == "__main__":
    main()
