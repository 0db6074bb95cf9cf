"""What a release wrote still opens, reports, exports and resumes."""

import html
import json
import os
import re
import sqlite3
import tomllib
import warnings
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import evorec
from evorec.runs import read_run
from tests.loopback import shuffler
from tests.release.pin import digest, leaves, rank_with, scripted, step_an_environment

PAYS_AGAIN = re.compile(r"\b(paid|pays?)\b[^.]*\bagain\b")
HISTORY = [
    evorec.Item("1", "A title chosen earlier", ("Category A",), 120, True),
    evorec.Item("2", "The title chosen last", ("Category A", "Category B"), 8),
]
CANDIDATES = [
    evorec.Item("3", "A popular candidate", ("Category B",), 450, True),
    evorec.Item("4", "A little-known candidate", ("Category C",), 4),
]
searches = pytest.mark.parametrize("search", ["evolve", "evolve-chat"])


def read(file):
    return json.loads(Path(file).read_text())


def done(printed):
    assert printed.code == 0, printed.stderr
    return printed.json


def assert_whole(old, new):
    """Every old value is still in its place. There may be more, sentences may be reworded, and one setting is gone."""
    now = dict(leaves(new))
    worded = {"warnings", "summary", "reason", "request_version"}
    kept = {path: value for path, value in leaves(old) if value not in (None, [], {}) and not worded & set(path)}
    assert {path: now.get(path) for path in kept} == kept


def test_a_finished_run_reports_and_resumes_whole_without_a_call(release, finished, printed, cli, server):
    report = done(cli("report", finished, "--json"))
    assert report["finished"]
    page = html.unescape(Path(report["report"]).read_text())
    assert all(each["prompt"] in page for each in printed[finished].get("front", []))
    assert_whole(printed[finished], done(cli("resume", finished, "--json", base_url=server.url())))
    assert not server.requests


def test_an_old_search_is_tested_online(release, printed, cli):
    prompt_id = max(each["id"] for each in printed["evolve"]["front"])
    done(cli("export", "evolve", "--json", prompt_id=prompt_id, to="again"))
    ranker, users = evorec.load_export("again"), evorec.read_scores("evolve")["user"].unique().to_list()
    arms = {user: ranker.serve([], ["Alien"], user=user).log[0]["arm"] for user in users}
    arms |= {f"stranger{number}": ranker.arm(f"stranger{number}") for number in range(200)}
    rows = (f"{user},{arm},{int(arm == 'new')}\n" for user, arm in arms.items())
    Path("log.csv").write_text("user,arm,outcome\n" + "".join(rows))
    result = done(cli("online", "evolve", "--json", log="log.csv", prompt_id=prompt_id))
    assert (result["decision"], result["plan"]["prompt_id"], result["known_users"]) == ("better", prompt_id, len(users))


def test_a_finished_run_keeps_its_scores_and_events(release, finished):
    for name, read_table in (("scores", evorec.read_scores), ("events", evorec.read_events)):
        now = read_table(finished)
        if (pinned := Path(f"{finished}.{name}.parquet")).exists():
            old = pl.read_parquet(pinned)
            assert_frame_equal(now.drop("label"), old, check_row_order=False)
        elif finished == "simulate":
            assert now["user"].n_unique() == 3


def test_an_unfinished_run_reports_and_ends_without_paying_twice_unannounced(release, unfinished, cli, server, capsys):
    assert not done(cli("report", unfinished, "--json"))["finished"]
    requests, said = read("requests.json")[unfinished], []

    def script(asked):
        if not said:
            said.append(capsys.readouterr().err)
        return shuffler(asked)

    server.script = script
    result = done(cli("resume", unfinished, "--json", base_url=server.url(), concurrency=1))
    assert result["stopped"] is None
    sent = [digest(asked) for asked in server.requests]
    if not PAYS_AGAIN.search(" ".join(said[0].split())):
        assert not set(sent) & set(requests["paid"])
        # A reworded request is paid for again too, under another digest.
        assert sent[0] in requests["due"], "it did not go on from where it stopped, and did not say so"
    assert evorec.report(unfinished).finished
    if requests["command"] == "evolve":
        done(cli("export", unfinished, "--json"))
        assert read(f"{unfinished}/export.json")["prompt"] == result["recommended"]["prompt"]


@searches
def test_a_search_exports_what_it_did_at_the_release(release, search, cli):
    done(cli("export", search, "--json"))
    old, new = read(f"{search.replace('evolve', 'export')}/export.json"), read(f"{search}/export.json")
    old["settings"].pop("request_version", None)
    kept = ("prompt_id", "prompt", "model", "settings", "template", "answer_schema", "evidence")
    assert_whole({key: old[key] for key in kept}, new)
    assert Path(search, "front.csv").read_text()


