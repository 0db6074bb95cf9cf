import json
import re
import sys
from html.parser import HTMLParser

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import evorec
from evorec.evaluation import ResponseScores
from evorec.reports import _page
from evorec.reports._ancestry import word_difference
from evorec.runs import read_run
from tests.loopback import Status, shuffler
from tests.reports.conftest import FEW_AGENTS, HOSTILE, SMALL, near, restate, stored_result


class Page(HTMLParser):
    """What a reader sees, and the elements that hold it."""

    def __init__(self, folder):
        super().__init__()
        self.text, self.tags, self.ids, self.charts = "", set(), set(), []
        self.feed((folder / "report.html").read_text(encoding="utf-8"))
        self.line = " ".join(self.text.split())

    def handle_starttag(self, tag, attributes):
        found = dict(attributes)
        self.tags.add(tag)
        self.ids.add(found.get("id"))
        if "data-chart" in found:
            self.charts.append(json.loads(found["data-chart"]))

    def handle_data(self, data):
        self.text += "" if self.cdata_elem else data


@pytest.mark.parametrize(
    ("name", "sections"),
    [
        ("evolve", {"recommended", "front", "ancestry", "generalisation", "progress", "fidelity", "memory"}),
        ("simulate", {"scores", "transcripts", "memory"}),
        ("train", {"memory"}),
        ("fidelity", {"ranking-matched", "taste", "agreement", "memory"}),
        ("audit", {"audit", "history", "position", "profile", "hallucination"}),
    ],
)
def test_each_command_reports_and_markup_stays_text(runs, name, sections):
    page = Page(runs(name))
    assert sections | {"cost"} <= page.ids
    assert HOSTILE in page.text
    assert not page.tags & {"img", "a", "i"}
    assert "@example.org" not in page.text


def test_it_opens_with_the_verdict_and_plots_the_stored_scores(runs):
    result, page = stored_result(runs("evolve")), Page(runs("evolve"))
    text = page.text
    assert text.index("Verdict") < text.index(result.recommended.prompt) < text.index("The front on test users")
    plotted = [point["values"] for point in page.charts[0]["points"]]
    for each in [result.seed, *result.front, *result.baselines]:
        assert each.model_dump()["test"] in plotted
    assert f"total{result.usage.calls:,}" in page.line.replace(" ", "")


def test_a_front_of_one_prompt_on_one_measure(copy):
    folder = copy("one objective")
    result = stored_result(folder)
    result.front = [each for each in result.front if each.id][:1]
    result.seed.test = {"accuracy": result.seed.test["accuracy"]}
    restate(folder, result)
    chart = Page(folder).charts[0]
    assert chart["kind"] == "rows"
    assert [point["label"] for point in chart["points"]] == ["Seed", f"Prompt {result.front[0].id}"]


def test_less_of_a_minimised_objective_reads_as_better(runs):
    page = Page(runs("six objectives"))
    assert page.charts[0]["titles"]["arp"] == "arp (lower is better)"


def part(folder, pattern):
    return re.search(pattern, (folder / "report.html").read_text(encoding="utf-8"), re.DOTALL)[0]


def recommending(folder, *, gains=(), price=()):
    """Recommends an evolved prompt whose gains and price are significant, bar that of accuracy."""
    result = stored_result(folder)
    prompt = next(each for each in result.front if each.id)
    prompt.difference = {name: near(-0.1 if name in price else 0.1 * (name in gains)) for name in prompt.test}
    prompt.difference["accuracy"] = near(-0.01, 0.1)
    prompt.gains, prompt.price = list(gains), list(price)
    prompt.losses = [name for name in price if name != "accuracy"]
    result.recommended.id = result.choice = prompt.id
    result.verdict = "trade_off"
    restate(folder, result)
    return prompt


def test_the_card_and_the_table_give_one_standing(copy):
    prompt = recommending(folder := copy("six objectives"), gains=["ndcg"], price=["accuracy", "fairness"])
    expected = [prompt.standing(name) for name in prompt.test]
    assert set(expected) == {"gains", "holds", "may lose", "loses"}
    for start, end in (
        ('id="recommended"', "table"),
        (f'data-shows="{prompt.id}"', "table"),
        (f'data-chooses="{prompt.id}"', "tr"),
    ):
        assert re.findall(r'class="standing [^>]*>([^<]*)', part(folder, f"{start}.*?</{end}>")) == expected


