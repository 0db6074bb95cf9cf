"""Repeatable training with PyTorch."""

import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

import torch

from evorec.keyed import stable_hash

_GLOBAL_STATE = threading.Lock()


@contextmanager
def repeatable(*key: str | int) -> Iterator[None]:
    """Seed PyTorch by the key and hold it to one thread; both are restored afterwards.

    Its layers draw from the global generator, and its sums round differently on more threads.
    """
    with _GLOBAL_STATE, torch.random.fork_rng(devices=[]):
        threads = torch.get_num_threads()
        torch.set_num_threads(1)
        torch.default_generator.manual_seed(stable_hash(*key))
        try:
            yield
        finally:
            torch.set_num_threads(threads)


def minimise(
    batch_loss: Callable[[], torch.Tensor],
    parameters: Iterable[torch.Tensor],
    *,
    steps: int,
    rate: float,
    decay: float = 0.0,
) -> None:
    """AdamW, with a learning rate that falls in a line from `rate` to zero."""
    optimiser = torch.optim.AdamW(parameters, lr=rate, weight_decay=decay, fused=True)
    schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1.0, 0.0, steps)
    for _ in range(steps):
        optimiser.zero_grad()
        batch_loss().backward()
        optimiser.step()
        schedule.step()
