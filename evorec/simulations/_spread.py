"""How far launched items and friends' tips spread, with intervals over repeated worlds."""

from collections.abc import Sequence

import numpy as np

from evorec.data import Dataset
from evorec.metrics import Estimate, mean_estimate
from evorec.simulations._rounds import Trajectory

Figures = dict[str, tuple[float, float]]  # each with the most that it can be


def spread_figures(made: Trajectory, data: Dataset, users: int) -> Figures:
    """One world's. An item that nobody clicked counts as found one round after the last."""
    rounds, launched = made.snapshot.past.rounds, {data.item_ids[item] for item in data.launch.tolist()}
    figures: Figures = {}
    seen = [
        (number, user, item, stars)
        for number, visited in enumerate(rounds if launched or made.tips else (), 1)
        for user, pages in visited.items()
        for page in pages
        for item, stars in page
    ]
    if launched:
        new, never = [each for each in seen if each[2] in launched], len(rounds) - data.launch_round + 2
        firsts = {item: number - data.launch_round + 1 for number, _, item, stars in reversed(new) if stars}
        figures = {
            "launch_shown_to": (len({each[1:3] for each in new}) / len(launched) / users, 1),
            "launch_chosen_by": (len({each[1:3] for each in new if each[3]}) / len(launched) / users, 1),
            "launch_found": (len(firsts) / len(launched), 1),
            "launch_rounds_to_click": (sum(firsts.get(item, never) for item in launched) / len(launched), never),
        }
    if made.tips is not None:
        clicked = {(user, item): number for number, user, item, stars in seen if stars}
        followed = sum(clicked.get((tip.friend, tip.item), 0) > tip.round for tip in made.tips)
        figures["tips_per_user"] = len(made.tips) / users, users * len(rounds)
        figures["tips_followed"] = followed / max(1, len(made.tips)), 1
    return figures


def spread_over(worlds: Sequence[Figures], less: Sequence[Figures] = ()) -> dict[str, Estimate]:
    """With `less`, the differences from those, paired by world."""
    estimates = {}
    for name, (_, most) in worlds[0].items():
        values = np.subtract([each[name][0] for each in worlds], [each[name][0] for each in less] or 0)
        estimates[name] = mean_estimate(values, (-most if less else 0, most))
    return estimates
