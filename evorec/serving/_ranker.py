"""Ranking with an export, through the very recommender that was scored."""

import json
import math
import warnings
from collections.abc import Iterable, Mapping, Sequence
from numbers import Real
from pathlib import Path
from typing import Any, TypedDict, TypeVar, Unpack

from pydantic import BaseModel, ValidationError

from evorec.concurrency import run_sync
from evorec.data import Item, Query, plain_name
from evorec.errors import EvorecError, InputError, RunStopped
from evorec.models import (
    UNUSABLE,
    ChatModel,
    ChatReply,
    ChatRequest,
    Gateway,
    ModelClient,
    ServingGateway,
    Usage,
    UsageTag,
)
from evorec.prompts import (
    EXPORT_NAME,
    VERSION,
    ExportFile,
    Header,
    ItemFormat,
    Prompt,
    RankerSettings,
    placeholders,
)
from evorec.recommenders import Display, OwnTemplateRecommender, Pipeline, Shuffled, ranked
from evorec.runs import Journal
from evorec.runtime import PREFIX, RECOMMENDERS, ModelFactory, Plugins
from evorec.settings import ModelSettings, parse, read_text, refuse_unnamed_keys
from evorec.text import one_line

C = TypeVar("C", bound=Item | str)
M = TypeVar("M", bound=BaseModel)

_MOST_CANDIDATES = 2000
# Exports hold the request for this query, to show their template and to notice a change in it. Never edit it.
_EXAMPLE = Query(
    "",
    history=(
        Item("1", "A title chosen earlier", ("Category A",), 120, True),
        Item("2", "The title chosen last", ("Category A", "Category B"), 8),
    ),
    candidates=(
        Item("3", "A popular candidate", ("Category B",), 450, True),
        Item("4", "A little-known candidate", ("Category C",), 4),
    ),
)


class _Overrides(TypedDict, total=False):
    model: str | ChatModel
    recommender: Pipeline
    base_url: str | None
    key_variable: str | None
    request_options: Sequence[str] | str
    encoder: str | Path
    item_encoder: str
    item_encoder_base_url: str | None
    item_encoder_key_variable: str | None
    timeout: float
    retries: int
    context_tokens: int
    answer_tokens: int


class RankingFailed(EvorecError):
    """The model could not be reached, or its answer held no ranking."""


class ExportedRanker:
    """A prompt and its model, from `load_export`. It keeps no state, so threads and tasks may share it."""

    def __init__(self, file: ExportFile, models: ModelSettings, plugins: Plugins) -> None:
        self.prompt = file.prompt
        self._prompt = _prompt(file)
        self._settings = file.settings
        self._models = models
        self._plugins = plugins
        self._item_columns = ItemFormat.of(file.settings.item_format, file.settings.answer).columns
        named = set(map(plain_name, placeholders(file.template.text or "")))
        self._user_columns = [name for name in file.settings.user_columns if plain_name(name) in named]

    def rank(
        self,
        history: Iterable[Item | str],
        candidates: Iterable[C],
        *,
        user: str = "",
        user_attributes: Mapping[str, object] | None = None,
    ) -> list[C]:
        """The candidates, best first, for someone who chose `history`, oldest first.

        Any that the model leaves out are left out here. `user` only seeds the shuffles, if the run used them.
        `user_attributes` fill a template's other placeholders.
        """
        return run_sync(self.arank(history, candidates, user=user, user_attributes=user_attributes))

    async def arank(
        self,
        history: Iterable[Item | str],
        candidates: Iterable[C],
        *,
        user: str = "",
        user_attributes: Mapping[str, object] | None = None,
    ) -> list[C]:
        """`rank`, to be awaited."""
        past, offered = _listed(history, "history"), _listed(candidates, "candidates")
        if len(offered) > _MOST_CANDIDATES:
            raise InputError(f"{len(offered):,} candidates are too many. Shortlist at most {_MOST_CANDIDATES:,}.")
        if not offered:
            return []
        items = [tuple(_item(each, self._item_columns) for each in listed) for listed in (past, offered)]
        query = Query(
            str(user), items[0], items[1], user_attributes=_attributes(user_attributes, self._settings.user_columns)
        )
        self._warn_of_blanks(query)
        gateway = ServingGateway(self._models)
        factory = ModelFactory(gateway, self._settings.seed, self._plugins)
        recommender, shuffles = (
            factory.recommender(self._prompt, _display(self._settings), UsageTag()),
            self._settings.shuffles,
        )
        try:
            ranking = await ranked(Shuffled(recommender, shuffles) if shuffles > 1 else recommender, query)
        except RunStopped as stop:
            raise RankingFailed(str(stop)) from None
        finally:
            await factory.close()
        if not ranking.order:
            faults = ", ".join(fault for fault in ranking.faults if fault != UNUSABLE)
            mend = "Load the export with more answer_tokens" if "truncated" in faults else "Ask again"
            raise RankingFailed(
                f"The answer of {self._models.model} holds no ranking ({faults}): "
                f"{one_line(gateway.last_unusable, 200)!r}. {mend}, or fall back on an order of your own."
            )
        return [offered[place] for place in ranking.order]

    def _warn_of_blanks(self, query: Query) -> None:
        """One item's cell may be empty, but a column that none has was most likely forgotten."""
        missing = [name for name in self._item_columns if not any(name in item.attributes for item in query.candidates)]
        if missing := missing + (self._user_columns if not query.user_attributes else []):
            warnings.warn(
                f"The request has blanks for {', '.join(missing)}, which it was scored with. Give them in each Item's "
                "attributes, or in user_attributes.",
                stacklevel=2,
            )