def test_the_headline_says_what_a_trade_off_costs(copy):
    prompt = recommending(folder := copy("six objectives"), gains=["ndcg"], price=["accuracy", "fairness"])
    advice = f"use prompt {prompt.id} if its gain in ndcg is worth a loss of fairness and a risk to accuracy"
    assert advice in part(folder, "<h1.*?</h1>")


@pytest.mark.parametrize("verdict", ["improved", "trade_off", "no_detectable_gain"])
def test_the_seed_is_kept_not_shipped(copy, verdict):
    result = stored_result(folder := copy("evolve"))
    result.recommended.id, result.verdict = 0, verdict
    restate(folder, result)
    assert "To export it" not in Page(folder).line
    assert "keep the seed" in part(folder, "<h1.*?</h1>")


@pytest.mark.parametrize(
    ("name", "section", "explained"),
    [
        ("evolve", "fidelity", "NDCG@10 is 1 if"),
        ("evolve", "front", "the best trade-offs"),
        ("audit", "profile", "Credit for the items that"),
        ("fidelity", "agreement", "would pick and like"),
    ],
)
def test_terms_are_explained_where_they_appear(runs, name, section, explained):
    assert explained in part(runs(name), f'<section id="{section}">.*?</section>')


def served(folder, titled):
    """Only the last two users' lists differ from the seed's, and only the last one's reason."""
    result = stored_result(folder)
    prompt = next(each for each in result.front if each.id)
    with read_run(folder) as run:
        for kind, text in run.scored("test"):
            rows = run.scores(kind, text, "test", details=()).sort("user").to_dicts()
            for number, row in enumerate(rows, -len(rows)):
                changed = text == prompt.prompt and number >= -2
                # Places below the top K are never shown, so they are no change.
                ranking = [0, 1, 3, 2] if changed else [0, 1, 2, 3 + (text == prompt.prompt)]
                row |= {"ranking": ranking, "note": "Something new" if changed and number == -1 else "As ever"}
                if titled:
                    row |= {"titles": [f"<i>{number}/{at}" for at in ranking[:3]], "target": f"<i>{number}/3"}
            run.add_scores(kind, text, pl.DataFrame(rows))
    evorec.report(folder)
    return Page(folder)


def test_users_whose_lists_changed_are_shown_with_both_lists(copy):
    page = served(copy("evolve"), titled=True)
    assert "Of 8 test users, 2 got a top 3 that differs" in page.line
    for user in (-2, -1):
        assert re.search(
            rf"Seed <i>{user}/0 <i>{user}/1 <i>{user}/2 .*?<i>{user}/0 <i>{user}/1 <i>{user}/3 chosen next", page.line
        )
    assert "<i>-3/" not in page.line and "i" not in page.tags and "@example.org" not in page.text


def test_without_titles_only_reasons_that_differ_are_quoted(copy):
    page = served(copy("evolve"), titled=False)
    assert page.line.count("As ever") == page.line.count("Something new") == 1


def test_a_real_run_shows_the_titles_that_it_served(runs):
    assert re.search(r'<ol class="titles">\s*<li>(<\w+>)?Café', part(runs("evolve"), 'id="ancestry".*?</section>'))


def test_bench_reports_its_table_and_no_spread_for_one_seed(runs):
    result, page = stored_result(runs("bench"), evorec.BenchResult), Page(runs("bench"))
    assert [point["label"] for point in page.charts[0]["points"]] == [row.method for row in result.rows]
    assert all(f"{row.validation_hypervolume.mean:.4f}" in page.text for row in result.rows)
    assert not re.search("standard deviation|worst seed|highest mean", page.line)


@pytest.mark.parametrize(("answers", "said"), [(0, "not finished its first generation"), (110, "prompts in the lead")])
def test_an_unfinished_run(cli, server, shop, out, answers, said):
    folder = out()
    server.script = lambda asked: shuffler(asked) if len(server.requests) <= answers else Status(401)
    settings = SMALL | FEW_AGENTS | {"budget": 300, "train_users": 2} | server.settings()
    with pytest.raises(evorec.RunStopped):
        evorec.evolve(data=shop, out=folder, objectives="fairness" if answers else "engagement", **settings)
    state = cli("report", folder, json=True).json
    assert (state["report"], state["finished"], state["state"]) == (str(folder / "report.html"), False, "stopped")
    assert 'http-equiv="refresh' not in (folder / "report.html").read_text(encoding="utf-8")
    assert said in Page(folder).line and f"evorec resume {folder}" in Page(folder).line
    refused = cli("export", folder)
    assert refused.code == 2 and "evorec resume" in refused.stderr


