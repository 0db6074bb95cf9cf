"""Titles that the default encoder cannot read, and the encoders that can."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import polars as pl
import pytest

import evorec
from evorec.models import CACHE_VARIABLE, load_encoder

KINDS = ["乌龙茶", "跑步鞋", "蓝牙耳机", "洗衣液", "猫粮", "钢笔"]
GRADES = ["特价", "优质", "经典", "迷你", "豪华", "进口", "家用", "新款"]
SIMILAR = {
    "objectives": "accuracy",
    "show": "titles",
    "hold_out": "item",
    "negatives": "uniform",
    "audience": "all",
    "prompt": "Prefer items similar to the history.",
    "candidates": 10,
    "top_k": 2,
}


@pytest.fixture(scope="module")
def shop():
    """Each user keeps to one kind of goods."""
    rng = np.random.default_rng(0)
    titles = [[grade + KINDS[user % 6] for grade in rng.permutation(GRADES)[:5]] for user in range(48)]
    return pl.DataFrame([{"user": user, "title": title} for user, its in enumerate(titles) for title in its])


@pytest.fixture
def endpoint(monkeypatch, tmp_path):
    """Embeds a text by the kind of goods that it names, and lists its answers backwards."""
    monkeypatch.setenv(CACHE_VARIABLE, str(tmp_path / "cache"))

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            texts = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["input"]
            server.asked.append((self.headers["Authorization"], texts))
            server.headers = str(self.headers)
            kinds = server.models[0] if len(server.models) == 1 else server.models.pop(0)
            data = [{"index": at, "embedding": [3.0 * (k in text) for k in kinds]} for at, text in enumerate(texts)]
            del data[0]["index"]  # as Gemini does
            self.send_response(200 if len(texts) <= 32 else 413)  # as Text Embeddings Inference does
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            reply = {"data": data[::-1][server.dropped :], "usage": {"prompt_tokens": len(texts)}}
            self.wfile.write(json.dumps(reply).encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.asked, server.dropped, server.models = [], 0, [KINDS]
        address = f"http://127.0.0.1:{server.server_port}/v1"
        server.settings = {"item_encoder": "openai:kinds", "item_encoder_base_url": address}
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def accuracy(result):
    return result.results[0].test["accuracy"].mean


@pytest.mark.parametrize(
    ("title", "readable"),
    [
        ("Amélie (2001)", True),
        ("Der Untergang", True),
        ("1984", True),
        ("Tea set 🍵 with four cups", True),
        ("特价乌龙茶", False),
        ("Война и мир", False),
        ("기생충", False),
        ("ชาเขียว", False),
    ],
)
def test_the_default_encoder_knows_what_it_cannot_read(title, readable):
    assert load_encoder().can_read(title) is readable


def test_an_endpoint_reads_what_the_default_encoder_warns_of(shop, endpoint, out, monkeypatch):
    for name in ("OPENAI_API_KEY", "OPENAI_ORG_ID", "OPENAI_PROJECT_ID"):
        monkeypatch.setenv(name, "SECRET")
    default = evorec.simulate(data=shop, out=out(), **SIMILAR)
    first, second = (evorec.simulate(data=shop, out=out(), **endpoint.settings, **SIMILAR) for _ in range(2))
    assert any("cannot read 100% of the titles" in warning for warning in default.warnings)
    assert not any("cannot read" in warning for warning in first.warnings)
    assert accuracy(second) == accuracy(first) > 0.9 > accuracy(default)
    asked = [text for _, texts in endpoint.asked for text in texts]
    assert set(asked) > set(shop["title"]) and len(asked) == first.usage.input_tokens + second.usage.input_tokens
    assert second.usage.input_tokens == 4  # which tell that it is the same model
    assert {key for key, _ in endpoint.asked} == {"Bearer none"} and "SECRET" not in endpoint.headers


def test_an_endpoint_keeps_to_the_cap_and_a_broken_reply_is_never_used(shop, endpoint, out):
    with pytest.raises(evorec.RunStopped, match="--max-tokens"):
        evorec.simulate(data=shop, out=out(), max_tokens=10, **endpoint.settings, **SIMILAR)
    assert not endpoint.asked
    endpoint.dropped, folder = 1, out()
    with pytest.raises(evorec.RunStopped, match="one vector for each text"):
        evorec.simulate(data=shop, out=folder, retries=0, **endpoint.settings, **SIMILAR)
    endpoint.dropped = 0
    assert accuracy(evorec.resume(folder, data=shop)) > 0.9


@pytest.mark.parametrize("other", [KINDS[::-1], [*KINDS, *GRADES[:1], "?"]], ids=["same size", "longer"])
def test_the_cache_keeps_apart_two_models_behind_one_name(shop, endpoint, out, other):
    evorec.simulate(
        data=shop.filter(pl.col("title").str.contains("^[特优经迷]")), out=out(), **endpoint.settings, **SIMILAR
    )
    endpoint.models, endpoint.asked = [other], []
    assert accuracy(evorec.simulate(data=shop, out=out(), **endpoint.settings, **SIMILAR)) > 0.9
    assert {text for _, texts in endpoint.asked for text in texts} > set(shop["title"])


def test_a_change_of_encoder_midway_stops_the_run_until_it_is_undone(shop, endpoint, out):
    endpoint.models = [[*KINDS, "?"], ["?", *KINDS]]
    with pytest.raises(evorec.RunStopped, match="openai:kinds has changed"):
        evorec.simulate(data=shop, out=(folder := out()), **endpoint.settings, **SIMILAR)
    with pytest.raises(evorec.RunStopped, match="openai:kinds has changed"):
        evorec.resume(folder, data=shop)
    endpoint.models = [[*KINDS, "?"]]
    assert accuracy(evorec.resume(folder, data=shop)) > 0.9


def test_agents_belong_to_their_encoder_and_their_chinese_notes_can_be_found(shop, endpoint, out):
    agents = evorec.train(data=shop, train_steps=2, out=out(), **endpoint.settings).out
    found = evorec.read_memory(agents=agents, search="耳机", limit=100).memories
    assert len(found) > 8 and all("耳机" in each.text for each in found)
    assert not evorec.read_memory(agents=agents, search="机耳").memories
    with pytest.raises(evorec.InputError, match="trained by embedded:openai:kinds"):
        evorec.simulate(data=shop, agents=agents, out=out(), candidates=10, top_k=2)


@pytest.mark.torch
def test_a_multilingual_encoder_reads_chinese(shop, out):
    encoder = "local:sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
    result = evorec.simulate(data=shop, item_encoder=encoder, out=out(), **SIMILAR)
    assert accuracy(result) > 0.85 and not any("cannot read" in warning for warning in result.warnings)
