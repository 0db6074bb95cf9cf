"""BM25 (Robertson and Zaragoza, 2009) from the `bm25s` library: a text index and a baseline."""

import logging
from collections.abc import Iterable

import numpy as np

from evorec.data import Split
from evorec.recommenders._baselines import Asked, Baseline, Scores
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
        super().__init__(split)
        data = split.dataset
        self._texts = [" ".join([title, *names]) for title, names in zip(data.titles, data.categories, strict=True)]
        self._index = TextIndex(self._texts)

    def scores(self, asked: Asked) -> Scores:
        scores = np.empty(asked.items.shape)
        for row, (chosen, items) in enumerate(zip(asked.chosen, asked.items, strict=True)):
            query = " ".join(self._texts[number] for number in chosen[chosen >= 0][-QUERY_ITEMS:])
            scores[row] = np.where(items < 0, -np.inf, self._index.scores(query)[items])
        return scores
