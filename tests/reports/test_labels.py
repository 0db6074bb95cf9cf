"""Every label follows from the interval that is printed beside it, wherever it is printed."""

import contextlib
import html
import io
import re
import shutil
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import evorec
from evorec.cli._printing import show
from evorec.decisions import Criteria, compared, confirm
from evorec.decisions._criteria import Shortlist
from evorec.decisions._segments import Group
from evorec.evaluation import Measure, ScoreTable
from evorec.results import SimulatedPrompt
from evorec.settings import EvolveSettings, parse
from tests.reports.conftest import restate

MEASURES = [
    Measure("ild", None),
    Measure("arp", None, bounds=(0, 50), maximise=False),
    *(Measure(name, None) for name in ("ndcg", "stock", "accuracy")),
]
NUMBER = r"([+-]\d+\.\d+)"
INTERVAL = rf"{NUMBER}(?:, | to ){NUMBER}"
LABELS = "gains|holds|dips|may lose|loses"
SHIFTS = st.lists(st.sampled_from([0, 0.002, -0.002, 0.012, -0.012, -0.03, 0.2, -0.2]), min_size=10, max_size=10)
WORLDS = {"shifts": SHIFTS, "users": st.sampled_from([4, 30, 400]), "noise": st.sampled_from([0.005, 0.05])}


def table_of(shifts, users, noise):
    rng = np.random.default_rng(users)
    seed = rng.uniform(0.3, 0.7, (users, 5))
    values = np.stack([seed, *(seed + each + rng.normal(0, noise, seed.shape) for each in np.reshape(shifts, (2, 5)))])
    values = values.clip(0, 1) * [1, 50, 1, 1, 1]
    values[..., -1] = values[..., -1] > 0.5
    groups = [Group("country", name, np.arange(at, users, 2)) for at, name in enumerate(("here", "there"))]
    return ScoreTable(MEASURES, values, np.arange(users)), groups


class Archive(dict):
    problem = SimpleNamespace(objectives=MEASURES[:2])

    def __missing__(self, number):
        return SimpleNamespace(genome=f"Text {number}.", mean=lambda: [0.5, 0.5])


def evolved(table, groups, **choice):
    criteria = Criteria(parse(EvolveSettings, choice), MEASURES, ["ild", "arp"])
    searched = {number: {"ild": 0.5, "arp": 25} for number in (1, 2)}
    return confirm(criteria, Archive(), Shortlist({1: None, 2: None}, 1, 1), table, searched, [], None, groups)


def printed(result):
    with contextlib.redirect_stdout(io.StringIO()) as text:
        show(result)
    return text.getvalue()


def cells(terminal, page, summary=""):
    """Each measure, with an interval and the label beside it."""
    names = "|".join(each.name for each in MEASURES)
    for name, row in re.findall(rf"^(?:\| )?({names})(?:  | \|)(.*)$", f"{terminal}\n{summary}", re.MULTILINE):
        yield from ((name, *found) for found in re.findall(rf"{INTERVAL}\] ?({LABELS}|)", row))
    for head, row in re.findall(r"<tr[^>]*>\s*<th[^>]*>(.*?)</th>(.*?)</tr>", page, re.DOTALL):
        for column, *found in re.findall(
            rf'column="([^"]*)">[^<]*<small[^>]*>{INTERVAL}</small>(?: <small[^>]*>([^<]*))?', row
        ):
            yield head if re.fullmatch(names, head) else column, *found


def sentences(text):
    one = rf"(\w+) {NUMBER} \[{INTERVAL}\]"
    for label, listing in re.findall(rf"({LABELS})(?: in)? ((?:\w+ [+-][\d.]+ \[[^]]*\](?:, | and )?)+)", text):
        yield from ((name, low, high, label) for name, _, low, high in re.findall(one, listing))


def check(found, margins):
    assert found
    for name, low, high, label in found:
        worst, best = (-float(high), -float(low)) if name == "arp" else (float(low), float(high))
        assert (label == "gains") == (worst > 0), (name, low, high, label)
        assert (label in ("loses", "dips")) == (best < 0), (name, low, high, label)
        if label in ("holds", "dips"):
            assert worst >= -margins[name] - 0.0005
        if label == "may lose":
            assert worst <= -margins[name] + 0.0005


@pytest.fixture(scope="module")
def folders(runs, tmp_path_factory):
    root = tmp_path_factory.mktemp("labels")
    return {
        name: shutil.copytree(runs(run), root / name)
        for name, run in (("evolve", "one objective"), ("simulate", "simulate"))
    }


@settings(max_examples=10)
@given(**WORLDS)
@example(shifts=[0.2, 0.012, -0.012, 0.2, 0] * 2, users=400, noise=0.005)
def test_a_searchs_labels_agree_with_their_intervals(folders, shifts, users, noise):
    restate(folders["evolve"], result := evolved(*table_of(shifts, users, noise)))
    terminal, page = printed(result), (folders["evolve"] / "report.html").read_text(encoding="utf-8")
    check([*cells(terminal, page), *sentences(terminal + page + result.summary)], result.margins)
    for prompt in result.front:
        for name in prompt.losses:
            by = prompt.difference[name]
            assert max(-by.low, by.high) > result.margins[name]


@settings(max_examples=10)
@given(**WORLDS)
def test_a_simulations_labels_agree_with_their_intervals(folders, shifts, users, noise):
    table, groups = table_of(shifts, users, noise)
    results = [
        SimulatedPrompt(prompt=f"r{row}", kind="recommender", coverage=None, **compared(table, row, groups, 2))
        for row in range(3)
    ]
    restate(
        folder := folders["simulate"],
        result := evorec.SimulateResult(results=results, test_users=users, transcripts=[]),
    )
    page, summary = (
        html.unescape((folder / name).read_text(encoding="utf-8")) for name in ("report.html", "summary.md")
    )
    terminal, summary = printed(result), summary.replace("\\", "")
    check([*cells(terminal, page, summary), *sentences(terminal + page + summary)], {})


def test_a_clear_change_is_named_even_if_it_was_not_searched_or_is_small():
    summary = evolved(*table_of([0.2, 0, -0.012, 0.2, 0] * 2, 400, 0.005)).summary
    assert re.search(r"gains ild \+0\.200 .* and stock \+0\.200 .*; dips in ndcg -0\.012 ", summary)


def test_a_loss_is_not_called_kept_when_the_seed_misses_a_limit():
    result = evolved(*table_of([0.2, 0, -0.2, 0.2, -0.03] * 2, 400, 0.005), require="stock>=0.6")
    assert result.recommended.id == 1 and "the seed misses stock>=0.6 (at 0." in result.recommended.reason
    assert "kept" not in (text := printed(result)) and "is worth a loss of ndcg and accuracy" in text
