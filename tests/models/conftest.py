import pytest


@pytest.fixture(autouse=True)
def no_report(monkeypatch):
    """A test that reads one asks for it with `evorec report`."""
    monkeypatch.setattr("evorec.commands._running.write_report", lambda run, folder: None)
