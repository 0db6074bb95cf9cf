"""BPR-MF (Rendle et al., 2009), trained by the `implicit` library."""

from functools import partial

from implicit.cpu.bpr import BayesianPersonalizedRanking

from evorec.data import Split
from evorec.keyed import keyed_rng
from evorec.recommenders._collaborative import DIMENSIONS, Collaborative, TrainingSample, recent_mean

MAX_INTERACTIONS = 2_000_000
MAX_UPDATES = 60_000_000
EPOCHS = 200


def fit_bpr(split: Split) -> Collaborative:
    """The learned user factors are dropped, so that any history can be ranked for."""
    sample = TrainingSample.draw(split, MAX_INTERACTIONS)
    model = BayesianPersonalizedRanking(
        factors=DIMENSIONS,
        learning_rate=0.03,
        regularization=0.01,
        iterations=min(EPOCHS, MAX_UPDATES // len(sample.rows)),
        num_threads=1,  # its threads update the factors without locks, in no fixed order
        random_state=keyed_rng(split.seed, "bpr"),
    )
    model.fit(sample.matrix(), show_progress=False)
    factors = model.item_factors
    return Collaborative(split, sample, factors, partial(recent_mean, factors))
