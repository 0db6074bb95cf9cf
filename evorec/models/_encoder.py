"""The pretrained sentence encoder behind the embedded model."""

import asyncio
import functools
import os
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from evorec.errors import InputError
from evorec.settings import DEFAULT_ENCODER
from evorec.text import one_line

Vectors = NDArray[np.float32]

# The fp32 file: the quantised one makes a text's vector depend on the rest of its batch.
_FILES = ("onnx/model.onnx", "tokenizer.json")
_MAX_TOKENS = 96
_TOKENS_PER_BATCH = 1024


class Encoder:
    """Unit vectors for texts, each computed once."""

    def __init__(self, source: str, threads: int = 0) -> None:
        import onnxruntime
        from tokenizers import Tokenizer

        weights, vocabulary = (_locate(source, name) for name in _FILES)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        # Idle threads that spin would starve the Python code between batches.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        try:
            self._session = onnxruntime.InferenceSession(weights, options, ["CPUExecutionProvider"])
            self._tokenizer = Tokenizer.from_file(vocabulary)
        except Exception as error:  # both libraries raise bare Exception subclasses
            raise InputError(
                f"The encoder in {source} cannot be loaded ({one_line(str(error), 120)}). Download it again."
            ) from error
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(_MAX_TOKENS)
        self._inputs = {node.name for node in self._session.get_inputs()}
        self._vectors: dict[str, Vectors] = {}
        self._wanted: list[str] = []

    def __len__(self) -> int:
        """How many texts have been embedded."""
        return len(self._vectors)

    def encode(self, texts: Sequence[str]) -> Vectors:
        self.prepare(texts)
        return np.array([self._vectors[text] for text in texts])

    def vector(self, text: str) -> Vectors:
        if text not in self._vectors:
            self.prepare([text])
        return self._vectors[text]

    def adopt(self, vectors: Mapping[str, Vectors]) -> None:
        """Takes over what the same model computed in another process."""
        self._vectors.update(vectors)

    async def ready(self, texts: Iterable[str]) -> None:
        """Embeds new texts together with those that other tasks want now: thrice as fast as singly."""
        if fresh := [text for text in texts if text not in self._vectors]:
            self._wanted += fresh
            await asyncio.sleep(0)
        # A task that another has served leaves the next batch to fill.
        if any(text not in self._vectors for text in fresh):
            wanted, self._wanted = self._wanted, []
            self.prepare(wanted)

    def prepare(self, texts: Iterable[str]) -> None:
        """Embeds new texts in batches of equal length, so that no padding touches a vector."""
        fresh = list(dict.fromkeys(text for text in texts if text not in self._vectors))
        by_length: dict[int, list[tuple[str, list[int]]]] = defaultdict(list)
        for text in fresh:
            ids = self._tokenizer.encode(text).ids
            by_length[len(ids)].append((text, ids))
        for length, group in by_length.items():
            size = _TOKENS_PER_BATCH // length
            for start in range(0, len(group), size):
                batch, token_ids = zip(*group[start : start + size], strict=True)
                self._vectors.update(zip(batch, self._run(np.array(token_ids, dtype=np.int64)), strict=True))

    def _run(self, ids: NDArray[np.int64]) -> Vectors:
        feed = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        states = self._session.run(None, {name: feed[name] for name in self._inputs})[0]
        return unit(states.mean(axis=1))


def unit(vectors: Vectors) -> Vectors:
    """Vectors scaled to length 1 along the last axis; zero stays zero."""
    lengths = np.sqrt((vectors * vectors).sum(axis=-1, keepdims=True))
    scaled: Vectors = vectors / np.maximum(lengths, 1e-6)
    return scaled


@functools.cache
def load_encoder(source: str = DEFAULT_ENCODER) -> Encoder:
    """One encoder per source and process, so that runs in a sweep share their vectors."""
    # Dask sets this on its workers, to keep each to its share of the cores.
    threads = os.environ.get("OMP_NUM_THREADS", "")
    return Encoder(source, int(threads) if threads.isdecimal() else 0)


def _locate(source: str, name: str) -> str:
    if Path(source).is_dir():
        for path in (Path(source, name), Path(source, Path(name).name)):
            if path.is_file():
                return str(path)
        raise InputError(f"The encoder folder {source} has no {name}. Copy it from {DEFAULT_ENCODER}.")

    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    try:
        cached = try_to_load_from_cache(source, name)
        return cached if isinstance(cached, str) else hf_hub_download(source, name)
    except Exception as error:  # the hub's client lets its transport's errors through
        raise InputError(
            f"The encoder {source} is not cached and cannot be downloaded ({type(error).__name__}). Copy "
            f"{' and '.join(_FILES)} from huggingface.co/{DEFAULT_ENCODER} into a folder and pass "
            "--encoder FOLDER."
        ) from error
