import json
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import onnxruntime
import pytest
from huggingface_hub import try_to_load_from_cache

from evorec.models import CACHE_VARIABLE, OnnxEncoder, encoder_name, load_encoder
from evorec.settings import DEFAULT_ENCODER

TEXTS = ["", "A", "Galaxy Raiders II", "星际穿越", "A much longer title, " * 30, *(f"Film {n}" for n in range(20))]


@pytest.fixture(scope="module")
def uncached():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv(CACHE_VARIABLE, "off")
        alone = OnnxEncoder(DEFAULT_ENCODER, threads=1)
    return b"".join(alone.vector(text).tobytes() for text in TEXTS)


@pytest.fixture(scope="module", autouse=True)
def each_network_is_loaded_once():
    load, loaded = onnxruntime.InferenceSession.__init__, {}

    def shared(session, path, *options):
        if path not in loaded:
            load(session, path, *options)
        vars(session).update(loaded.setdefault(path, vars(session)))

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(onnxruntime.InferenceSession, "__init__", shared)
        yield


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv(CACHE_VARIABLE, str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def embedded(monkeypatch):
    """The size of each batch that reaches the network."""
    sizes, run = [], onnxruntime.InferenceSession.run

    def counted(session, names, feed):
        sizes.append(len(feed["input_ids"]))
        return run(session, names, feed)

    monkeypatch.setattr(onnxruntime.InferenceSession, "run", counted)
    return sizes


def afresh(source=DEFAULT_ENCODER):
    return OnnxEncoder(str(source)).encode(TEXTS).tobytes()


def test_a_text_is_embedded_once_and_its_vector_depends_on_neither_cache_nor_batch(uncached, cache, embedded):
    assert afresh() == afresh() == uncached
    assert sum(embedded) == len(TEXTS)
    assert b"Galaxy" not in next(cache.iterdir()).read_bytes()


@pytest.mark.slow
def test_a_folder_goes_by_its_contents(uncached, cache, embedded, tmp_path):
    load_encoder()
    weights, vocabulary = (
        Path(try_to_load_from_cache(DEFAULT_ENCODER, name)) for name in ("onnx/model.onnx", "tokenizer.json")
    )
    (tmp_path / "model.onnx").write_bytes(weights.read_bytes())
    (tmp_path / "tokenizer.json").write_bytes(vocabulary.read_bytes())
    assert afresh() == afresh(tmp_path)
    assert sum(embedded) == len(TEXTS)
    assert encoder_name(str(tmp_path)) == DEFAULT_ENCODER

    cased = json.loads(vocabulary.read_bytes())
    cased["normalizer"]["lowercase"] = False
    (tmp_path / "tokenizer.json").write_text(json.dumps(cased))
    assert afresh(tmp_path) != uncached


@pytest.mark.parametrize("damage", ["overwritten", "cut short", "one bit"])
def test_a_damaged_cache_is_not_believed_and_mends_itself(uncached, cache, embedded, damage):
    afresh()
    [file] = cache.iterdir()
    data = bytearray(file.read_bytes())
    data[data.index(uncached[:64])] ^= 1
    file.write_bytes({"overwritten": b"x" * 9000, "cut short": data[: len(data) // 2], "one bit": data}[damage])
    assert afresh() == uncached
    embedded.clear()
    assert afresh() == uncached
    assert not embedded


def test_a_locked_cache_is_passed_over(uncached, cache):
    afresh()
    with closing(sqlite3.connect(next(cache.iterdir()))) as other:
        other.execute("BEGIN EXCLUSIVE")
        assert afresh() == uncached


def test_a_cache_that_cannot_be_made_is_passed_over(uncached, cache):
    cache.write_text("a file in the folder's place")
    assert afresh() == uncached


@pytest.mark.parametrize("limit", ["max_page_count = 1", "query_only = ON"])
def test_a_full_or_read_only_cache_still_gives_what_it_has(uncached, cache, embedded, monkeypatch, limit):
    OnnxEncoder(DEFAULT_ENCODER).prepare(TEXTS[:3])
    connect = sqlite3.connect
    monkeypatch.setattr(sqlite3, "connect", lambda *a, **k: connect(*a, **k).execute(f"PRAGMA {limit}").connection)
    assert afresh() == afresh() == uncached
    assert sum(embedded) == 3 + 2 * len(TEXTS[3:])


def test_writers_at_once_lose_nothing(uncached, cache, embedded):
    encoders = [OnnxEncoder(DEFAULT_ENCODER), OnnxEncoder(DEFAULT_ENCODER)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: encoders[n % 2].vector(TEXTS[n]), range(len(TEXTS))))
    assert afresh() == uncached
    assert sum(embedded) == len(TEXTS)
