"""Running many endings behind one prefix, which is computed once."""

import functools
from collections.abc import Iterator, Sequence
from typing import Any

Tokens = list[int]

_PACKED_TOKENS = 1024  # of endings in one pass; attention's work grows with their square
_MOST_LOGITS = 512  # rows in one pass, each as wide as the vocabulary
_WINDOWS = ("sliding_window", "window_size", "attention_chunk_size")
_PROBE = ([11, 12, 13], [[21, 22, 23, 24, 25], [31, 32, 33]])
_TOLERANCE = {4: 1e-3, 2: 0.2}  # in deviations of the logits, by the bytes in a weight


def ending_logits(model: Any, prefix: Tokens, endings: Sequence[Tokens], *, last_only: bool) -> Iterator[Any]:
    """For each ending, the logits after each of its tokens or its last, as if it alone followed the prefix."""
    # A mask of ours replaces the model's own, so a pass may be no longer than the model can look back.
    windows = (getattr(model.config.get_text_config(), name, None) for name in _WINDOWS)
    rooms = [_PACKED_TOKENS if last_only else _MOST_LOGITS, *(window - len(prefix) for window in windows if window)]
    for group in _groups(endings, min(rooms) if can_pack(model) else 0):
        yield from (
            _packed(model, prefix, group, last_only) if group[1:] else [_alone(model, prefix, group[0], last_only)]
        )


@functools.cache
def can_pack(model: Any) -> bool:
    """Found by trying, since recurrent, convolutional and ALiBi layers ignore a mask or positions without a word."""
    prefix, endings = _PROBE
    try:
        packed = _packed(model, prefix, endings, False)
    except Exception:  # each architecture refuses in its own way
        return False
    alone = (_alone(model, prefix, ending, False) for ending in endings)
    tolerance = _TOLERANCE.get(model.dtype.itemsize, _TOLERANCE[4])
    return all(
        ours.shape == right.shape and (ours - right).abs().max() <= tolerance * right.std()
        for ours, right in zip(packed, alone, strict=True)
    )


def _alone(model: Any, prefix: Tokens, ending: Tokens, last_only: bool) -> Any:
    import torch

    kept = 1 if last_only else len(ending)
    with torch.inference_mode():
        ids = torch.tensor([prefix + ending], device=model.device)
        return model(ids, logits_to_keep=kept, use_cache=False).logits[0, -kept:].float()


def _packed(model: Any, prefix: Tokens, endings: Sequence[Tokens], last_only: bool) -> Sequence[Any]:
    """One forward pass, in which each ending sees the prefix and itself and no other ending."""
    import torch

    tensor, lengths = functools.partial(torch.tensor, device=model.device), [len(ending) for ending in endings]
    owner = tensor([-1] * len(prefix) + [n for n, length in enumerate(lengths) for _ in range(length)])
    positions = [*range(len(prefix)), *(len(prefix) + step for length in lengths for step in range(length))]
    visible = ((owner[:, None] == owner[None, :]) | (owner[None, :] == -1)).tril()
    mask = torch.zeros(visible.shape, dtype=model.dtype, device=model.device)
    kept = tensor(lengths).cumsum(0) - 1 if last_only else tensor(range(sum(lengths)))
    with torch.inference_mode():
        logits = model(
            tensor([prefix + [token for ending in endings for token in ending]]),
            attention_mask=mask.masked_fill(~visible, torch.finfo(model.dtype).min)[None, None],
            position_ids=tensor([positions]),
            logits_to_keep=kept + len(prefix),
            use_cache=False,
        ).logits[0]
    each: Sequence[Any] = logits.float().split(1 if last_only else lengths)
    return each


def _groups(endings: Sequence[Tokens], room: int) -> Iterator[list[Tokens]]:
    group: list[Tokens] = []
    for ending in endings:
        if group and sum(map(len, group)) + len(ending) > room:
            yield group
            group = []
        group.append(ending)
    yield group
