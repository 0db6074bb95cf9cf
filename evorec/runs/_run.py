"""A run's folder and its run.db."""

import itertools
import json
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl
from filelock import FileLock, Timeout
from sqlite_utils import Database

from evorec.errors import InputError, WrongSetting
from evorec.runs._database import create_database, damaged, is_writable, open_database
from evorec.runs._files import drafted, may_replace, replace_files
from evorec.runs._journal import CHECK, Journal
from evorec.runs._schema import migrations
from evorec.runs._scores import add_text, insert_scores, text_id, unpacked
from evorec.settings import CHANGEABLE, ModelSettings, flag, parse


class PromptRow(NamedTuple):
    id: int
    text: str
    generation: int
    origin: str
    parents: tuple[int, ...]


class GenerationRow(NamedTuple):
    number: int
    rankings: int  # spent so far
    population: tuple[int, ...]
    hypervolume: float


class Run:
    """The record of one command. Without a folder it lives in memory."""

    def __init__(self, folder: Path | None = None, db: Database | None = None) -> None:
        self.folder = folder
        self._db = create_database(None, migrations) if db is None else db
        self.journal = Journal(self._db)
        self.warnings: list[str] = []

    def fact(self, name: str) -> Any:
        """A stored JSON value, such as "command", "settings" or "result"; None if there is none."""
        row = self._db.execute("SELECT value FROM facts WHERE name = ?", [name]).fetchone()
        return None if row is None else json.loads(row[0])

    def result(self, *commands: str) -> Any:
        """Refuses a run that is unfinished or, if `commands` are named, that none of them made."""
        if commands and (command := self.fact("command")) not in commands:
            raise InputError(f"{self.folder} holds a run of {command}. Name a run of {' or '.join(commands)}.")
        if (result := self.fact("result")) is None:
            raise InputError(f"The run in {self.folder} is not finished. Run: evorec resume {self.folder}")
        return result

    def facts(self, prefix: str) -> dict[str, Any]:
        rows = self._db.execute("SELECT * FROM facts WHERE instr(name, ?) = 1 ORDER BY name", [prefix])
        return {name.removeprefix(prefix): json.loads(value) for name, value in rows}

    def note(self, facts: Mapping[str, Any]) -> None:
        rows = [{"name": name, "value": json.dumps(value)} for name, value in facts.items()]
        self._db.table("facts").insert_all(rows, replace=True)

    def models(self) -> ModelSettings:
        stored = self.fact("settings")
        return parse(ModelSettings, {name: stored[name] for name in ModelSettings.model_fields if name in stored})

    def provenance(self) -> dict[str, Any]:
        """All that decided the scores, in named parts: the release, inputs' digests, models and settings."""
        served: dict[str, list[str]] = {}
        for _, model, served_by in self.journal.served_models():
            served[f"model behind {model}"] = sorted({*served.get(f"model behind {model}", ()), served_by})
        digests = self.fact("digests") | self.facts("digest/") | served
        return provenance(self.fact("version"), self.fact("settings"), digests)

    def clear(self, facts: Mapping[str, Any]) -> None:
        """Forgets the scores and all that followed from them, and notes `facts` in the same write."""
        with self._db.atomic():
            for table in ("scores", "prompts", "generations"):
                self._db.execute(f"DELETE FROM {table}")
            self._db.execute("DELETE FROM facts WHERE name GLOB '*/*' OR name IN ('generations_begun', 'result')")
            self.note(facts)

    def add_prompts(self, prompts: Iterable[PromptRow]) -> None:
        with self._db.atomic():
            rows = [(row.id, add_text(self._db, row.text), *row[2:4], json.dumps(row.parents)) for row in prompts]
            self._db.conn.executemany("INSERT OR REPLACE INTO prompts VALUES (?,?,?,?,?)", rows)

    def keep_prompts(self, count: int) -> None:
        with self._db.atomic():
            self._db.execute("DELETE FROM prompts WHERE id >= ?", [count])

    def prompts(self) -> list[PromptRow]:
        rows = self._db.execute(
            "SELECT prompts.id, text, generation, origin, parents FROM prompts JOIN texts ON texts.id = text_id "
            "ORDER BY prompts.id"
        )
        return [PromptRow._make((*row[:4], tuple(json.loads(row[4])))) for row in rows]

    def add_generation(self, row: GenerationRow) -> None:
        self._db.table("generations").insert(row._asdict(), replace=True)

    def generations(self) -> list[GenerationRow]:
        rows = self._db.execute("SELECT * FROM generations ORDER BY number")
        return [GenerationRow(row[0], row[1], tuple(json.loads(row[2])), row[3]) for row in rows]

    def add_scores(self, kind: str, recommender: str, scores: pl.DataFrame) -> None:
        """One write, for a batch of users. `recommender` is a prompt's text or a name, as `kind` says.

        `scores` has `user`, `group`, a Float64 column for each measure (see `measure_column`), and any `DETAILS`.
        """
        with self._db.atomic():
            insert_scores(self._db, kind, recommender, scores)

    def scores(
        self, kind: str, recommender: str, group: str | None = None, details: Sequence[str] | None = None
    ) -> pl.DataFrame:
        """A row for each user scored, in the order written, with every measure and these `details`, or all."""
        found = self._db.execute(
            "SELECT checksum, batch FROM scores "
            "WHERE kind = ? AND text_id = ? AND user_group = coalesce(?, user_group) ORDER BY id",
            [kind, text_id(recommender), group],
        ).fetchall()
        if any(zlib.crc32(batch) != checksum for checksum, batch in found):
            raise damaged(Path(self.folder or "", "run.db"))
        return unpacked((batch for _, batch in found), details)

    def scored(self, group: str | None = None) -> list[tuple[str, str]]:
        """The kind and text of each recommender that has scores, in the order of their first."""
        return self._db.execute(
            "SELECT kind, text FROM scores JOIN texts ON texts.id = text_id WHERE user_group = coalesce(?, user_group) "
            "GROUP BY kind, text_id ORDER BY min(scores.id)",
            [group],
        ).fetchall()

    def write_file(self, name: str, content: str | bytes) -> Path:
        """Into the run's folder. If a person's file has that name, it stays, and this one is numbered."""
        content, wanted = content.encode() if isinstance(content, str) else content, Path(self.folder or "", name)
        numbered = (wanted.with_stem(f"{wanted.stem}-{number}") for number in itertools.count(2))
        path = next(each for each in itertools.chain([wanted], numbered) if may_replace(each, content))
        replace_files(path.parent, {path.name: content})
        if path != wanted:
            self.warnings.append(f"{wanted} is not as evorec wrote it, so it was kept. The new one is {path.name}.")
        return path

    def is_blank(self, *, but_for_scores: bool = False) -> bool:
        """Whether nothing has been answered or scored, checks of the settings apart."""
        anything = "SELECT 1 FROM calls WHERE phase != ? UNION ALL SELECT 1 FROM scores WHERE NOT ? LIMIT 1"
        return not self._db.execute(anything, [CHECK, but_for_scores]).fetchone()

    def is_live(self) -> bool:
        """Whether a process is working on it."""
        if not is_writable(Path(self.folder or "", "run.db")):  # asking would write a lock
            return False
        try:
            with _sole_writer(Path(self.folder or "")):
                return False
        except InputError:
            return True
        except OSError:  # the folder is read-only
            return False

    def close(self) -> None:
        self._db.close()


