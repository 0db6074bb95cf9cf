"""The forms in which models answer. Rankings are written as a person reads them, in candidates' numbers."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

import evorec
from evorec.prompts import ItemFormat, TitleIndex, list_key, read_answer

GIFTS = {"K7": "Red vase", "K12": "Thing, The (1982)", "K1": "Salt, Fine", "K20": "Tea and Honey", "K5": "Jute rug"}
QUERY = evorec.Query("", (evorec.Item("H1", "Jute rug (small)"),), tuple(evorec.Item(*each) for each in GIFTS.items()))
IDS, TITLES, SCORES, RANKS = list(GIFTS), list(GIFTS.values()), [0.4, 0.1, 0.9, 0.2, 0.7], [3, 5, 1, 4, 2]
BEST = "35142"


def read(kind, text, key=None, query=QUERY):
    picks, faults = read_answer(text, kind, query, lambda: ItemFormat.of(None, kind).candidates(query.candidates), key)
    return "".join(str(position + 1) for _, position in picks) or faults[0]


def lines(form, *columns, joint="\n"):
    return joint.join(form.format(*row) for row in zip(*columns, strict=True))


def forms(names, scores=SCORES):
    """Ways to say one ranking, whatever names the candidates."""
    order = sorted(range(len(names)), key=lambda at: -scores[at])
    best, places = [names[at] for at in order], range(1, len(names) + 1)
    ranks, falling = [order.index(at) + 1 for at in range(len(names))], sorted(scores, reverse=True)
    numbered, dumps = lines("{}. {}", places, best), json.dumps
    return {
        "list": dumps(best),
        "fenced": f"Sure!\n```json\n{dumps({'picks': best}, indent=1)}\n```\nEnjoy.",
        "nested": dumps({"excluded": names[:2], "data": {"items": best}}),
        "single quotes": str({"ranking": best}),
        "trailing comma": dumps({"skus": best})[:-2] + ",],}",
        "unclosed": dumps({"skus": best})[:-1],
        "comment": "{\n// best first\nranking: " + dumps(best) + "}",
        "objects": dumps([{"item": name, "why": names[0]} for name in best]),
        "objects with scores": dumps([{"id": n, "match_score": s} for n, s in zip(names, scores, strict=True)]),
        "objects with ranks": dumps({"r": [{"rank": r, "itemId": n} for n, r in zip(names, ranks, strict=True)]}),
        "an object a line": "\n".join(dumps({"id": n, "score": s}) for n, s in zip(names, scores, strict=True)),
        "pairs": dumps(list(zip(names, scores, strict=True))),
        "two columns": dumps({"ids": names, "scores": scores}),
        "map of scores": dumps(dict(zip(names, scores, strict=True))),
        "map of ranks": dumps({"ranks": dict(zip(names, ranks, strict=True))}) if names[0] != 1 else dumps(best),
        "map of objects": dumps({n: {"score": s, "why": "fine"} for n, s in zip(names, scores, strict=True)}),
        "map of places": dumps(dict(zip(places, best, strict=True))),
        "notes in JSON": dumps({"thoughts": [{"id": n, "note": "seen"} for n in names], "ids": best}),
        "draft and final": dumps({"draft_ranking": names, "final_ranking": best}),
        "text in JSON": dumps({"explanation": f"{names[0]} is poor.", "ranking": " > ".join(map(str, best))}),
        "notes, then JSON": lines("- {}: seen", names) + "\n\nAnswer:\n" + dumps(best),
        "numbered": f"Here is my ranking, given the user's history:\n\n{numbered}\n\nI hope it helps!",
        "all numbered 1": lines("1. {}", best),
        "counting down": lines("{}. {}", places[::-1], best[::-1]) if names[0] != 1 else numbered,
        "bold, with reasons": lines("{}) **{}** - goes with " + f"{names[0]}, {names[1]}", places, best),
        "reasons below": lines("{}. {}\n   - Reason: a good fit.\n", places, best),
        "ordinals": lines("Rank {}: {}", places, best),
        "hashes": lines("#{} {}", places, best),
        "bullets": lines("* {}", best),
        "bare": lines("{}", best),
        "notes, then lines": "Analysis:\n" + lines("{}. {}: seen", places, names) + f"\n\n**Ranking**\n{numbered}",
        "notes with no heading": lines("- {}: seen it", names) + f"\n\n{numbered}",
        "lines, then notes": f"{numbered}\n\nNot recommended:\n- {names[1]}",
        "a sentence first": f"{names[0]} is a poor fit.\n{numbered}",
        "a favourite first": f"Top pick: {best[0]}\nThe best two are {best[1]} and {best[0]}.\n{numbered}",
        "scores": lines("{}: {}", names, scores),
        "percentages": lines("- {} ({:.0%})", names, scores),
        "numbered scores": lines("{}. {} - score: {}", places, names, scores),
        "falling scores": lines("{}. {} ({})", places, best, falling),
        "labelled": lines("Item: {}, Relevance: {}", names, scores),
        "yaml": "results:\n" + lines("  - id: {}\n    score: {}", names, scores),
        "xml": "<ranking>\n" + lines("<item>{}</item>", best) + "\n</ranking>",
        "table": "| Rank | Item | Why |\n|:--|---|---|\n" + lines("| {} | {} | fits |", places, best),
        "table of scores": "Item | Score\n--- | ---\n" + lines("{} | {}", names, scores),
        "commas": "Here you go.\n" + lines("{}", best, joint=", "),
        "arrows": "Final ranking: " + lines("{}", best, joint=" -> "),
        "chevrons": lines("[{}]", best, joint=" > "),
        "a sentence": f"My ranking is {lines('{}', best[:-1], joint=', ')} and {best[-1]}.",
        "numbered on one line": lines("{}. {}", places, best, joint=" "),
    }


@pytest.mark.parametrize("form", forms(IDS))
def test_a_form_is_read_in_ids_numbers_and_titles(form):
    names = {"ids": IDS, "numbers": [1, 2, 3, 4, 5], "titles": TITLES}
    assert {kind: read(kind, forms(each)[form]) for kind, each in names.items()} == dict.fromkeys(names, BEST)


@given(st.permutations(SCORES), st.sampled_from(list(forms(IDS))), st.sampled_from([IDS, TITLES]))
def test_any_ranking_is_read_rightly_or_not_at_all(scores, form, names):
    right = "".join(str(scores.index(each) + 1) for each in sorted(scores, reverse=True))
    assert read("ids" if names is IDS else "titles", forms(names, scores)[form]) in (right, "ambiguous")


@pytest.mark.parametrize(
    ("kind", "text", "right"),
    [
        ("ids", '{"ids": ["k1", "K1", "K99", "K7"]}', "3301"),
        ("ids", '{"ids": ["K5", "K7", "K1', "51"),
        ("ids", '{"ids": ["K98", "K99"]}', "00"),
        ("ids", "K1 K5 | K7", "351"),
        ("ids", "I recommend K1, K5, K7.", "351"),
        ("ids", "1. K7 is dull.\n2. K12 is dear.\n3. Final ranking: K1, K5", "35"),
        ("ids", lines("{}: seen", IDS) + "\n\nK1\nK5", "35"),
        ("ids", lines("{}: a fair gift ({})", IDS, SCORES), BEST),
        ("ids", '[{"product": {"id": "K7"}, "score": 0.1}, {"product": {"id": "K1"}, "score": 0.9}]', "31"),
        ("ids", '[{"id": "K7", "score": "8/10"}, {"id": "K12", "score": null}, {"id": "K1", "score": 9}]', "312"),
        ("ids", "K1: Salt, Fine\nK5: Jute rug", "35"),
        ("ids", "1. Salt, Fine (K1)\n2. Jute rug (K5)", "35"),
        ("ids", "1. K1 - $12.50\n2. K5 - $30.00", "35"),
        ("ids", "Top picks:\n1. K1\n2. K5\n\nAlso good:\n3. K7", "351"),
        ("ids", "rank,id\n1,K1\n2,K5", "35"),
        ("ids", '{"best": "K1", "ranking": ["K1", "K5"]}', "35"),
        ("numbers", "1: 3\n2: 5\n3: 1\n4: 4\n5: 2", BEST),
        ("numbers", "1: 3\n2: 1\n3: 5\n4: 1\n5: 4", "35124"),
        ("numbers", "Doc: 3, Relevance: 9\nDoc: 5, Relevance: 7", "35"),
        ("numbers", "3. Salt, Fine\n1. Red vase\n2. Thing, The (1982)", "312"),
        ("numbers", "1. Salt, Fine\n2. Red vase", "31"),
        ("numbers", "3. a fine gift\n1. also good", "31"),
        ("numbers", "[3] Salt, Fine\n[1] Red vase", "31"),
        ("numbers", "[2, 4, 0, 3, 1]", BEST),
        ("numbers", "[5, 0, -1]", "500"),
        ("titles", "1. The Thing 4/5\n2. Red vase 5/5\n3. Blue vase 5/5", "210"),
        ("titles", "- salt fine\n- Jute rug (small)\n- Tea & Honey: soothing", "304"),
    ],
)
def test_particular_forms(kind, text, right):
    assert read(kind, text) == right


@pytest.mark.parametrize(
    ("kind", "text"),
    [
        ("ids", '{"for_her": ["K1", "K5"], "for_him": ["K7", "K1"]}'),
        ("ids", "Option A:\n1. K1\n2. K5\n\nOption B:\n1. K7\n2. K1"),
        ("ids", '[{"id": "K5", "score": 0.2}, {"id": "K7", "score": 0.9}, {"id": "K1", "score": 0.5}]'),
        ("ids", lines("{}: {}", IDS, RANKS)),
        ("ids", lines("{}: {}", IDS, ["no", "yes", "no", "yes", "yes"])),
        ("ids", lines("{}: 0.5", IDS)),
        ("ids", lines("{}: a fair gift, {}", IDS, RANKS)),
        ("ids", "My notes:\n" + lines("- {}: seen", IDS)),
        ("ids", json.dumps([{"id": each, "distance": score} for each, score in zip(IDS, SCORES, strict=True)])),
        ("ids", json.dumps(dict.fromkeys(IDS, "a fine gift"))),
        ("ids", "From worst to best:\nK1\nK5"),
        ("numbers", "[2, 0, 3]"),
    ],
)
def test_what_could_be_read_two_ways_is_unusable(kind, text):
    assert read(kind, text) == "ambiguous"


@pytest.mark.parametrize(
    ("kind", "text"),
    [
        ("ids", "I cannot choose between K1, K5 and K7."),
        ("ids", '{"excluded": ["K1"], "ids": []}'),
        ("ids", "K1 < K5 < K7"),
        ("numbers", "5 candidates are too few."),
        ("numbers", "1. Look at the history\n2. Find a theme"),
        ("numbers", '{"scores": [3, 1, 5, 2, 4]}'),
    ],
    ids=lambda value: value[:20],
)
def test_what_holds_no_ranking_is_unusable(kind, text):
    assert read(kind, text) == "malformed"


@given(st.lists(st.sampled_from([*IDS, *'{}[]":,|\n-#> ', "1", "0.5", "rank", "score", '"id"', "1. "]), max_size=30))
def test_no_answer_raises(pieces):
    for kind in ("ids", "numbers", "titles"):
        assert read(kind, "".join(pieces))


@pytest.mark.parametrize("text", ["[" * 100_000 + "]" * 100_000, '{"a":' * 4_000, "1" * 50_000], ids=len)
def test_a_runaway_answer_names_nothing(text):
    assert read("ids", text) in ("malformed", "0")


def test_a_named_key_settles_it():
    text = '{"for_her": ["K1", "K5"], "more": {"for_him": ["K7", "K1"]}}'
    assert [read("ids", text, key) for key in ("for_her", "more.for_him", "absent")] == ["35", "13", "malformed"]


def test_the_key_is_the_schema_s_only_likely_list():
    def schema(*names):
        return {"properties": {"why": {"type": "string"}} | {name: {"type": "array"} for name in names}}

    assert list_key(schema("analysis", "skus", "rejected")) == "skus"
    assert list_key({"properties": {"data": schema("skus")}}) == "skus"
    assert list_key(schema("for_her", "for_him")) is None


FILMS = [
    "Matrix, The (1999)", "Seven (a.k.a. Se7en) (1995)", "Alien (1979)", "Aliens (1986)", "Dune (1984)", "Dune (2021)",
    "Amélie (Fabuleux destin d'Amélie Poulain, Le) (2001)", "Terminator 2: Judgment Day (1991)",
    "Fahrenheit 9/11 (2004)", "Mug (blue)", "Oil 1.5 L", "C++ Primer", "Toy Story (1995)",
]  # fmt: skip


@pytest.mark.parametrize(
    ("written", "title"),
    [
        ("The Matrix", 0), ("the matrix (1999) - Sci-Fi", 0), ('"The Matrix": Great Fit', 0), ("Matrix (0.9)", 0),
        ("Se7en (1995)", 1), ("Seven: a dark thriller", 1), ("Alien 4/5", 2),
        ("Aliens [Action] (popular, 3+ users)", 3),
        ("Dune (2021)", 5), ("Amelie", 6), ("Terminator 2 (1991)", 7), ("Fahrenheit 9/11 4/5", 8), ("MUG", 9),
        ("The Matrix (2021)", None), ("The Matrix Reloaded", None), ("Alien: Covenant", None), ("Dune", None),
        ("Alien: Resurrection (1997)", None), ("Terminator (1984)", None), ("Mug (red)", None), ("Oil 15 L", None),
        ("C# Primer", None), ("Toy Story 2", None), ("Toy Story 3 (2010) 5/5", None), ("", None),
    ],
)  # fmt: skip
def test_a_title_names_an_item_only_if_it_plainly_does(written, title):
    assert TitleIndex(FILMS).find(written)[0] == ([] if title is None else [title])
