"""What is checked, and said, before a run spends anything."""

import math
from collections.abc import Iterator, Sequence

from evorec.models import Gateway
from evorec.progress import Progress
from evorec.prompts import parse_prompts
from evorec.results import DryRun
from evorec.runs import Journal
from evorec.runtime._cluster import check_cluster
from evorec.runtime._experiment import Experiment
from evorec.runtime._first_calls import check_calls, roles_to_check
from evorec.runtime._forecast import forecast
from evorec.runtime._model_factory import ModelFactory
from evorec.settings import ENDPOINT_SETTINGS, ROLES, ModelSettings, Role, RunSettings, flag

_EMBEDDED_NOTE = (
    "The embedded model is a sentence encoder, not a language model: evolve a prompt meant for one on that model."
)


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

    expected = forecast(
        [*calls, *check_calls(roles_to_check(settings, calls))], experiment.split, factory, experiment.own_request
    )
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
    return list(
        factory.warnings(parse_prompts([given] if isinstance(given, str) else given, getattr(settings, "template", ())))
    )


def _unused(models: ModelSettings, roles: Sequence[Role]) -> Iterator[str]:
    served = [role for role in roles if models.spec(role).is_served]
    for name in (name for name in ENDPOINT_SETTINGS if getattr(models, name)):
        role = next((role for role in roles if name.startswith(role)), None)
        if role not in (None, *served) or (not served and not name.startswith(ROLES)):
            model = flag(f"{role}_model" if role else "model")
            yield f"{flag(name)} is not used. Name the server's model, as in {model} openai:NAME."