def test_a_live_run_logs_its_progress_and_refreshes_its_page(cli, server, shop, out, monkeypatch):
    monkeypatch.setattr("evorec.commands._watching._SECONDS", 0)
    folder, seen, pages = out(), [], set()

    def reporting(asked):
        if len(server.requests) >= 80:
            seen.append(seen[0] if seen else evorec.report(folder))
            pages.add(part(folder, '<meta http-equiv="refresh".*?</header>'))
        return shuffler(asked)

    server.script, settings = reporting, SMALL | server.settings() | {"concurrency": 1}
    printed = cli("evolve", data=shop, out=folder, objectives="fairness", **settings)
    assert (seen[0].state, seen[0].progress.task) == ("running", "Evolving prompts") and seen[0].usage.calls > 30
    assert len(pages) > 1 and all("in progress" in each for each in pages)
    assert re.search(r"Evolving prompts: \d+ of 90, about \d+ \w+ left\. Spent so far: \d+ calls", printed.stderr)
    assert evorec.report(folder).state == "finished"
    assert "Verdict" in Page(folder).line
    assert not list(folder.glob("*.draft"))


def test_a_folder_without_a_run_is_refused(cli, tmp_path):
    printed = cli("report", tmp_path)
    assert printed.code == 2 and "There is no run" in printed.stderr
    assert not list(tmp_path.iterdir())


def test_the_chart_library_is_in_the_page_and_is_never_imported(copy, monkeypatch):
    monkeypatch.setattr(_page, "_environment", _page._environment.__wrapped__)  # the suite's own leaves it out
    evorec.report(folder := copy("evolve"))
    assert b"plotly.js v" in (folder / "report.html").read_bytes() and "Verdict" in Page(folder).line
    assert "plotly" not in sys.modules


@given(*[st.text("ab \n\x1c\u2003", max_size=30)] * 2)
def test_a_word_difference_holds_both_texts(before, after):
    pieces = word_difference(before, after)
    assert " ".join(text for change, text in pieces if change != "added").split() == before.split()
    assert "".join(text for change, text in pieces if change != "removed") == after.lstrip()


def test_a_word_difference_marks_only_what_changed():
    assert word_difference("Prefer popular items.", "Prefer niche items.") == [
        ("kept", "Prefer "),
        ("removed", "popular "),
        ("added", "niche "),
        ("kept", "items."),
    ]


def test_a_passed_gate_comes_first_and_says_what_its_seed_is(runs):
    opening = part(runs("gate"), "<header>.*?</header>")
    assert "The gate is passed" in opening and "is the first contender, popularity" in opening
    assert "By history" not in opening


def test_without_a_gate_rounds_open_with_who_keeps_users_and_who_narrows_tastes(copy):
    result = stored_result(folder := copy("gate"), evorec.SimulateResult)
    assert not any(
        each.long_run.gains or each.long_run.losses for each in result.results[:5]
    )  # four users prove nothing
    result.gate = None
    result.results[1].long_run.difference |= {"retention": near(0.1), "genre_entropy": near(-0.1)}
    restate(folder, result)
    assert re.search(
        "popularity keeps .* of its users; random keeps more and narrows tastes", part(folder, "<h1.*?</h1>")
    )


def test_a_sentence_reads_the_calibration_curve(copy):
    result = stored_result(folder := copy("fidelity"), evorec.FidelityResult)
    bins = [{"responses": 50, "forecast": said, "observed": near(seen)} for said, seen in ((0.2, 0.21), (0.9, 0.6))]
    figures = dict.fromkeys(("auc", "user_auc", "auc_lead", "user_auc_lead", "brier", "stars_error"), near(0.7))
    result.responses = {"agents": ResponseScores(responses=100, users=9, calibration=bins, **figures)}
    restate(folder, result)
    assert "off at 1 of 2 levels. It matters most where they say 0.90, which is too high" in Page(folder).line