def provenance(version: str, settings: Mapping[str, Any], digests: Mapping[str, Any]) -> dict[str, Any]:
    flags = {flag(name): value for name, value in settings.items() if name not in CHANGEABLE}
    return {"version": version, **digests, **flags}


def refuse_existing(folder: Path) -> None:
    if (folder / "run.db").exists():
        raise InputError(f"{folder} already holds a run. Use `evorec resume {folder}`, or another --out.")
    for name in ("agents.db", "run.db-wal", "agents.db-wal", "report.html", "config.toml", "summary.md"):
        if (folder / name).exists():
            raise InputError(f"A run would overwrite {folder / name}. Choose another --out.")


@contextmanager
def create_run(folder: Path, facts: Mapping[str, Any]) -> Iterator[Run]:
    """A new run, which appears on disk together with its first facts or not at all."""
    try:
        folder.mkdir(0o700, parents=True, exist_ok=True)
    except (FileExistsError, NotADirectoryError, PermissionError) as error:
        raise InputError(f"{folder} cannot be made ({error.strerror}). Choose another --out.") from error
    with _sole_writer(folder):
        refuse_existing(folder)
        with drafted(folder / "run.db") as draft, closing(Run(folder, create_database(draft, migrations))) as run:
            run.note(facts)
        with read_run(folder) as run:
            try:
                yield run
            except InputError as error:
                # Refused before any work, as for a mistyped model: the corrected command may have the folder.
                if run.is_blank(but_for_scores=isinstance(error, WrongSetting)) and not (folder / "agents.db").exists():
                    run.close()
                    (folder / "run.db").unlink()
                    if may_replace(config := folder / "config.toml"):
                        config.unlink(missing_ok=True)
                raise


@contextmanager
def continue_run(folder: Path) -> Iterator[Run]:
    with read_run(folder) as run:
        if not all(map(is_writable, filter(Path.exists, (folder / "run.db", folder / "agents.db")))):
            raise InputError(f"{folder} is read-only. Make it writable, or copy it and resume the copy.")
        with _sole_writer(folder):
            yield run


def read_run(folder: Path) -> closing[Run]:
    """The run as it stands, even while another process works on it."""
    if folder.is_file():
        raise InputError(f"{folder} is a file. Name the run's folder, which holds run.db.")
    return closing(Run(folder, open_database(folder / "run.db", migrations, "run")))


def _sole_writer(folder: Path) -> AbstractContextManager[object]:
    # The operating system frees the lock when its holder dies, so there is never a stale one.
    try:
        return FileLock(folder / ".evorec-lock", timeout=0).acquire()
    except Timeout:
        raise InputError(f"Another process is working on {folder}. Wait for it, or stop it.") from None
