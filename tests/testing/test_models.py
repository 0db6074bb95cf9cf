"""The recommenders and policies that models play keep the same contracts as a user's own."""

from contextlib import closing

import pytest

from evorec import AgentPolicy
from evorec.concurrency import LoopThread, resolved
from evorec.models import Gateway, UsageTag
from evorec.prompts import Prompt
from evorec.recommenders import Display
from evorec.runs import Journal
from evorec.runtime import ModelFactory, Plugins
from evorec.settings import ModelSettings
from evorec.testing import Scope, check_policy, check_recommender

SCOPE = Scope(candidates=5, pages=2, page_size=3, history_length=2)
LOCAL = pytest.param("local:HuggingFaceTB/SmolLM2-135M-Instruct", marks=pytest.mark.torch)
KINDS = ["embedded", "openai", "anthropic", LOCAL]


@pytest.fixture
def played(server, kind):
    """Gives a role whose calls run on the loop that also closes its connections."""
    settings = server.settings(kind) if kind in ("openai", "anthropic") else {"model": kind}

    async def opened():
        return ModelFactory(Gateway(ModelSettings(**settings), Journal()), 0, Plugins())

    def forwarded(method):
        async def call(*arguments):
            return await resolved(method(*arguments))

        return lambda *arguments: loop.arun(call(*arguments))

    def play(make):
        role = make(factory)
        if kind == "embedded":
            return role
        stand_in = AgentPolicy()
        for name in ("rank", "choose", "reflect", "reflect_on_rejection", "browse", "end_session"):
            if hasattr(role, name):
                setattr(stand_in, name, forwarded(getattr(role, name)))
        return stand_in

    with closing(LoopThread()) as loop:
        factory = loop.run(opened())
        yield play
        loop.run(factory.close())


@pytest.mark.parametrize("kind", KINDS)
def test_every_policy_keeps_its_contract(played):
    policy = played(lambda factory: factory.policy({"typical_items": ("A Film", "A Book")}, UsageTag()))
    check_policy(policy, SCOPE, examples=10)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("show", ["cards", "titles"])
def test_every_prompted_recommender_keeps_its_contract(played, kind, show):
    prompt = "Match the user's most recent choices. Mix many categories. Prefer niche items and new comedies."
    recommender = played(lambda factory: factory.recommender(Prompt(prompt), Display(show=show), UsageTag()))
    check_recommender(recommender, SCOPE, order_blind=kind == "embedded", examples=10)
