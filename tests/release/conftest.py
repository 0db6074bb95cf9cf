"""A test that takes `release` runs once for each pinned release, inside a fresh copy of its files."""

import functools
import json
import shutil
import tarfile
from pathlib import Path

import pytest

SURFACES = {file.parent: json.loads(file.read_text()) for file in sorted(Path(__file__).parent.glob("*/surface.json"))}
# A test that takes one of these arguments runs for each entry of that part of the surface.
PARTS = {"finished": "finished", "unfinished": "unfinished", "function": "keywords", "command": "flags", "case": "json"}


def _exports(folder):
    """Those whose exact requests are pinned, which the first release's are not."""
    return [] if folder.name == "167ffdc" else [name for name in SURFACES[folder]["json"] if name.startswith("export-")]


def pytest_generate_tests(metafunc):
    if "release" not in metafunc.fixturenames:
        return
    assert SURFACES, "no release is pinned"
    if "export" in metafunc.fixturenames:
        cases = [pytest.param(folder, each, id=each) for folder in SURFACES for each in _exports(folder)]
        metafunc.parametrize(("release", "export"), cases, indirect=["release"])
    elif name := next((name for name in PARTS if name in metafunc.fixturenames), None):
        cases = [
            pytest.param(folder, each, id=f"{folder.name}-{each}")
            for folder, surface in SURFACES.items()
            for each in surface[PARTS[name]]
        ]
        metafunc.parametrize(("release", name), cases, indirect=["release"])
    else:
        metafunc.parametrize("release", SURFACES, indirect=True, ids=lambda folder: folder.name)


@pytest.fixture(scope="session")
def unpacked(tmp_path_factory):
    @functools.cache
    def unpack(folder):
        with tarfile.open(folder / "runs.tar.xz") as tar:
            tar.extractall(target := tmp_path_factory.mktemp("release"), filter="data")
        return target

    return unpack


@pytest.fixture
def release(request, unpacked, tmp_path, monkeypatch):
    """The release's surface."""
    monkeypatch.chdir(shutil.copytree(unpacked(request.param), tmp_path / "files"))
    return SURFACES[request.param]


@pytest.fixture
def printed(release):
    """What each command printed with --json at the release."""
    return json.loads(Path("printed.json").read_text())
