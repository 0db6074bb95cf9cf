"""Every name, argument, keyword, flag, JSON key and exit code that a release's manual shows still works."""

import functools
import inspect
import json
import re
from pathlib import Path

import pytest

import evorec
from tests.release.pin import CHAT, FUNCTIONS, describe, key_path, leaves, public, scripted

# Settings are tried on a call that is refused only after they have been read, so that no run is made.
OBSTACLES = {
    "data": {"data": "missing.csv"},
    "examples": {"to": "prompt.txt"},
    "memory": {"agents": "missing"},
    **{name: {} for name in ("resume", "report", "export", "load_export")},
}
TAKEN_FOLDER = {"out": "train"}
RUNS = {}


def assert_takes(function, released, where):
    """Each call that the released signature allowed still binds, and to the same parameters."""
    signature = inspect.signature(function)
    named = [each for each in released if not each["kind"].startswith("VAR_") and each["name"][0] != "_"]
    positional = [each["name"] for each in named if each["kind"].startswith("POSITIONAL")]
    only = [each["name"] for each in named if each["kind"] == "POSITIONAL_ONLY"]
    for given in (named, [each for each in named if each["required"]]):
        for by_place in (positional, only):
            names = [each["name"] for each in given]
            try:
                bound = signature.bind(
                    *(name for name in names if name in by_place), **{n: n for n in names if n not in by_place}
                )
            except TypeError as error:
                pytest.fail(f"{where}: {error}")
            assert all(bound.arguments.get(name, name) == name for name in names), where


def test_names_keep_their_signatures_fields_and_members(release):
    assert {name for name in release["names"] if "." not in name} <= set(evorec.__all__)
    for name, old in release["names"].items():
        thing = public(name)
        new = describe(thing)
        if old["parameters"] is not None:
            assert_takes(thing, old["parameters"], name)
        assert set(old.get("bases", ())) <= set(new.get("bases", ())), name
        attributes = {*new.get("fields", ()), *dir(thing)}
        assert {each for each in (*old.get("fields", ()), *old.get("members", ())) if each[0] != "_"} <= attributes, (
            name
        )
        for member, parameters in old.get("members", {}).items():
            if parameters is not None:
                assert_takes(getattr(thing, member), parameters, f"{name}.{member}")


def test_keywords_are_accepted(release, function):
    command = {name: command for command, name in FUNCTIONS.items()}.get(function, function)
    obstacle = OBSTACLES.get(command, TAKEN_FOLDER)
    call = functools.partial(getattr(evorec, function), *["missing"] * (not obstacle))

    def refusal(**keywords):
        with pytest.raises(evorec.InputError) as error:
            call(**keywords | obstacle)
        return str(error.value)

    assert refusal(**release["keywords"][function]) == refusal()


@pytest.mark.parametrize("run", ["evolve", "simulate", "train", "fidelity", "audit", "bench"])
def test_dry_run_and_resume_take_the_keywords_of_a_run_s_command(release, run):
    keywords = release["keywords"][FUNCTIONS.get(run, run)]
    small = {"population": 3} if "budget" in keywords else {}  # as the pinned budgets assume
    assert evorec.dry_run(run, **small | keywords).upper_bound.calls >= 0
    assert evorec.resume(run, **keywords).stopped is None


def test_flags_and_their_choices_are_accepted(release, command, cli):
    obstacle = OBSTACLES.get(command, TAKEN_FOLDER)
    start = [command, *["missing"] * (not obstacle)]
    expected = cli(*start, **obstacle)
    assert expected.code == release["exit_codes"]["refused"]
    assert cli(*start, "--no-such-flag", **obstacle).stderr != expected.stderr
    # A dry run would pass the obstacle, and has a case of its own among the JSON keys.
    elsewhere = {"--dry-run", *(f"--{name}" for name in obstacle)}
    flags = {flag: values for flag, values in release["flags"][command].items() if flag not in elsewhere}
    for turn in range(max(2, *map(len, flags.values()))):
        left_out = ("--prompt", "--feedback") if turn % 2 else ("--prompt-file", "--no-feedback")
        given = [
            f"{flag}={values[turn % len(values)]}" if values else flag
            for flag, values in flags.items()
            if flag not in left_out
        ]
        assert cli(*start, *given, **obstacle) == expected


def test_json_keeps_its_keys(release, case, cli, server):
    line, keys = release["json"][case]["line"], release["json"][case]["keys"]
    # Four users' retrieved lists may hold no like, which leaves some of an audit's metrics null.
    line += " --negatives uniform" * (case == "audit")
    Path("examples.jsonl").unlink(missing_ok=True)
    server.script = scripted
    if case == "gate":  # the changelog's upgrade step
        Path("shipped").rename("before")
        cli(*release["json"]["shipped"]["line"].split(), out="shipped", base_url=server.url())
    more = ["--out", "new"] * (case in release["finished"]) + ["--base-url", server.url()] * (CHAT in line)
    # A run on made-up data reads none of the release's files, so one serves each release that has its line.
    is_alike = case in release["finished"] and re.search("--data (synthetic|rsbench)", line)
    printed = RUNS[line] = (is_alike and RUNS.get(line)) or cli(*line.split(), *more, "--json")
    assert printed.code == release["exit_codes"]["done"], printed.stderr
    paths = {key_path(path[:end]) for path, _ in leaves(printed.json) for end in range(1, len(path) + 1)}
    # Whether these hold anything depends on what the run found.
    empty = tuple(
        f"{key_path(path)}/"
        for path, value in leaves(printed.json)
        if value == [] or (value is None and path == ("carry_over",))
    )
    assert [key for key in keys if key not in paths and not key.startswith(empty)] == []


def test_exit_codes(release, cli, server):
    for line in release["refused"]:
        assert cli(*line.split()).code == release["exit_codes"]["refused"], line
    server.script = lambda asked: "500"
    stopped = next(iter(json.loads(Path("requests.json").read_text())))
    assert cli("resume", stopped, base_url=server.url()).code == release["exit_codes"]["stopped"]
