"""The tables of run.db. Never edit a released migration: add one."""

from sqlite_utils import Database, Migrations

from evorec.runs import _format_3

migrations = Migrations("evorec-run")


@migrations()
def m001_first_tables(db: Database) -> None:
    db.create_table("facts", {"name": str, "value": str}, pk="name")
    db.create_table("prompts", {"id": int, "text": str, "generation": int, "origin": str, "parents": str}, pk="id")
    db.create_table(
        "generations", {"number": int, "rankings": int, "population": str, "hypervolume": float}, pk="number"
    )
    db.create_table(
        "scores",
        {"kind": str, "recommender": str, "user_group": str, "user": str, "objectives": str, "detail": str},
        pk=("kind", "recommender", "user_group", "user"),
    )
    db.create_table(
        "calls",
        {"key": str, "subject": str, "role": str, "phase": str, "text": str, "finish": str, "faults": str},
        pk="key",
    ).create_index(["subject"])
    db.create_table(
        "attempts",
        {
            "id": str,
            "role": str,
            "phase": str,
            "model": str,
            "confirmed": bool,
            "input_tokens": int,
            "output_tokens": int,
            "cached_tokens": int,
            "cost": float,
        },
        pk="id",
    )


@migrations()
def m002_tokens_of_calls(db: Database) -> None:
    for name in ("input_tokens", "output_tokens"):
        db.table("calls").add_column(name, int, not_null_default=0)


@migrations()
def m003_scores_in_columns(db: Database) -> None:
    _format_3.migrate(db)
