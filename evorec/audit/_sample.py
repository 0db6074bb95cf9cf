"""A sample of users that is like the whole."""

import numpy as np

from evorec.arrays import Numbers
from evorec.audit._results import Sample
from evorec.data import Split
from evorec.keyed import keyed_rng

SIGNIFICANCE = 0.05
_MOST_DRAWS = 100


def draw_sample(split: Split, population: Numbers, size: int) -> tuple[Numbers, Sample]:
    """The population's first `size` users, redrawn while a Kolmogorov-Smirnov test tells them from the rest."""
    from scipy.stats import ks_2samp

    traits = {
        "history_length": split.training_lengths[population],
        "target_popularity": split.popularity[split.targets(population)],
    }
    chosen = np.arange(min(size, len(population)))
    for draws in range(1, _MOST_DRAWS + 1):
        if draws > 1:
            chosen = keyed_rng(split.seed, "audit sample", draws).choice(len(population), len(chosen), replace=False)
        p_values = {name: ks_2samp(values[chosen], values, method="asymp").pvalue for name, values in traits.items()}
        if min(p_values.values()) > SIGNIFICANCE:
            break
    sample = Sample(users=len(chosen), population=len(population), draws=draws, p_values=p_values)
    return population[chosen], sample
