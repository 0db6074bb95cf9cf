"""Writing the rows of run.db that refer to a prompt's text."""

import hashlib

import polars as pl
from sqlite_utils import Database

from evorec.runs._scores import packed


def text_digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:32]


def text_id(db: Database, text: str) -> int:
    """Stores the text, unless it is there."""
    digest = text_digest(text)
    if found := db.execute("SELECT id FROM texts WHERE digest = ?", [digest]).fetchone():
        return int(found[0])
    return int(db.execute("INSERT INTO texts VALUES (NULL,?,?) RETURNING id", [digest, text]).fetchone()[0])


def insert_scores(db: Database, kind: str, recommender: str, scores: pl.DataFrame) -> None:
    for (group,), its in scores.partition_by("group", as_dict=True).items():
        batch, checksum = packed(its)
        row = [kind, text_id(db, recommender), group, len(its), checksum, batch]
        db.execute("INSERT INTO scores VALUES (NULL,?,?,?,?,?,?)", row)
