"""Writing a file that others may be reading."""

import uuid
from pathlib import Path


def write_whole(path: Path, text: str, encoding: str = "utf-8") -> Path:
    """The file appears complete or not at all, even if two processes write it at once."""
    draft = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.draft")
    try:
        draft.write_bytes(text.encode(encoding))
        return draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
