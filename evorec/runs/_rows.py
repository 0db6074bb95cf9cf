"""Scores one user at a time, on top of the columns."""

import itertools
import json
from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import polars as pl

from evorec.runs._format_3 import in_columns
from evorec.runs._scores import measures_of


class ScoreRow(NamedTuple):
    kind: str  # "prompt" or "recommender"
    recommender: str  # the prompt's text or the recommender's name
    user_group: str
    user: str
    objectives: Mapping[str, float]
    detail: Mapping[str, Any]


class Rows:
    _rows: dict[tuple[str, str, str], dict[str, ScoreRow]]

    if TYPE_CHECKING:

        def add_scores(self, kind: str, recommender: str, scores: pl.DataFrame) -> None: ...
        def scores(self, kind: str, recommender: str, group: str | None = None) -> pl.DataFrame: ...
        def scored(self, group: str | None = None) -> list[tuple[str, str]]: ...

    def add_rows(self, rows: Iterable[ScoreRow]) -> None:
        for key, found in itertools.groupby(sorted(rows, key=lambda row: row[:3]), key=lambda row: row[:3]):
            its = list(found)
            self._known(*key).update({row.user: row for row in its})
            self.add_scores(key[0], key[1], in_columns(key[2], (row[3:] for row in its)))

    def score(self, kind: str, recommender: str, user_group: str, user: str) -> ScoreRow | None:
        return self._known(kind, recommender, user_group).get(user)

    def rows(self, user_group: str) -> Iterator[ScoreRow]:
        for kind, recommender in sorted(self.scored(user_group), key=lambda key: key[1]):
            yield from sorted(self._known(kind, recommender, user_group).values(), key=lambda row: row.user)

    def _known(self, kind: str, recommender: str, group: str) -> dict[str, ScoreRow]:
        if (key := (kind, recommender, group)) not in self._rows:
            scores = self.scores(*key)
            measures = measures_of(scores)
            self._rows[key] = {
                row["user"]: ScoreRow(
                    *key, row["user"], {n: row[c] for n, c in measures.items() if row[c] is not None}, _detail(row)
                )
                for row in scores.iter_rows(named=True)
            }
        return self._rows[key]


def _detail(row: Mapping[str, Any]) -> dict[str, Any]:
    detail = {name: row[name] for name in ("ranking", "faults", "note", "miss", "memory", "target") if name in row}
    detail |= {"top": row.get("titles"), "visits": json.loads(row.get("transcript") or "null")}
    detail |= {"signals": row.get("signals") or {}, "shown": [[None, None, row.get("top") or [], row.get("stars")]]}
    for (visit, page), found in itertools.groupby(row.get("shown") or (), key=lambda at: (at["visit"], at["page"])):
        its = list(found)
        detail["shown"].append([visit, page, [each["item"] for each in its], [each["stars"] for each in its]])
    return {name: value for name, value in detail.items() if value is not None}
