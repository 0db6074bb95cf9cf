"""Trying each role's settings with one small call, before another role has been paid for."""

from collections.abc import Sequence

from evorec.agents import ItemAgent, UserAgent
from evorec.concurrency import resolved
from evorec.data import Item, Query
from evorec.models import UsageTag
from evorec.prompts import Prompt
from evorec.recommenders import Display, ranked
from evorec.runs import CHECK
from evorec.runtime._forecast import Calls
from evorec.runtime._model_factory import ModelFactory
from evorec.settings import Role, RunSettings

_ITEMS = (Item("1", "Apples"), Item("2", "Pears"))
_PROMPT = "Prefer what the user would choose."
_PROMPT_LENGTH = 160
_ANSWER_TOKENS = 40


def roles_to_check(settings: RunSettings, calls: Sequence[Calls]) -> list[Role]:
    """One role for each endpoint. Where a single model does all the work, its first real call is the check."""
    models = settings.models
    working = sorted({each.role for each in calls if each.most and not models.is_free(each.role)})
    served = [role for role in working if models.spec(role).is_served]
    endpoints = {models.endpoint(role): role for role in reversed(served)}
    if len(endpoints) == 1 and served == working:
        return []
    # Another machine's workers may have keys and addresses that this one lacks.
    is_remote = not (settings.output.cluster or "local:").startswith("local:")
    return sorted(role for role in endpoints.values() if role != "recommender" or not is_remote)


def check_calls(roles: Sequence[Role]) -> list[Calls]:
    return [Calls(role, 1, 1, len(_ITEMS), _PROMPT_LENGTH, _ANSWER_TOKENS) for role in roles]


async def check_roles(factory: ModelFactory, roles: Sequence[Role]) -> None:
    """Each is a small request of the role's usual kind, so that its schema is tried too."""
    tag = UsageTag(CHECK)
    for role in roles:
        if role == "agent":
            first, second = (ItemAgent(item, item.title) for item in _ITEMS)
            policy = factory.policy({}, tag)
            await resolved(policy.choose(UserAgent("", "I like fruit."), (first, second), CHECK))
        elif role == "recommender":
            await ranked(factory.recommender(Prompt(_PROMPT), Display(), tag), Query("", (), _ITEMS))
        else:
            await resolved(factory.variation(None, {}, _PROMPT_LENGTH, tag).initial(CHECK))