@searches
def test_a_search_exports_any_prompt_by_its_id(release, search, printed, cli):
    for each in [printed[search]["seed"] | {"id": 0}, *printed[search]["front"]]:
        done(cli("export", search, "--json", prompt_id=each["id"]))
        new = read(f"{search}/export.json")
        assert (new["prompt_id"], new["prompt"]) == (each["id"], each["prompt"])
        assert_whole(each["test"], new["evidence"]["test"])


@searches
def test_a_search_exports_within_limits(release, search, printed, cli):
    prompts = {each["prompt"]: each for each in [printed[search]["seed"], *printed[search]["front"]]}
    for limit in ("accuracy>=seed", *(f"{name}>=0" for name in printed[search]["objectives"])):
        done(cli("export", search, "--json", require=limit))
        new = read(f"{search}/export.json")
        assert_whole(prompts[new["prompt"]]["test"], new["evidence"]["test"])
    assert cli("export", search, require="accuracy>=2").code == 2


def test_old_agents_are_read_and_browse(release, printed, cli):
    assert printed["memory"]["changes"]
    assert_whole(printed["memory"], done(cli(*release["json"]["memory"]["line"].split(), "--json")))
    assert evorec.read_memory(agents="simulate").snapshot == printed["simulate"]["snapshot"]
    assert evorec.read_memory(agents="train", search=printed["memory"]["memories"][0]["text"].split()[-1]).memories
    result = done(cli("simulate", "--json", data="synthetic:60", agents="train/agents.db", test_users=2, out="new"))
    assert "engagement" in result["results"][0]["test"]


def test_an_embedded_export_ranks(release):
    ranker = evorec.load_export("export")
    assert ranker.prompt == read("export/export.json")["prompt"]
    assert sorted(ranker.rank(HISTORY, CANDIDATES), key=CANDIDATES.index) == CANDIDATES


def test_a_chat_export_sends_the_request_that_it_stored(release, server):
    stored = read("export-chat/export.json")
    server.script = lambda asked: {"reasoning": "", "ranking": [2, 1]}
    with warnings.catch_warnings():
        warnings.simplefilter("error", UserWarning)
        ranker = evorec.load_export("export-chat/export.json", base_url=server.url())
    assert ranker.rank(HISTORY, CANDIDATES) == CANDIDATES[::-1]
    [asked] = server.requests
    assert (asked.system, asked.user) == (stored["template"]["system"], stored["template"]["example_request"])
    assert asked.body["response_format"]["json_schema"]["schema"] == stored["answer_schema"]


def test_an_export_sends_the_very_request_that_it_sent_at_the_release(release, export, server):
    server.script = scripted
    assert rank_with(export, server) == read("exported.json")[export]


def test_an_old_config_runs(release, cli):
    assert done(cli("evolve", "--json", config="evolve/config.toml", out="new"))["front"]
    old, new = (tomllib.loads(Path(folder, "config.toml").read_text()) for folder in ("evolve", "new"))
    assert_whole(old, new)


def test_every_old_config_is_accepted(release, finished, cli, server):
    server.script = scripted
    command = release["json"][finished]["line"].split()[0]
    if finished == "gate":  # the changelog's upgrade step
        assert "by evorec 0.1.0, with other candidates" in cli(command, config="gate/config.toml").stderr
        Path("shipped").rename("before")
        done(cli(command, "--json", config="before/config.toml", out="shipped", base_url=server.url()))
    done(cli(command, "--json", "--dry-run", config=f"{finished}/config.toml"))


def test_an_old_run_keeps_an_edited_file_and_replaces_an_untouched_one(release):
    Path("compare/report.html").write_text("as the release wrote it")
    os.utime("compare/report.html", (0, 0))
    Path("compare/summary.md").write_text("edited since")
    assert evorec.report("compare").report == "compare/report.html"
    assert Path("compare/summary.md").read_text() == "edited since"


def test_a_failure_that_an_old_run_scored_is_asked_again(release, server):
    with closing(sqlite3.connect("evolve-chat/run.db")) as db, db:
        db.execute("UPDATE calls SET finish = 'failed' WHERE rowid = (SELECT max(rowid) FROM calls)")
        [(calls,)] = db.execute("SELECT count(*) FROM calls")
    assert "1 failed requests count as misses" in Path(evorec.report("evolve-chat").report).read_text()
    with read_run(Path("evolve-chat")) as run:
        assert len(run.journal.calls()) == calls - 1
    assert "failed requests" not in str(evorec.resume("evolve-chat", base_url=server.url()).warnings)
    assert server.requests


def test_an_old_loop_goes_on_in_its_folder(release):
    step_an_environment()  # the first release left no such folder, so there it is a new one
    with read_run(Path("environment")) as run:
        assert run.fact("version") == evorec.__version__


def test_two_readers_may_open_an_old_run_at_once(release):
    with ThreadPoolExecutor(4) as threads:
        assert len({len(each) for each in threads.map(evorec.read_scores, ["evolve"] * 4)}) == 1
