"""Writing a file that others may be reading."""

import os
import uuid
from pathlib import Path

from evorec.errors import InputError


def write_whole(path: Path, content: str | bytes, encoding: str = "utf-8") -> Path:
    """The file appears complete or not at all, even if two processes write it at once."""
    if path.parent.is_dir() and not os.access(path.parent, os.W_OK):
        raise InputError(
            f"{path.parent} is read-only, so {path.name} cannot be written. Use a writable folder or copy."
        )
    draft = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.draft")
    try:
        draft.write_bytes(content.encode(encoding) if isinstance(content, str) else content)
        return draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
