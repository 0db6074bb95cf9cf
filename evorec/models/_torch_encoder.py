"""A Hugging Face sentence encoder under PyTorch, for text that the default one cannot read."""

import functools
from collections.abc import Iterator, Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from evorec.errors import InputError
from evorec.models._encoder import MAX_TOKENS, Encoder, digest_of, processor, unit
from evorec.models._vector_cache import Vectors
from evorec.text import one_line

_RECIPE = f"mean of {MAX_TOKENS} tokens, singly"  # change it with the way that a vector is made


class TorchEncoder(Encoder):
    def __init__(self, source: str) -> None:
        if not (find_spec("torch") and find_spec("transformers")):
            raise InputError(f"local:{source} needs PyTorch. In evorec's folder, run: pip install '.[torch]'")
        import torch
        import transformers

        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        try:
            self._tokenizer: Any = transformers.AutoTokenizer.from_pretrained(source, trust_remote_code=False)
            self._model: Any = transformers.AutoModel.from_pretrained(
                source, dtype=torch.float32, trust_remote_code=False
            ).eval()
        except Exception as error:  # the hub's client lets its transport's errors through
            raise InputError(
                f"local:{source} cannot be loaded ({one_line(str(error), 140)}). Give an encoder's hub id or folder."
            ) from error
        folder = Path(transformers.utils.hub.cached_file(source, "config.json") or source).parent
        digest = digest_of(sorted(path for path in folder.iterdir() if path.is_file()))
        super().__init__(f"{digest} {_RECIPE} {torch.__version__} {transformers.__version__} {processor()}")

    def pieces(self, text: str) -> list[str | None]:
        return [None if each == self._tokenizer.unk_token else each for each in self._tokenizer.tokenize(text)]

    def _embed(self, texts: Sequence[str]) -> Iterator[tuple[str, Vectors]]:
        """One text at a time: PyTorch's last digits depend on the size of a batch, which the cache would change."""
        import torch

        for text in texts:
            tokens = self._tokenizer(text, truncation=True, max_length=MAX_TOKENS, return_tensors="pt")
            with torch.inference_mode():
                vector = self._model(**tokens).last_hidden_state[0].mean(dim=0).numpy()
            yield text, unit(vector)


load_torch_encoder = functools.cache(TorchEncoder)
