"""Fixed costs of a run that each process of the suite pays once, or not at all."""

import functools
import hashlib
import os
from pathlib import Path

import httpx2
import pytest

from evorec.data import Split, load_dataset
from evorec.reports import _page
from evorec.runtime import _experiment


@pytest.fixture(scope="session")
def session_patch():
    with pytest.MonkeyPatch.context() as patch:
        yield patch


@pytest.fixture(scope="session", autouse=True)
def data_is_read_once(session_patch):
    """For the same settings and the same contents of their files. Its split, and so its retriever, is shared too."""
    datasets, splits = {}, {}

    def shared_dataset(settings, frames):
        given = settings.model_dump(exclude_defaults=True)
        paths = [Path(each) for each in given.values() if isinstance(each, str) and os.path.lexists(each)]
        is_named = settings.data and (settings.data.startswith("synthetic") or Path(settings.data) in paths)
        if frames or not is_named or not all(map(Path.is_file, paths)):
            return load_dataset(settings, frames)
        key = repr(given), *(hashlib.sha256(each.read_bytes()).digest() for each in paths)
        if key not in datasets:
            datasets[key] = load_dataset(settings, frames)
            splits[id(datasets[key])] = Split(datasets[key], settings.seed)
        return datasets[key]

    session_patch.setattr(_experiment, "load_dataset", shared_dataset)
    session_patch.setattr(_experiment, "Split", lambda data, seed: splits.get(id(data)) or Split(data, seed))


@pytest.fixture(scope="session", autouse=True)
def certificates_are_read_once(session_patch):
    create = httpx2.create_ssl_context
    shared = functools.cache(lambda _file, **options: create(**options))
    session_patch.setattr(httpx2, "create_ssl_context", lambda **its: shared(os.environ.get("SSL_CERT_FILE"), **its))


@pytest.fixture(scope="session", autouse=True)
def pages_lack_plotly(session_patch, request):
    """Every run still writes its page, but only a browser needs these 4 MB of script."""
    if not any(each.get_closest_marker("browser") for each in request.session.items):
        session_patch.setitem(_page._environment().globals, "plotly", lambda: "")
