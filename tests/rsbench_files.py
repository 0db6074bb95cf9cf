"""Made-up sessions in RSBench's layout."""

import json
import random


def write_rsbench(folder, sets=("movie",)):
    for name in sets:
        (folder / name).mkdir(parents=True)
        for file, count in (("train.json", 40), ("valid.json", 12)):
            rng = random.Random(name + file)
            (folder / name / file).write_text(json.dumps([_session(rng) for _ in range(count)]))
    return folder


def _session(rng):
    numbers = rng.sample(range(60), 23)
    history, candidates = numbers[:3], numbers[3:]
    target = candidates.index(max(rng.sample(candidates, 4)))

    def listed(items):
        return ",".join(f'{place}."Tale {number}"' for place, number in enumerate(items, 1))

    return {
        "input": f"Current session interactions: [{listed(history)}]\n Candidate set: [{listed(candidates)}]\n",
        "candidate_set": [f"Tale {number}" for number in candidates],
        "target": f"Tale {candidates[target]}",
        "target_index": target + 1,
        "category_list": [[f"Kind {number % 9}"] for number in candidates],
        "rating_list": [number**2 for number in candidates],
        "popular_list": [number >= 48 for number in candidates],
    }
