import pytest

import evorec


@pytest.fixture
def audit(model, out, request):
    """Audits the test's server, or else its model. The encoder's folder is empty, so that nothing can lean on it."""
    subject = request.getfixturevalue("server").settings() if "server" in request.fixturenames else {"model": model}

    def run(**settings):
        folder = out()
        (empty := folder.with_suffix(".encoder")).mkdir()
        defaults = {"data": "synthetic:120", "test_users": 30, "encoder": empty, "out": folder, **subject}
        return evorec.audit_recommender(**defaults | settings)

    return run
