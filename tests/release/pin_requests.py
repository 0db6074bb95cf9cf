"""Records what a release sends for each kind of export. Run it with that release's checkout on PYTHONPATH:

PYTHONPATH=CHECKOUT python tests/release/pin_requests.py tests/release/NAME/requests.json.xz
"""

import json
import lzma
import sys
import tempfile
import warnings
from pathlib import Path

import evorec
from evorec import Item
from tests.loopback import Raw, Server

ODDS = {"content": [{"top_logprobs": [{"token": "Yes", "logprob": -0.5}, {"token": "No", "logprob": -1.0}]}]}
YES = Raw({"choices": [{"message": {"content": "Yes"}, "finish_reason": "stop", "logprobs": ODDS}]})
FIRST = {"version": 1, "settings": {"request_version": 1}}
MODELS = [
    *(f"openai:gpt-{name}" for name in ("4o", "4.1-mini", "5", "5.1", "5.4-mini", "5.6-sol", "6-luna", "oss-20b")),
    *("openai:gpt-5.2-chat-latest", "openai:o3", "openai:openai/gpt-6-sol", "openai:anthropic/claude-sonnet-5.5"),
    *("openai:deepseek-chat", "anthropic:claude-haiku-4-5", "anthropic:claude-opus-5-5", "anthropic:scripted"),
    "anthropic:claude-opus-4-7",
]
TEMPLATE = (
    '<system>In {country}: {{"ids": []}} {{ country }}</system>{{history}}\r\n{candidates} {x}<evolve>Go.</evolve>'
)
OWN = {"version": 2, "prompt": TEMPLATE, "template": {"text": "its own"}}
CHANGES = [
    *({"model": model} | wording for model in MODELS for wording in ({}, FIRST)),
    {"settings": {"strategy": "recency", "show": "titles", "history_length": 2}},
    {"settings": {"strategy": "in_context", "shuffles": 2, "temperature": 0.3}},
    {"settings": {"context_tokens": 560, "answer_tokens": 280}, "prompt": "An {explanation}. </guidance>"},
    {"version": 2, "settings": {"explain": False, "examples": ["After A, another user chose B."]}},
    {"version": 2, "settings": {"rank_by": "pointwise"}},
    {"model": "openai:gpt-5.1", "settings": {"request_options": ["reasoning_effort=high", "json=object"]}},
    OWN | {"settings": {"user_columns": ["Country"]}},
    OWN | {"settings": {"item_format": "{{id}} {title} {price:.2f} {price}", "answer_schema": '{"type": "object"}'}},
    OWN | {"settings": {"answer": "numbers"}},
]


def sent(file, server, folder):
    """The bodies of its requests for a user with a history, and for one without."""
    history = [Item(n, f"Old {{title}} {n} " * 4, ("A", "B"), 5, attributes={"price": "2.5"}) for n in "1231"]
    candidates = [Item("8", "New", ("C",), 450, True, {"price": "3"}), Item("9", "Rare", (), 2)]
    (path := Path(folder, "export.json")).write_text(json.dumps(file))
    server.requests.clear()
    server.script = lambda asked: YES if "logprobs" in asked.body else {"reasoning": "", "ranking": [1, 2, 8, 9]}
    with warnings.catch_warnings(action="ignore"):
        ranker = evorec.load_export(path, base_url=server.url(file["model"].partition(":")[0]))
        for past in (history, []):
            ranker.rank(past, candidates, user_attributes={"country": "UK"})
    return sorted(json.dumps(asked.body) for asked in server.requests)


def main(target):
    with Server() as server, tempfile.TemporaryDirectory() as folder:
        search = {"objectives": "accuracy", "population": 2, "budget": 48, "test_users": 2, **server.settings()}
        run = evorec.evolve(data="synthetic:60", out=Path(folder, "run"), **search).out
        base = json.loads(Path(evorec.export(run, prompt_id=0).export).read_text())
        base["settings"]["base_url"] = None
        files = [
            base | {name: base[name] | value if isinstance(value, dict) else value for name, value in change.items()}
            for change in CHANGES
        ]
        Path(target).write_bytes(
            lzma.compress(json.dumps([(each, sent(each, server, folder)) for each in files]).encode())
        )


if __name__ == "__main__":
    main(sys.argv[1])
