"""Files on disk or in a zip, read as text within stated limits."""

import gzip
import io
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import IO, cast

from evorec.errors import InputError
from evorec.text import one_line

MAX_BYTES = 4 * 2**30  # of one file, once decompressed
MAX_EXPANSION = 100  # real data expands about tenfold
ALWAYS_ALLOWED_BYTES = 64 * 2**20
_CHUNK = 2**22


@dataclass(frozen=True)
class File:
    """A file, or a member of the zip at `path`. A name that ends in .gz is decompressed."""

    path: Path
    stored_bytes: int
    member: str | None = None

    def __str__(self) -> str:
        return one_line(self.name, 120)

    @property
    def name(self) -> str:
        return self.path.name if self.member is None else PurePosixPath(self.member).name

    @property
    def key(self) -> str:
        """The name by which layouts know the file."""
        return self.name.lower().removesuffix(".gz")

    @property
    def suffix(self) -> str:
        return PurePosixPath(self.key).suffix

    def peek(self, size: int = 2**16) -> bytes:
        with self._open() as stream:
            return stream.read(size)

    def read_bytes(self) -> bytes:
        with self._open() as stream:
            return self._gather(iter(lambda: stream.read(_CHUNK), b""))

    def read_utf8(self, encoding: str) -> bytes:
        """The text as UTF-8 with Unix line ends, which is what polars reads."""
        try:
            with self._open() as stream, io.TextIOWrapper(stream, encoding) as text:
                content = self._gather(map(str.encode, iter(lambda: text.read(_CHUNK), "")))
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
            self._check_size(content.tell())
        return content.getvalue()

    def _check_size(self, size: int) -> None:
        if size > MAX_BYTES:
            raise InputError(f"{self} holds more than the limit of {MAX_BYTES >> 30} GiB. Pass a part of it.")
        if size > max(ALWAYS_ALLOWED_BYTES, MAX_EXPANSION * self.stored_bytes):
            raise InputError(
                f"{self} expands past the limit of {MAX_EXPANSION} times its compressed size. "
                "If you trust it, decompress it first."
            )

    @contextmanager
    def _open(self) -> Iterator[IO[bytes]]:
        self._check_size(self.stored_bytes)
        with _reporting_damage(str(self)), ExitStack() as stack:
            stream: IO[bytes] = stack.enter_context(self.path.open("rb"))
            if self.member is not None:
                archive = stack.enter_context(zipfile.ZipFile(stream))
                self._check_size(archive.getinfo(self.member).file_size)
                stream = stack.enter_context(archive.open(self.member))
            if self.name.lower().endswith(".gz"):
                stream = cast("IO[bytes]", stack.enter_context(gzip.GzipFile(fileobj=stream)))
            yield stream


@dataclass(frozen=True)
class Source:
    """What a path points at: its folder's files by `File.key`, and the file that it names, if any."""

    name: str
    files: dict[str, File]
    named: File | None = None

    def require(self, key: str) -> File:
        if key not in self.files:
            raise InputError(f"{self.name} needs the file {key} beside it. Pass the whole folder or zip.")
        return self.files[key]


def open_source(location: str | Path) -> Source:
    path = Path(location)
    name = one_line(path.absolute().name)
    with _reporting_damage(one_line(str(location), 200)):
        path = path.expanduser()
        if path.is_dir():
            return Source(name, _by_key(_folder_files(path)))
        if not path.is_file():
            raise InputError(f"There is no file or folder {one_line(str(location), 200)!r}. Check the path.")
        if path.suffix.lower() == ".zip":
            return Source(name, _by_key(_zip_members(path)))
        return Source(name, _by_key(_folder_files(path.parent)), File(path, path.stat().st_size))


def _folder_files(folder: Path) -> list[File]:
    entries = sorted(path for path in folder.glob("*") if not _is_clutter(path.name))
    if len(entries) == 1 and entries[0].is_dir():  # as unpacking an archive leaves it
        return _folder_files(entries[0])
    return [File(path, path.stat().st_size) for path in entries if path.is_file()]


def _zip_members(path: Path) -> list[File]:
    with zipfile.ZipFile(path) as archive:
        return [
            File(path, member.compress_size, member.filename)
            for member in archive.infolist()
            if not member.is_dir() and not any(map(_is_clutter, PurePosixPath(member.filename).parts))
        ]


def _by_key(files: list[File]) -> dict[str, File]:
    found: dict[str, File] = {}
    for file in files:
        first = found.setdefault(file.key, file)
        if first.member != file.member and first.name == file.name:
            raise InputError(f"{file.path.name} holds {file} twice. Unpack it and pass one of its folders.")
    return found


def _is_clutter(name: str) -> bool:
    return name.startswith((".", "__MACOSX", "~$"))


@contextmanager
def _reporting_damage(name: str) -> Iterator[None]:
    try:
        yield
    except (OSError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error) as error:
        cause = one_line(getattr(error, "strerror", None) or str(error), 120)
        raise InputError(f"Cannot read {name}: {cause}. Check the file, or fetch it again.") from None