def load_export(path: str | Path, /, **overrides: Unpack[_Overrides]) -> ExportedRanker:
    """Reads an export.json, or the one in a folder.

    `model`, `base_url`, `key_variable` and the encoders' settings say where the model is now. `request_options`,
    `timeout`, `retries`, `context_tokens` and `answer_tokens` may also be given.
    """
    known = _Overrides.__annotations__
    if unknown := [name for name in overrides if name not in known]:
        raise InputError(f"An export's {unknown[0]} cannot be changed. Choose from {', '.join(known)}.")
    file, plugins = _read(Path(path, EXPORT_NAME) if Path(path).is_dir() else Path(path)), Plugins()
    values = {**_model_values(file.settings), "model": file.model, "stop_unusable": 1, **plugins.take(overrides)}
    values["model"] = values.pop("recommender", values["model"])
    models = parse(ModelSettings, values)
    refuse_unnamed_keys(models, overrides, path, as_keywords=True)
    if models.model.startswith(PREFIX) and models.model not in plugins.models | plugins.recommenders:
        raise InputError(
            f"{models.model} is a Python object. Give it to load_export as model=, or a pipeline as recommender=."
        )
    request, stored = first_request(_prompt(file), file.model, file.settings), file.template
    if (request.system, request.user, request.schema) != (stored.system, stored.example_request, file.answer_schema):
        warnings.warn(
            f"The template in {path} is not what its prompt and settings now give, so its evidence may not hold. "
            "It was edited, or made by an evorec that worded requests differently.",
            stacklevel=2,
        )
    return ExportedRanker(file, models, plugins)


def first_request(prompt: Prompt, model: str, settings: RankerSettings) -> ChatRequest:
    """What the recommender asks about the example. The embedded model asks nothing, and gets a chat model's."""
    listener = _Listener()
    client = ModelClient(Gateway(parse(ModelSettings, _model_values(settings)), Journal()), listener, "recommender")
    kind = RECOMMENDERS[settings.rank_by or ("likelihood" if model.startswith("local:") else "list")]
    if prompt.is_template:
        kind = OwnTemplateRecommender
    run_sync(ranked(kind(prompt.text, client, _display(settings)), _EXAMPLE))
    return listener.requests[0]


class _Listener:
    """Takes a model's place, to hear a request as the recommender really words it."""

    name = "listener"
    is_local = True  # a local model hears of all candidates in one pointwise request

    def __init__(self) -> None:
        self.requests: list[ChatRequest] = []

    def complete(self, request: ChatRequest) -> ChatReply:
        self.requests.append(request)
        return ChatReply(json.dumps([0] * len(request.continuations)), usage=Usage(0, 0))


def _prompt(file: ExportFile) -> Prompt:
    return Prompt(file.prompt, is_template=file.template.text is not None)


def _read(path: Path) -> ExportFile:
    text = read_text(path)
    if _validated(Header, text, path).version > VERSION:
        raise InputError(f"{path} was written by a newer evorec. Upgrade to open it.")
    return _validated(ExportFile, text, path)


def _validated(kind: type[M], text: str, path: Path) -> M:
    try:
        return kind.model_validate_json(text)
    except ValidationError as errors:
        error = errors.errors()[0]
        cause = one_line(f"{'.'.join(map(str, error['loc']))} {error['msg'].lower()}", 100)
        raise InputError(f"{path} is not a whole evorec export ({cause}). Write one with `evorec export`.") from None


def _model_values(settings: RankerSettings) -> dict[str, Any]:
    return settings.model_dump(include=set(ModelSettings.model_fields))


def _display(settings: RankerSettings) -> Display:
    return Display.of(settings, settings.user_columns)


def _listed(items: Iterable[C], name: str) -> list[C]:
    if isinstance(items, str) or not isinstance(items, Iterable):
        raise InputError(f"{name} must be a list of evorec.Item objects or of titles, not one {type(items).__name__}.")
    return list(items)


def _attributes(given: Mapping[str, object] | None, columns: Sequence[str]) -> dict[str, str]:
    """As text, and under the run's spelling of each column."""
    if not isinstance(given or {}, Mapping):
        raise InputError("Attributes must be a dict from a column's name to its value.")
    spellings = {plain_name(name): name for name in columns}
    return {
        spellings.get(plain_name(name), name): str(value) for name, value in (given or {}).items() if value is not None
    }


def _item(item: Item | str, columns: Sequence[str]) -> Item:
    """With the types that the data's own items have: a caller's may hold a list, or a number for an id."""
    if isinstance(item, str):
        return Item(item, item)
    if not isinstance(item, Item) or not isinstance(item.title, str):
        raise InputError(f"{one_line(repr(item), 60)} has no title to rank by. Pass an evorec.Item or a title.")
    categories = (item.categories,) if isinstance(item.categories, str) else tuple(item.categories or ())
    popularity = item.popularity or 0
    if not isinstance(popularity, Real) or not 0 <= popularity < math.inf:
        raise InputError(f"The popularity of {one_line(item.title, 60)!r} is not a count. Give one, or leave it out.")
    return Item(
        str(item.id),
        item.title,
        categories,
        int(popularity),
        bool(item.head),
        _attributes(item.attributes, columns),
    )
