"""The pretrained sentence encoder behind the embedded model."""

import functools
import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from evorec.errors import InputError
from evorec.models._encoder import MAX_TOKENS, Encoder, digest_of, processor, unit
from evorec.models._vector_cache import Vectors
from evorec.settings import DEFAULT_ENCODER
from evorec.text import one_line

# The fp32 file: the quantised one makes a text's vector depend on the rest of its batch.
_FILES = ("onnx/model.onnx", "tokenizer.json")
_DEFAULT_DIGEST = "b50d52d62ab886a14bbc2e82"
_RECIPE = f"mean of {MAX_TOKENS} tokens"  # change it with the way that a vector is made, or old ones are reused
_TOKENS_PER_BATCH = 1024


class OnnxEncoder(Encoder):
    def __init__(self, source: str, threads: int = 0) -> None:
        import onnxruntime
        import tokenizers

        weights, vocabulary = (Path(_locate(source, name)) for name in _FILES)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        # Idle threads that spin would starve the Python code between batches.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        try:
            self._session = onnxruntime.InferenceSession(str(weights), options, ["CPUExecutionProvider"])
            self._tokenizer = tokenizers.Tokenizer.from_file(str(vocabulary))
            # A large model keeps its weights beside the graph, as model.onnx_data.
            self.digest = digest_of([*sorted(weights.parent.glob(f"{weights.name}*")), vocabulary])
        except Exception as error:  # both libraries raise bare Exception subclasses
            raise InputError(
                f"The encoder in {source} cannot be loaded ({one_line(str(error), 120)}). Download it again."
            ) from error
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(MAX_TOKENS)
        self._inputs = {node.name for node in self._session.get_inputs()}
        super().__init__(f"{self.digest} {_RECIPE} {onnxruntime.__version__} {tokenizers.__version__} {processor()}")

    def pieces(self, text: str) -> list[str | None]:
        unknown = getattr(self._tokenizer.model, "unk_token", None)
        tokens = self._tokenizer.encode(text, add_special_tokens=False).tokens
        return [None if each == unknown else each for each in tokens]

    def _embed(self, texts: Sequence[str]) -> Iterator[tuple[str, Vectors]]:
        """In batches of texts of equal length, so that no padding touches a vector."""
        by_length = defaultdict(list)
        for text in texts:
            tokens = self._tokenizer.encode(text).ids
            by_length[len(tokens)].append((text, tokens))
        for length, group in by_length.items():
            for start in range(0, len(group), size := _TOKENS_PER_BATCH // length):
                batch, rows = zip(*group[start : start + size], strict=True)
                ids = np.array(rows, np.int64)
                feed = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
                states = self._session.run(None, {name: feed[name] for name in self._inputs})[0]
                yield from zip(batch, unit(states.mean(axis=1)), strict=True)


def load_encoder(source: str = DEFAULT_ENCODER) -> OnnxEncoder:
    """One encoder per source and process, so that runs in a sweep share their vectors."""
    return _loaded(source)


def encoder_name(source: str) -> str:
    """A hub id as it is. A folder goes by its contents, so that it keeps its name when it is moved."""
    if not Path(source).is_dir():
        return source
    digest = load_encoder(source).digest
    return DEFAULT_ENCODER if digest == _DEFAULT_DIGEST else digest


@functools.cache
def _loaded(source: str) -> OnnxEncoder:
    # Dask sets this on its workers, to keep each to its share of the cores.
    threads = os.environ.get("OMP_NUM_THREADS", "")
    return OnnxEncoder(source, int(threads) if threads.isdecimal() else 0)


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
