"""Loading from a Hugging Face hub id or folder, under PyTorch."""

import functools
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from evorec.errors import InputError
from evorec.models._encoder import digest_of
from evorec.text import one_line


def pretrained(kind: str, source: str, **options: Any) -> Any:
    """`kind` is one of transformers' Auto classes."""
    if not (find_spec("torch") and find_spec("transformers")):
        raise InputError(f"local:{source} needs PyTorch. In evorec's folder, run: pip install '.[torch]'")
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        return getattr(transformers, kind).from_pretrained(source, trust_remote_code=False, **options)
    except Exception as error:  # the hub's client lets its transport's errors through
        raise InputError(
            f"local:{source} cannot be loaded ({one_line(str(error), 140)}). Give a model's hub id or folder."
        ) from error


@functools.cache
def weights_digest(source: str) -> str:
    """Changes when a folder is tuned again, or a hub id gets new weights."""
    from transformers.utils.hub import cached_file

    folder = Path(cached_file(source, "config.json") or source).parent
    suffixes = (".safetensors", ".bin", ".json", ".jinja", ".model")
    return digest_of(sorted(path for path in folder.iterdir() if path.suffix in suffixes))
