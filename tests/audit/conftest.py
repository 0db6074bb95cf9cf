import json

import pytest

import evorec
from tests.loopback import Asked, Cut, shuffler


class Scripted:
    """The loopback server's scripts without the server, for tests that make many calls."""

    name = "scripted"

    def __init__(self):
        self.script = shuffler
        self.requests = []

    def complete(self, request):
        self.requests.append(asked := Asked(request.schema["title"], request.system, request.user))
        answer = self.script(asked)
        text, finish = ("", answer.finish) if isinstance(answer, Cut) else (json.dumps(answer), "stop")
        return evorec.ChatReply(text, finish, evorec.Usage(len(asked.system + asked.user) // 4, len(text) // 4))


@pytest.fixture
def model():
    return Scripted()


@pytest.fixture
def audit(server, out):
    """Audits the loopback model. The encoder's folder is empty, so that nothing can lean on it unnoticed."""

    def run(**settings):
        folder = out()
        (empty := folder.with_suffix(".encoder")).mkdir()
        defaults = {"data": "synthetic:120", "test_users": 30, "encoder": empty, "out": folder, **server.settings()}
        return evorec.audit_recommender(**defaults | settings)

    return run
