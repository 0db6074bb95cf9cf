"""Files on disk or in a zip, read as text within stated limits."""

import glob
import gzip
import io
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import IO, cast

import polars as pl

from evorec.errors import InputError
from evorec.text import one_line

MAX_BYTES = 4 * 2**30  # of one file, once decompressed
MAX_EXPANSION = 100  # real data expands about tenfold
ALWAYS_ALLOWED_BYTES = 64 * 2**20
_CLUTTER = (".", "__MACOSX", "~$")
_CHUNK = 2**17
_START = 2**17  # characters; enough to find a header in


@dataclass(frozen=True)
class File:
    """A file, or a member of the zip at `path`. A name that ends in .gz is decompressed."""

    path: Path
    stored_bytes: int
    member: str | None = None
    sheet: str | None = None  # of a workbook that has several

    def __str__(self) -> str:
        return one_line(self.name if self.sheet is None else f"{self.name} [{self.sheet}]", 120)

    @property
    def name(self) -> str:
        return self.path.name if self.member is None else PurePosixPath(self.member).name

    @property
    def key(self) -> str:
        """The name by which layouts know the file."""
        name = self.name.lower().removesuffix(".gz")
        return name if self.sheet is None else self.sheet.lower() + PurePosixPath(name).suffix

    @property
    def place(self) -> tuple[Path, str | None]:
        """The same for one file, however its path is spelled."""
        return self.path.resolve(), self.member

    @property
    def suffix(self) -> str:
        return PurePosixPath(self.key).suffix

    def peek(self, size: int = 2**16) -> bytes:
        with self._open() as stream:
            return stream.read(size)

    def read_bytes(self) -> bytes:
        with self._open() as stream:
            return self._gather(iter(lambda: stream.read(_CHUNK), b""))

    def read_utf8(self, encoding: str, *, only_start: bool = False) -> bytes:
        """The text as UTF-8 with Unix line ends, which is what polars reads."""
        try:
            with self._open() as stream, io.TextIOWrapper(stream, encoding) as text:
                chunks = iter([text.read(_START)]) if only_start else iter(lambda: text.read(_CHUNK), "")
                content = self._gather(map(str.encode, chunks))
        except LookupError:
            raise InputError(f"There is no text encoding called {encoding!r}. Check --encoding.") from None
        except UnicodeError:
            raise InputError(
                f"{self} is not {encoding} text. Name its encoding, as in --encoding cp1252 (Excel's CSV) "
                "or --encoding utf-16 (Excel's Unicode text)."
            ) from None
        content = content.removeprefix("\ufeff".encode())
        if not content or content.isspace():
            raise InputError(f"{self} is empty. Export it again.")
        return content

    def _gather(self, chunks: Iterator[bytes]) -> bytes:
        content = io.BytesIO()
        for chunk in chunks:
            content.write(chunk)
            self.check_size(content.tell())
        return content.getvalue()

    def check_size(self, size: int) -> None:
        if size > MAX_BYTES:
            raise InputError(f"{self} holds more than the limit of {MAX_BYTES >> 30} GiB. Pass a part of it.")
        if size > max(ALWAYS_ALLOWED_BYTES, MAX_EXPANSION * self.stored_bytes):
            raise InputError(
                f"{self} expands past the limit of {MAX_EXPANSION} times its compressed size. "
                "If you trust it, decompress it first."
            )

    @contextmanager
    def _open(self) -> Iterator[IO[bytes]]:
        self.check_size(self.stored_bytes)
        with reporting_damage(str(self)), ExitStack() as stack:
            stream: IO[bytes] = stack.enter_context(self.path.open("rb"))
            if self.member is not None:
                archive = stack.enter_context(zipfile.ZipFile(stream))
                self.check_size(archive.getinfo(self.member).file_size)
                stream = stack.enter_context(archive.open(self.member))
            if self.name.lower().endswith(".gz"):
                stream = cast("IO[bytes]", stack.enter_context(gzip.GzipFile(fileobj=stream)))
            yield stream


@dataclass(frozen=True)
class Source:
    """What a path points at: its folder's files by `File.key`, and those that it names, by name or by pattern."""

    name: str
    files: dict[str, File]
    matched: list[File] = field(default_factory=list)
    subfolders: list[Path] = field(default_factory=list)

    @property
    def named(self) -> File | None:
        return self.matched[0] if len(self.matched) == 1 else None

    @property
    def chosen(self) -> list[File]:
        return self.matched or list(self.files.values())

    def require(self, key: str) -> File:
        if key not in self.files:
            raise InputError(f"{self.name} needs the file {key} beside it. Pass the whole folder or zip.")
        return self.files[key]


def open_source(location: str | Path) -> Source:
    path = Path(location)
    name = one_line(path.absolute().name)
    with reporting_damage(one_line(str(location), 200)):
        path = path.expanduser()
        if path.is_dir():
            entries = _entries(path)
            return Source(name, _by_key(_files(entries)), subfolders=list(filter(Path.is_dir, entries)))
        if path.is_file() and path.suffix.lower() == ".zip":
            return Source(name, _by_key(_zip_members(path)))
        is_pattern = not path.exists() and glob.has_magic(str(path))
        matched = _files(_tidy(map(Path, glob.glob(str(path), recursive=True))) if is_pattern else [path])  # noqa: PTH207
        if not matched:
            raise InputError(f"There is no file or folder {one_line(str(location), 200)!r}. Check the path.")
        return Source(name, _by_key(_files(_entries(matched[0].path.parent))), matched)


def _tidy(paths: Iterable[Path]) -> list[Path]:
    return sorted(path for path in paths if not path.name.startswith(_CLUTTER))


def _entries(folder: Path) -> list[Path]:
    """Unpacking an archive may leave them in a single folder inside."""
    entries = _tidy(folder.glob("*"))
    return _entries(entries[0]) if len(entries) == 1 and entries[0].is_dir() else entries


def _files(paths: list[Path]) -> list[File]:
    return [File(path, path.stat().st_size) for path in paths if path.is_file()]


def _zip_members(path: Path) -> list[File]:
    with zipfile.ZipFile(path) as archive:
        return [
            File(path, member.compress_size, member.filename)
            for member in archive.infolist()
            if not member.is_dir()
            and not any(part.startswith(_CLUTTER) for part in member.filename.split("/") if part != ".")
        ]


def _by_key(files: list[File]) -> dict[str, File]:
    found: dict[str, File] = {}
    for file in files:
        first = found.setdefault(file.key, file)
        if first.member != file.member and first.name == file.name:
            raise InputError(f"{file.path.name} holds {file} twice. Unpack it and pass one of its folders.")
    return found


@contextmanager
def reporting_damage(name: str) -> Iterator[None]:
    try:
        yield
    except (OSError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error) as error:
        cause = one_line(getattr(error, "strerror", None) or str(error), 120)
        raise InputError(f"Cannot read {name}: {cause}. Check the file, or fetch it again.") from None
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise InputError(f"Cannot read {name}: {one_line(str(error), 160)}. Export it again.") from None
