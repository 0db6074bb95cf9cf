"""Each command's help is short, and offers only the flags that apply to it."""

import re

import pytest

from evorec.cli import main
from evorec.cli._commands import COMMANDS
from evorec.settings import PYTHON_ONLY, flag


@pytest.fixture
def help_of(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")

    def read(*arguments):
        with pytest.raises(SystemExit) as ended:
            main(list(arguments))
        assert ended.value.code == 0
        return capsys.readouterr().out

    return read


def flags_in(text):
    return set(re.findall(r"^  (--[\w-]+)", text, re.MULTILINE))


@pytest.mark.parametrize("name", COMMANDS)
def test_help_fits_a_screen_and_help_all_has_the_rest(help_of, name):
    """If a new flag makes --help too long, take one out of `everyday` in evorec/cli/_commands.py."""
    short, command = help_of(name, "--help"), COMMANDS[name]
    assert len(short.splitlines()) <= 70
    fields = {each: field for kind in command.kinds for each, field in kind.flat_fields().items()}
    wanted = {flag(each) for each in fields.keys() - command.unused if fields[each].json_schema_extra != PYTHON_ONLY}
    assert flags_in(short) | wanted <= flags_in(help_of(name, "--help-all"))


@pytest.mark.parametrize(
    ("name", "absent"),
    [
        ("train", "--recommender-model"),
        ("simulate", "--operator-base-url"),
        ("fidelity", "--item-format"),
        ("audit", "--agent-model"),
        ("bench", "--impressions"),
        ("resume", "--population"),
    ],
)
def test_a_flag_with_no_effect_is_not_offered(help_of, name, absent):
    assert absent in flags_in(help_of("evolve", "--help-all")) - flags_in(help_of(name, "--help-all"))


def test_a_flag_with_no_effect_is_named(cli):
    printed = cli("train", "--dry-run", data="synthetic:60", operator_model="embedded")
    assert printed.code == 0 and "--operator-model has no effect on train" in printed.stderr


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("evolv", "Did you mean evolve?"),
        ("--data x.csv evolve", "Name a command first"),
        ("evolve --shufles 2", "Did you mean --shuffles?"),
        ("train --population 4", "--population does not apply to train. It is for evolve, bench."),
        ("export", "required: DIR"),
    ],
)
def test_a_mistake_is_named_with_its_remedy(cli, line, said):
    printed = cli(*line.split())
    assert printed.code == 2 and said in printed.stderr
