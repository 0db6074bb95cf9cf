"""Writing files: whole or not at all, and never over one that a person wrote or changed."""

import errno
import hashlib
import os
import sqlite3
import uuid
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path

from evorec.errors import InputError, RunStopped

_WRITTEN = ".evorec-files"  # the digest and name of each file that evorec has written in a folder


@contextmanager
def drafted(path: Path, *, private: bool = True) -> Iterator[Path]:
    """An empty file that becomes `path` if the block ends well. Only its owner can read a private one."""
    draft = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.draft")
    draft.touch(0o600 if private else 0o666, exist_ok=False)
    try:
        yield draft
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def replace_files(folder: Path, files: Mapping[str, bytes | None], *, private: bool = True) -> None:
    """Writes these files and deletes those that are None. If one is someone else's, it changes nothing."""
    if not os.access(folder, os.W_OK):
        raise InputError(f"{folder} is read-only, so nothing can be written there. Use a writable folder or copy.")
    for name, content in files.items():
        if not may_replace(folder / name, content):
            raise InputError(f"{folder / name} is not as evorec wrote it. Move it, or choose another folder.")
    written = {name: content for name, content in files.items() if content is not None}
    # Every draft is complete before any file is replaced, so a full disk leaves the old set whole.
    with ExitStack() as drafts:
        for name, content in written.items():
            drafts.enter_context(drafted(folder / name, private=private)).write_bytes(content)
        record_as_written(folder, written)
    for name in files.keys() - written.keys():
        (folder / name).unlink(missing_ok=True)


def may_replace(path: Path, content: bytes | None = None) -> bool:
    """Whether nothing would be lost: there is no such file, or it holds `content` or what evorec wrote."""
    if not path.is_file() or path.is_symlink():
        return not os.path.lexists(path)
    found, record = path.read_bytes(), path.with_name(_WRITTEN)
    return found == content or (record.exists() and _entry(path.name, found) in record.read_bytes())


def record_as_written(folder: Path, files: Mapping[str, bytes]) -> None:
    with (folder / _WRITTEN).open("ab") as record:
        record.writelines(_entry(name, content) for name, content in files.items())


def _entry(name: str, content: bytes) -> bytes:
    return f"{hashlib.sha256(content).hexdigest()}  {name}\n".encode()


@contextmanager
def stopping_on_full_disk(folder: str | Path) -> Iterator[None]:
    try:
        yield
    except (sqlite3.OperationalError, OSError) as error:
        if isinstance(error, OSError) and error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EIO):
            raise
        raise RunStopped(f"{folder} cannot be written to ({error}). Free some disk space.") from None
