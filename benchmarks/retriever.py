"""The built-in retriever: its lists beside those of EASE and popularity, or its time and memory at scale.

python -m benchmarks.retriever [DATA]
python -m benchmarks.retriever --scale 1000000
"""

import argparse
import resource
import time

import numpy as np

from evorec.data import Dataset, Split, load_dataset
from evorec.metrics import mean_estimate
from evorec.recommenders import candidate_source
from evorec.settings import DataSettings, RankingSettings

SETTINGS = RankingSettings(negatives="retrieved")
DISCOUNTS = 1 / np.log2(np.arange(SETTINGS.top_k) + 2)
HISTORY, SUBJECT_SIZE, BATCH, TIMED = 20, 100, 4096, 50_000


def quality(data: str | None) -> None:
    split = Split(load_dataset(DataSettings(data=data)), seed=0)
    print(f"{split.dataset.name}: {split.user_count:,} users\n")
    print("| Retriever | Top 20 holds a like | NDCG@10 | Long tail |\n|---|---|---|---|")
    for name in (None, "ease", "popularity"):
        cases = candidate_source(split, SETTINGS, name).cases(split.everyone)
        ideal = np.cumsum(DISCOUNTS)[np.minimum(cases.held, len(DISCOUNTS)) - 1]
        found = mean_estimate(cases.gains.any(axis=1).astype(float), (0, 1))
        ndcg = mean_estimate(cases.gains[:, : len(DISCOUNTS)] @ DISCOUNTS / ideal, (0, 1))
        tail = 1 - cases.queries.head.sum() / cases.queries.sizes.sum()
        print(f"| {name or 'built-in'} | {found} | {ndcg} | {tail:.2f} |")


def shop(users: int) -> Dataset:
    """A tenth as many items as users. Everyone has a cut of their own, which is the dearer case."""
    rng, count = np.random.default_rng(0), users // 10
    subjects = (count // SUBJECT_SIZE * rng.random((users, 4)) ** 2).astype(np.int32).repeat(HISTORY // 4, axis=1)
    items = rng.permuted(subjects, axis=1) * SUBJECT_SIZE + (SUBJECT_SIZE * rng.random(subjects.shape) ** 3)
    return Dataset(
        name="shop",
        user_ids=[f"u{n:07}" for n in range(users)],
        item_ids=[f"i{n:06}" for n in range(count)],
        titles=[f"The subject{n // SUBJECT_SIZE} book, volume {n % SUBJECT_SIZE}" for n in range(count)],
        categories=[(f"shelf{n // SUBJECT_SIZE % 20}",) for n in range(count)],
        offsets=np.arange(users + 1) * HISTORY,
        items=items.astype(np.int32).ravel(),
        fingerprint="",
        held_counts=np.full(users, HISTORY // 5),
        is_window=True,
        times=(rng.random((users, 1)) * 1e8 + np.arange(HISTORY) * 1e5).ravel(),
    )


def scale(users: int) -> None:
    split, start = Split(shop(users), seed=0), time.process_time()
    source = candidate_source(split, SETTINGS)
    fitted = time.process_time()
    timed = split.everyone[:TIMED]
    parts = np.array_split(timed, 1 + len(timed) // BATCH)
    found = sum(int(source.cases(part).gains.any(axis=1).sum()) for part in parts)
    seconds, peak = time.process_time() - fitted, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    print(f"{users:,} users, {split.item_count:,} items: fitted in {fitted - start:.0f} CPU seconds.")
    print(f"{len(timed) / seconds:,.0f} lists a CPU second; {found / len(timed):.0%} hold a like. Peak: {peak:.1f} GB.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?")
    parser.add_argument("--scale", type=int, metavar="USERS")
    arguments = parser.parse_args()
    if arguments.scale:
        scale(arguments.scale)
    else:
        quality(arguments.data)


if __name__ == "__main__":
    main()
