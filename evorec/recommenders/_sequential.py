"""GRU4Rec (Hidasi et al., 2016) and SASRec (Kang and McAuley, 2018).

Both learn to predict the next item under a sampled softmax, in place of the papers' pairwise and
binary losses, and use one table of item vectors for input and output.
"""

import math
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn

from evorec.data import Split
from evorec.keyed import keyed_rng
from evorec.recommenders._collaborative import DIMENSIONS, Collaborative, Rows, TrainingSample, Vectors
from evorec.recommenders._torch_training import minimise, repeatable

MAX_INTERACTIONS = 500_000
MAX_STEPS = 800
EPOCHS = 20
WINDOW = 20  # the latest choices that a model reads
BATCH = 48
NEGATIVES = 256
DROPOUT = 0.3
LEARNING_RATE = 0.01
WEIGHT_DECAY = 0.5


class Recurrent(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(DIMENSIONS)
        self.gru = nn.GRU(DIMENSIONS, DIMENSIONS, batch_first=True)
        self.output = nn.Linear(DIMENSIONS, DIMENSIONS)

    def forward(self, inputs: Tensor) -> Tensor:
        states: Tensor = self.output(self.gru(self.norm(inputs))[0])
        return states


class SelfAttentive(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.positions = nn.Parameter(0.02 * torch.randn(WINDOW, DIMENSIONS))
        self.block = nn.TransformerEncoderLayer(
            DIMENSIONS, nhead=2, dim_feedforward=DIMENSIONS, dropout=0.0, batch_first=True, norm_first=True
        )
        self.norm = nn.LayerNorm(DIMENSIONS)

    def forward(self, inputs: Tensor) -> Tensor:
        length = inputs.shape[1]
        mask = nn.Transformer.generate_square_subsequent_mask(length)
        states: Tensor = self.norm(self.block(inputs + self.positions[:length], mask, is_causal=True))
        return states


class NextItemModel(nn.Module):
    """Item vectors, and a reader that turns each prefix of a sequence into a vector for the next item."""

    def __init__(self, item_count: int, reader: nn.Module) -> None:
        super().__init__()
        self.items = nn.Embedding.from_pretrained(0.02 * torch.randn(item_count, DIMENSIONS), freeze=False)
        self.dropout = nn.Dropout(DROPOUT)
        self.reader = reader

    def forward(self, rows: Tensor) -> Tensor:
        states: Tensor = self.reader(self.dropout(self.items(rows)))
        return states

    @torch.no_grad()
    def encode(self, chosen: Rows) -> Vectors:
        return np.asarray(self(torch.from_numpy(chosen[None, -WINDOW:]))[0, -1].numpy())

    def loss(self, windows: Tensor, real: Tensor, negatives: Tensor, log_counts: Tensor) -> Tensor:
        """Cross-entropy of each real next item against negatives that were drawn by popularity."""
        states, targets = self(windows[:, :-1])[real[:, 1:]], windows[:, 1:][real[:, 1:]]
        # Taking off the log of the sampling rate keeps the scores those of a full softmax.
        right = (states * self.items(targets)).sum(1) - log_counts[targets]
        wrong = states @ self.items(negatives).T - log_counts[negatives]
        return -torch.cat([right[:, None], wrong], dim=1).log_softmax(1)[:, 0].mean()


def fit_gru4rec(split: Split) -> Collaborative:
    return _fit(split, "gru4rec", Recurrent)


def fit_sasrec(split: Split) -> Collaborative:
    return _fit(split, "sasrec", SelfAttentive)


def _fit(split: Split, name: str, make_reader: Callable[[], nn.Module]) -> Collaborative:
    sample = TrainingSample.draw(split, MAX_INTERACTIONS)
    rng = keyed_rng(split.seed, name, "batches")
    log_counts = torch.from_numpy(np.log(sample.counts, dtype=np.float32))
    transitions = np.diff(sample.offsets) - 1
    # A user is listed once for each window that their history fills.
    users = np.repeat(np.arange(len(transitions)), -(-transitions // WINDOW))

    def batch_loss() -> Tensor:
        windows, real = _windows(sample, rng.choice(users, BATCH), rng)
        return model.loss(windows, real, torch.from_numpy(rng.choice(sample.rows, NEGATIVES)), log_counts)

    with repeatable(split.seed, name):
        model = NextItemModel(len(sample.numbers), make_reader())
        steps = min(MAX_STEPS, math.ceil(EPOCHS * len(users) / BATCH))
        minimise(batch_loss, model.parameters(), steps=steps, rate=LEARNING_RATE, decay=WEIGHT_DECAY)
    model.eval().requires_grad_(False).zero_grad()
    return Collaborative(split, sample, model.items.weight.numpy(), model.encode)


def _windows(sample: TrainingSample, users: Rows, rng: np.random.Generator) -> tuple[Tensor, Tensor]:
    """A random stretch of each user's history, and which of its places are not padding.

    Padding comes last, where a model that reads from left to right cannot see it.
    """
    first, end = sample.offsets[users], sample.offsets[users + 1]
    starts = rng.integers(first, np.maximum(first + 1, end - WINDOW))
    places = starts[:, None] + np.arange(min(WINDOW + 1, (end - starts).max()))
    return torch.from_numpy(sample.rows.take(places, mode="clip")), torch.from_numpy(places < end[:, None])
