"""From format 2 of run.db to format 3: scores in columns, each prompt's text once, and today's facts."""

import itertools
import json
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import polars as pl
from sqlite_utils import Database

from evorec.runs._files import record_as_written
from evorec.runs._old_results import upgrade_result
from evorec.runs._scores import DETAILS, add_text, insert_scores, measure_column
from evorec.settings import upgraded

_BATCH = 2000
_REWRITTEN = ("report.html", "summary.md", "config.toml")
_RENAMED = {"top": "titles", "visits": "transcript"}


def migrate(db: Database) -> None:
    facts = {name: json.loads(value) for name, value in db.execute("SELECT * FROM facts")}
    if facts and (file := db.execute("PRAGMA database_list").fetchone()[2]):
        _take_over_files(Path(file), is_finished=bool(facts.get("result")))
    _migrate_tables(db)
    if facts:
        failed = db.execute("DELETE FROM calls WHERE finish = 'failed'").rowcount
        db.execute("DELETE FROM facts")
        rows = [(name, json.dumps(value)) for name, value in _upgraded_facts(facts, failed).items()]
        db.conn.executemany("INSERT INTO facts VALUES (?,?)", rows)


def _take_over_files(database: Path, *, is_finished: bool) -> None:
    """The database was closed last, so a file that is newer may have been edited."""
    files = filter(Path.is_file, map(database.with_name, _REWRITTEN))
    with suppress(OSError):  # they may be a colleague's
        unedited = {file.name: file.read_bytes() for file in files if file.stat().st_mtime <= database.stat().st_mtime}
        record_as_written(database.parent, unedited)
        for name in () if is_finished else ("run.db", "run.db-wal", "agents.db"):
            with suppress(FileNotFoundError):
                database.with_name(name).chmod(0o600)


def _upgraded_facts(facts: dict[str, Any], failed: int) -> dict[str, Any]:
    facts["wording"] = facts["settings"].get("request_version", 1)  # which its export must keep
    facts["settings"] = upgraded(facts["settings"], facts.pop("revision", 1))
    if result := facts.get("result"):
        upgrade_result(facts["command"], result)
        if failed:
            result["warnings"].append(f"{failed:,} failed requests count as misses. Resume to try them again.")
    kept = {name: value for name, value in facts.items() if name not in ("responses", "request_failed")}
    return kept | {"version": "0.1.0", "digests": {"data": facts["data"]["fingerprint"]}, "unanswered": failed}


def _migrate_tables(db: Database) -> None:
    for table in ("scores", "prompts"):
        db.rename_table(table, f"old_{table}")
    db.create_table("texts", {"id": int, "text": str}, pk="id")
    db.create_table("prompts", {"id": int, "text_id": int, "generation": int, "origin": str, "parents": str}, pk="id")
    columns = {"id": int, "kind": str, "text_id": int, "user_group": str, "checksum": int, "batch": bytes}
    db.create_table("scores", columns, pk="id").create_index(["kind", "text_id", "user_group"])
    db.create_table("lines", {"id": int, "line": bytes}, pk="id")
    db.create_table("requests", {"key": str, "prompt": bytes, "system": bytes, "user": bytes}, pk="key")
    for name in ("model", "served_by"):
        db.execute(f"ALTER TABLE calls ADD COLUMN {name} TEXT NOT NULL DEFAULT ''")

    for number, text, *rest in db.execute("SELECT * FROM old_prompts ORDER BY id").fetchall():
        db.execute("INSERT INTO prompts VALUES (?,?,?,?,?)", [number, add_text(db, text), *rest])
    rows = db.execute("SELECT * FROM old_scores ORDER BY kind, recommender, user_group, user")
    for (kind, text, _), its in itertools.groupby(rows, key=lambda row: row[:3]):
        while batch := list(itertools.islice(its, _BATCH)):
            insert_scores(db, kind, text, _in_columns(batch))
    for table in ("old_scores", "old_prompts"):
        db.execute(f"DROP TABLE {table}")


def _in_columns(old_rows: list[tuple[str, ...]]) -> pl.DataFrame:
    rows = [
        {"user": user, "group": group}
        | {measure_column(name): float(value) for name, value in json.loads(measures).items()}
        | _details(json.loads(detail))
        for _, _, group, user, measures, detail in old_rows
    ]
    kinds = {name: kind for name, kind in DETAILS.items() if kind is not None and any(name in row for row in rows)}
    return pl.DataFrame(rows, schema_overrides=kinds, infer_schema_length=None)


def _details(old: Mapping[str, Any]) -> dict[str, Any]:
    new = {_RENAMED.get(name, name): value for name, value in old.items() if name not in ("shown", "exposed")}
    if "transcript" in new:
        new["transcript"] = json.dumps(new["transcript"])
    if signals := new.pop("signals", None):
        new["signals"] = {name: float(value) for name, value in signals.items()}
    # The first release stored only which items its visits showed.
    shown = [{"visit": 0, "item": item} for item in old.get("exposed", ())]
    for visit, page, items, stars in old.get("shown", ()):
        if visit is None:
            new |= {"top": items, "stars": stars}
        else:
            shown += [
                {"visit": visit, "page": page, "position": position, "item": item, "stars": its_stars}
                for position, (item, its_stars) in enumerate(zip(items, stars, strict=True))
            ]
    return new | ({"shown": shown} if shown else {})
