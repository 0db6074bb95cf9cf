import pytest

from evorec.recommenders import TextIndex

TITLES = ["The Red Harbour", "The Long Winter", "Salt &amp; Stone", "The Long Winter", "???"]


@pytest.mark.parametrize(
    ("query", "best"),
    [("SALT & stone!", 2), ("the harbour of dreams", 0), ("long winter", 1), ("unheard of", None), ("", None)],
)
def test_the_best_match_shares_the_rarest_words(query, best):
    assert TextIndex(TITLES).best(query) == best


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("texts", [[], [""], ["???", "!"]])
def test_texts_without_a_word_match_nothing(texts):
    assert TextIndex(texts).best("anything") is None
    assert len(TextIndex(texts).scores("anything")) == len(texts)
