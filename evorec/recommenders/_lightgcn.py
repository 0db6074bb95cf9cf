"""LightGCN (He et al., 2020): vectors smoothed over the graph of users and items."""

import math
from functools import partial
from typing import Any

import numpy as np
import torch
from scipy import sparse
from torch import Tensor
from torch.nn.functional import embedding, softplus

from evorec.data import Split
from evorec.keyed import keyed_rng
from evorec.recommenders._collaborative import DIMENSIONS, Collaborative, TrainingSample, recent_mean
from evorec.recommenders._torch_training import minimise, repeatable

MAX_INTERACTIONS = 300_000
MAX_STEPS = 250
EPOCHS = 100
LAYERS = 2
BATCH = 8192
REGULARISATION = 1e-4
LEARNING_RATE = 0.05


class Smooth(torch.autograd.Function):
    """The mean of the layers. It is linear and symmetric, so the gradient passes through the same map."""

    @staticmethod
    def forward(context: Any, vectors: Tensor, graph: sparse.csr_array) -> Tensor:
        context.graph = graph
        layers = [vectors.detach().numpy()]
        for _ in range(LAYERS):
            layers.append(graph @ layers[-1])
        return torch.from_numpy(sum(layers) / len(layers))

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, None]:
        return Smooth.apply(gradients[0], context.graph), None


def fit_lightgcn(split: Split) -> Collaborative:
    """The learned user vectors are dropped, so that any history can be ranked for."""
    sample = TrainingSample.draw(split, MAX_INTERACTIONS)
    rng = keyed_rng(split.seed, "lightgcn", "batches")
    graph = _normalised_graph(sample)
    item_count = len(sample.numbers)
    owners = item_count + np.repeat(np.arange(len(sample.offsets) - 1), np.diff(sample.offsets))
    batch = min(BATCH, len(owners))

    def batch_loss() -> Tensor:
        drawn = rng.integers(len(owners), size=batch)
        nodes = np.stack([owners[drawn], sample.rows[drawn], rng.integers(item_count, size=batch)])
        user, chosen, other = embedding(torch.from_numpy(nodes), Smooth.apply(vectors, graph))
        uses = torch.from_numpy(np.bincount(nodes.ravel(), minlength=len(vectors)))
        penalty = (uses * vectors.square().sum(1)).sum() / batch
        return softplus((user * (other - chosen)).sum(1)).mean() + REGULARISATION * penalty

    with repeatable(split.seed, "lightgcn"):
        vectors = (0.1 * torch.randn(graph.shape[0], DIMENSIONS)).requires_grad_()
        steps = min(MAX_STEPS, math.ceil(EPOCHS * len(owners) / batch))
        minimise(batch_loss, [vectors], steps=steps, rate=LEARNING_RATE)
    items = Smooth.apply(vectors.detach(), graph)[:item_count].numpy().copy()
    return Collaborative(split, sample, items, partial(recent_mean, items))


def _normalised_graph(sample: TrainingSample) -> sparse.csr_array:
    """Items and then users as nodes; an edge weighs one over the root of its ends' degrees."""
    chosen = sample.matrix()
    edges = sparse.block_array([[None, chosen.T], [chosen, None]], format="csr")
    scale = sparse.diags_array(edges.sum(axis=1) ** -0.5)
    return sparse.csr_array(scale @ edges @ scale)
