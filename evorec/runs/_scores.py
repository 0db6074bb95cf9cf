"""Scores as they are stored: a Parquet table for each batch of users that one recommender met."""

import hashlib
import io
import zlib
from collections.abc import Iterable, Sequence

import polars as pl
from sqlite_utils import Database

SHOWN = pl.Struct({"visit": pl.Int32, "page": pl.Int32, "position": pl.Int32, "item": pl.String, "stars": pl.Int8})
KEYS = {"user": pl.String(), "group": pl.String()}
# A batch holds any of these beside its measures. Stars run from 1 to 5 for a click, and are 0 for an item skipped.
DETAILS = {
    "ranking": pl.List(pl.Int32),  # positions among the candidates, best first
    "top": pl.List(pl.String),  # the ids of the scored top K
    "stars": pl.List(pl.Int8),  # for each of the top K; null if no agent was asked
    "shown": pl.List(SHOWN),  # the items of the visits
    "faults": pl.List(pl.String),
    "signals": None,  # a struct of the measures' smooth signals
    "note": pl.String(),  # the agent's reason
    "miss": pl.String(),  # what the operator is told of a miss
    "memory": pl.String(),  # the agent's, after its visits
    "titles": pl.List(pl.String),  # of the top K
    "target": pl.String(),  # the title that the user really chose
    "transcript": pl.String(),  # the visits, as JSON
}
_ESCAPE = "measure:"


def measure_column(name: str) -> str:
    """The column of a measure: its name, unless a user's objective shares that with a key or a detail."""
    return _ESCAPE + name if name in KEYS or name in DETAILS or name.startswith(_ESCAPE) else name


def measures_of(scores: pl.DataFrame) -> dict[str, str]:
    """Each measure's name, with its column."""
    return {column.removeprefix(_ESCAPE): column for column, kind in scores.schema.items() if kind == pl.Float64}


def text_id(text: str) -> int:
    return int.from_bytes(hashlib.sha256(text.encode()).digest()[:8], signed=True)


def add_text(db: Database, text: str) -> int:
    db.execute("INSERT OR IGNORE INTO texts VALUES (?,?)", [number := text_id(text), text])
    return number


def insert_scores(db: Database, kind: str, recommender: str, scores: pl.DataFrame) -> None:
    """With a checksum, since neither SQLite nor Parquet would notice every damaged byte."""
    typed = pl.DataFrame([column.cast((KEYS | DETAILS).get(column.name) or column.dtype) for column in scores])
    for (group,), its in typed.partition_by("group", as_dict=True).items():
        its.write_parquet(buffer := io.BytesIO(), statistics=False)
        row = [kind, add_text(db, recommender), group, zlib.crc32(batch := buffer.getvalue()), batch]
        db.execute("INSERT INTO scores VALUES (NULL,?,?,?,?,?)", row)


def unpacked(batches: Iterable[bytes], details: Sequence[str] | None) -> pl.DataFrame:
    """A user who was scored twice keeps the later score."""
    wanted = (
        pl.all() if details is None else pl.selectors.by_name(*KEYS, *details, require_all=False) | pl.selectors.float()
    )
    if not (frames := [pl.scan_parquet(batch).select(wanted) for batch in batches]):
        return pl.DataFrame(schema=KEYS)
    return pl.concat(frames, how="diagonal_relaxed").unique(list(KEYS), keep="last", maintain_order=True).collect()
