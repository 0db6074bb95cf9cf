"""A Hugging Face sentence encoder under PyTorch, for text that the default one cannot read."""

import importlib.metadata
from collections.abc import Iterator, Sequence

from evorec.models._encoder import MAX_TOKENS, Encoder, processor, unit
from evorec.models._pretrained import pretrained, weights_digest
from evorec.models._vector_cache import Vectors

_RECIPE = f"mean of {MAX_TOKENS} tokens, singly"  # change it with the way that a vector is made


class TorchEncoder(Encoder):
    def __init__(self, source: str) -> None:
        self._tokenizer = pretrained("AutoTokenizer", source)
        self._model = pretrained("AutoModel", source, dtype="float32").eval()
        versions = " ".join(map(importlib.metadata.version, ("torch", "transformers")))
        super().__init__(f"{weights_digest(source)} {_RECIPE} {versions} {processor()}")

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
