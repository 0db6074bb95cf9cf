"""What is checked, and said, before a run's work begins."""

import math
from collections.abc import Iterator, Sequence

from evorec.agents import ItemAgent, UserAgent
from evorec.concurrency import resolved
from evorec.data import Item, Query
from evorec.evaluation import is_goal
from evorec.models import Gateway, UsageTag
from evorec.progress import Progress
from evorec.prompts import Prompt, parse_prompts
from evorec.recommenders import Display, ranked
from evorec.results import DryRun
from evorec.runs import CHECK, Journal
from evorec.runtime._cluster import check_cluster
from evorec.runtime._experiment import Experiment
from evorec.runtime._forecast import Calls, forecast
from evorec.runtime._model_factory import ModelFactory
from evorec.settings import ENDPOINT_SETTINGS, ROLES, ModelSettings, Role, RunSettings, flag
from evorec.text import listed

_EMBEDDED_NOTE = (
    "The embedded model is a sentence encoder, not a language model: evolve a prompt meant for one on that model."
)
# Of the small request that tries a role's settings.
_ITEMS = (Item("1", "Apples"), Item("2", "Pears"))
_PROMPT = "Prefer what the user would choose."
_PROMPT_LENGTH = 160
_ANSWER_TOKENS = 40


def preflight(experiment: Experiment[RunSettings], progress: Progress) -> DryRun:
    settings, models, calls = experiment.settings, experiment.settings.models, experiment.calls()
    factory = ModelFactory(Gateway(models, Journal()), settings.dataset.seed, experiment.plugins)
    roles: list[Role] = sorted({each.role for each in calls if each.most})
    for variant in factory.variants:
        variant.check_prices(roles)
    if not settings.output.dry_run:
        experiment.warnings += _check_models(settings, factory, roles)
        if any(models.spec(role).kind == "embedded" for role in roles if role != "operator"):
            experiment.warnings += factory.items.check(experiment.split.dataset.titles, settings.output.cluster)
        elif models.item_encoder:
            experiment.warnings.append("--item-encoder is not used: it reads items for the embedded model only.")
    experiment.warnings += _unused(models, roles)
    goals = [name for name in getattr(settings, "objectives", None) or () if is_goal(name)]
    if goals and "recommender" in roles and models.model_for("recommender") == "embedded":
        experiment.warnings.append(
            "The embedded model sees only items' titles, categories and popularity, so no prompt can make it read the "
            f"column behind {listed(goals)}. For that, use a language model (--model) with a --template that shows it."
        )

    tried = _roles_to_try(settings, calls)
    calls += [Calls(role, 1, 1, len(_ITEMS), _PROMPT_LENGTH, _ANSWER_TOKENS) for role in tried]
    expected = forecast(calls, experiment.split, factory, experiment.own_request)
    likely, expected.warnings = expected.estimate, list(experiment.warnings)
    tokens = likely.input_tokens + likely.output_tokens
    if tokens > (models.max_tokens or math.inf) or (likely.cost or 0) > (models.max_cost or math.inf):
        expected.warnings.append("The run is likely to reach its spending cap before it is finished.")
    notes = list(experiment.notes)
    if "recommender" in roles and models.is_free("recommender"):
        notes.append(_EMBEDDED_NOTE)
    if likely.calls and not settings.output.dry_run:
        cost = "at an unknown price" if likely.cost is None else f"${likely.cost:,.2f}"
        cost = "under $0.01" if 0 < (likely.cost or 0) < 0.01 else cost
        notes.append(f"Expect about {likely.calls:,} calls and {tokens:,} tokens ({cost}).")
    for line in [*notes, *(f"Warning: {warning}" for warning in expected.warnings)]:
        progress.say(line)
    return expected


async def check_roles(experiment: Experiment[RunSettings], factory: ModelFactory) -> None:
    """Tries each endpoint with a small request of its role's usual kind, before another has been paid for."""
    tag = UsageTag(CHECK)
    for role in _roles_to_try(experiment.settings, experiment.calls()):
        if role == "agent":
            first, second = (ItemAgent(item, item.title) for item in _ITEMS)
            policy = factory.policy({}, tag)
            await resolved(policy.choose(UserAgent("", "I like fruit."), (first, second), CHECK))
        elif role == "recommender":
            await ranked(factory.recommender(Prompt(_PROMPT), Display(), tag), Query("", (), _ITEMS))
        else:
            await resolved(factory.variation(None, {}, _PROMPT_LENGTH, tag).initial(CHECK))


def _roles_to_try(settings: RunSettings, calls: Sequence[Calls]) -> list[Role]:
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


def _check_models(settings: RunSettings, factory: ModelFactory, roles: Sequence[Role]) -> list[str]:
    """Refuses a role that cannot be played, and returns warnings."""
    if (cluster := settings.output.cluster) is not None:
        check_cluster(cluster)
        if not cluster.startswith("local:"):  # another machine's workers have their own keys
            factory.check(role for role in roles if role != "recommender")
            return []
    for variant in factory.variants:
        variant.check(roles)
    given = getattr(settings, "prompt", None) or ()
    prompts = parse_prompts([given] if isinstance(given, str) else given, getattr(settings, "template", ()))
    return list(factory.warnings(prompts))


def _unused(models: ModelSettings, roles: Sequence[Role]) -> Iterator[str]:
    served = [role for role in roles if models.spec(role).is_served]
    for name in (name for name in ENDPOINT_SETTINGS if getattr(models, name)):
        role = next((role for role in roles if name.startswith(role)), None)
        if role not in (None, *served) or (not served and not name.startswith(ROLES)):
            model = flag(f"{role}_model" if role else "model")
            yield f"{flag(name)} is not used. Name the server's model, as in {model} openai:NAME."
