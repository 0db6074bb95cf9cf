"""BM25 (Robertson and Zaragoza, 2009) from the `bm25s` library: a text index and a baseline."""

import logging
from collections.abc import Iterable, Sequence

import numpy as np

from evorec.data import Item, Query, Split
from evorec.recommenders._order_blind import Baseline, Scores
from evorec.text import words

QUERY_ITEMS = 10  # the latest choices that make up a query


class TextIndex:
    """Texts to be searched by their words, whatever the case and punctuation."""

    def __init__(self, texts: Iterable[str]) -> None:
        from bm25s import BM25

        logging.getLogger("bm25s").setLevel(logging.NOTSET)  # it sets itself to DEBUG on import
        self._index = BM25()
        # The library cannot index a corpus without a word, so one that no query holds comes last.
        self._index.index([*map(words, texts), [""]], show_progress=False)

    def scores(self, query: str) -> Scores:
        """One score a text; zero where it shares no word with the query."""
        return np.asarray(self._index.get_scores_from_ids(self._index.get_tokens_ids(words(query))))[:-1]

    def best(self, query: str) -> int | None:
        """The position of the best match, the first of equals; None if no text shares a word."""
        scores = self.scores(query)
        return int(scores.argmax()) if scores.any() else None


class Bm25(Baseline):
    """Searches the catalogue's titles and categories for those of the user's latest choices."""

    def __init__(self, split: Split) -> None:
        data = split.dataset
        self._numbers = {item: number for number, item in enumerate(data.item_ids)}
        self._index = TextIndex(map(_text, data.titles, data.categories))

    def scores(self, query: Query) -> Scores:
        scores = self._search(query.history + query.clicks)
        numbers = [self._numbers.get(item.id) for item in query.candidates]
        return np.array([-np.inf if number is None else scores[number] for number in numbers])

    def catalogue_scores(self, split: Split, user: int) -> Scores:
        return self._search(split.history(user))

    def _search(self, chosen: Sequence[Item]) -> Scores:
        latest = chosen[-QUERY_ITEMS:]
        return self._index.scores(" ".join(_text(item.title, item.categories) for item in latest))


def _text(title: str, categories: Sequence[str]) -> str:
    return " ".join([title, *categories])
