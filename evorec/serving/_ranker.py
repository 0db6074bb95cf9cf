"""Ranking with an export, through the very recommender that was scored."""

import asyncio
import math
import threading
import warnings
import weakref
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from numbers import Real
from pathlib import Path
from typing import Literal, TypedDict, TypeVar, Unpack, cast

from evorec.concurrency import LoopThread, run_sync
from evorec.data import Item, Query, plain_name
from evorec.errors import EvorecError, InputError, RunStopped
from evorec.keyed import keyed_uniform
from evorec.models import UNUSABLE, ChatModel, Ranking, ServingGateway, UsageTag
from evorec.prompts import LISTS
from evorec.recommenders import Display, Pipeline, Recommender, Shuffled, ranked
from evorec.results import EXPORT_NAME
from evorec.runtime import PREFIX, ModelFactory, Plugins
from evorec.serving._assignment import Served, team_draft
from evorec.serving._format import VERSION, Arm, ExportFile
from evorec.serving._reading import read_export
from evorec.settings import ModelSettings, parse, refuse_unnamed_keys
from evorec.text import one_line

C = TypeVar("C", bound=Item | str)

_MOST_CANDIDATES = 2000
_CONCURRENCY = 256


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
    concurrency: int
    timeout: float
    retries: int
    context_tokens: int
    answer_tokens: int


class RankingFailed(EvorecError):
    """The model could not be reached, or its answer held no ranking."""


class ExportedRanker:
    """A prompt and its model, from `load_export`. Threads, tasks and forked workers may share it."""

    def __init__(
        self, file: Arm, models: ModelSettings, plugins: Plugins, loader: Callable[[Arm], "ExportedRanker"]
    ) -> None:
        self.prompt = file.prompt
        self._file, self._models, self._plugins, self._loader = file, models, plugins, loader
        self._display = replace(Display.of(file.settings, file.settings.user_columns), stored=file.request)
        item = file.request.item
        self._item_columns = item.columns if item else []
        self._user_columns = [name for name in file.request.fields if item and name not in LISTS]
        # A server's connections belong to one event loop. Any other model runs on its caller's.
        self._is_served = models.spec("recommender").is_served
        self._connection: tuple[LoopThread, ModelFactory] | None = None
        self._connecting = threading.Lock()

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return type(self), (self._file, self._models, self._plugins, self._loader)

    def rank(
        self,
        history: Iterable[Item | str],
        candidates: Iterable[C],
        *,
        user: str = "",
        user_attributes: Mapping[str, object] | None = None,
        remarks: Iterable[str] = (),
    ) -> list[C]:
        """The candidates, best first, for someone who chose `history`, oldest first.

        Any that the model leaves out are left out here. `user` only seeds the shuffles, if the run used them.
        `user_attributes` fill a template's other placeholders. `remarks` are what the user has said in this visit.
        """
        query = self._query(history, offered := _listed(candidates, "candidates"), user, user_attributes, remarks)
        if not self._is_served:
            return [offered[place] for place in run_sync(self._ranked_alone(query))]
        loop, factory = self._connected()
        return [offered[place] for place in loop.run(self._ranked(factory, query))]

    async def arank(
        self,
        history: Iterable[Item | str],
        candidates: Iterable[C],
        *,
        user: str = "",
        user_attributes: Mapping[str, object] | None = None,
        remarks: Iterable[str] = (),
    ) -> list[C]:
        """`rank`, to be awaited."""
        query = self._query(history, offered := _listed(candidates, "candidates"), user, user_attributes, remarks)
        return [offered[place] for place in await self._places(query)]

    def arm(self, user: str | int, share: float = 0.5) -> Literal["seed", "new"]:
        """The user's arm in an A/B test that gives the new prompt to this `share` of users."""
        if user in (None, "") or not 0 < share < 1:
            raise InputError("An online test needs the user's id, and a share between 0 and 1.")
        return "new" if keyed_uniform(self._test[0], user) < share else "seed"

    def serve(
        self,
        history: Iterable[Item | str],
        candidates: Iterable[C],
        *,
        user: str | int,
        user_attributes: Mapping[str, object] | None = None,
        remarks: Iterable[str] = (),
        share: float = 0.5,
        interleave: bool = False,
    ) -> Served[C]:
        """`rank` in an online test: by the prompt of the user's `arm`, or by both prompts in turns."""
        return run_sync(
            self.aserve(
                history,
                candidates,
                user=user,
                user_attributes=user_attributes,
                remarks=remarks,
                share=share,
                interleave=interleave,
            )
        )

    async def aserve(
        self,
        history: Iterable[Item | str],
        candidates: Iterable[C],
        *,
        user: str | int,
        user_attributes: Mapping[str, object] | None = None,
        remarks: Iterable[str] = (),
        share: float = 0.5,
        interleave: bool = False,
    ) -> Served[C]:
        """`serve`, to be awaited."""
        (key, seed), arm = self._test, self.arm(user, share)
        query = self._query(history, offered := _listed(candidates, "candidates"), str(user), user_attributes, remarks)
        if interleave:
            rankings = await asyncio.gather(seed._places(query), self._places(query))
            ids = (item.id for item in query.candidates)
            arms = team_draft({"seed": rankings[0].order, "new": rankings[1].order}, key, user, *ids)
        else:
            arms = dict.fromkeys(await (self if arm == "new" else seed)._places(query), arm)
        row = {"user": user, "design": "interleaved" if interleave else "ab"}
        log: list[dict[str, str | int]] = [
            {**row, "arm": arms[place], "position": position, "item": query.candidates[place].id}
            for position, place in enumerate(arms, 1)
        ]
        return Served([offered[place] for place in arms], log)

    @cached_property
    def _test(self) -> tuple[str, "ExportedRanker"]:
        """What sets this test's hashes apart from another's, and the seed's ranker."""
        if not isinstance(file := self._file, ExportFile) or file.seed is None:
            raise InputError(
                "This export holds no second prompt: it is the seed itself, or release 0.1 wrote it. "
                "Export an evolved prompt with `evorec export DIR --prompt-id N`."
            )
        return f"online {file.evidence.run} {file.prompt_id}", self._loader(file.seed)

    async def _places(self, query: Query) -> Ranking:
        if not self._is_served:
            return await self._ranked_alone(query)
        loop, factory = self._connected()
        return await loop.arun(self._ranked(factory, query))

    def _factory(self) -> ModelFactory:
        return ModelFactory(ServingGateway(self._models), self._file.settings.seed, self._plugins)

    def _connected(self) -> tuple[LoopThread, ModelFactory]:
        """Made at the first ranking, and again in a forked process. It is closed when the ranker is dropped."""
        with self._connecting:
            if not self._connection or not self._connection[0].is_alive:
                self._connection = loop, factory = LoopThread(), self._factory()
                weakref.finalize(self, lambda: loop.close(factory.close) if loop.is_alive else None)
            return self._connection

    async def _ranked_alone(self, query: Query) -> Ranking:
        factory = self._factory()
        try:
            return await self._ranked(factory, query)
        finally:
            await factory.close()

    async def _ranked(self, factory: ModelFactory, query: Query) -> Ranking:
        if not query.candidates:
            return Ranking(())
        recommender: Recommender = factory.recommender(self._file.typed_prompt, self._display, UsageTag())
        shuffles = self._file.settings.shuffles
        try:
            ranking = await ranked(Shuffled(recommender, shuffles) if shuffles > 1 else recommender, query)
        except RunStopped as stop:
            raise RankingFailed(str(stop)) from None
        if ranking.order:
            return ranking
        faults = ", ".join(fault for fault in ranking.faults if fault != UNUSABLE)
        answer = one_line(cast(ServingGateway, factory.gateway).last_unusable, 200)
        fix = "Load the export with more answer_tokens" if "truncated" in faults else "Ask again"
        raise RankingFailed(
            f"The answer of {self._models.model} holds no ranking ({faults}): {answer!r}. "
            f"{fix}, or fall back on an order of your own."
        )

    def _query(
        self,
        history: Iterable[Item | str],
        offered: Sequence[C],
        user: str,
        attributes: Mapping[str, object] | None,
        remarks: Iterable[str],
    ) -> Query:
        if len(offered) > _MOST_CANDIDATES:
            raise InputError(f"{len(offered):,} candidates are too many. Shortlist at most {_MOST_CANDIDATES:,}.")
        past, candidates = (
            tuple(_item(each, self._item_columns) for each in items) for items in (_listed(history, "history"), offered)
        )
        said = (remarks,) if isinstance(remarks, str) else tuple(map(str, remarks))
        query = Query(str(user), past, candidates, (), None, _attributes(attributes, self._display.user_columns), said)
        if candidates:
            self._warn_of_blanks(query)
        return query

    def _warn_of_blanks(self, query: Query) -> None:
        """One item's cell may be empty, but a column that none has was most likely forgotten."""
        missing = [name for name in self._item_columns if not any(name in item.attributes for item in query.candidates)]
        if missing := missing + (self._user_columns if not query.user_attributes else []):
            warnings.warn(
                f"The request has blanks for {', '.join(missing)}, which it was scored with. Give them in each Item's "
                "attributes, or in user_attributes.",
                stacklevel=4,
            )


def load_export(path: str | Path, /, **overrides: Unpack[_Overrides]) -> ExportedRanker:
    """Reads an export.json, or the one in a folder.

    `model`, `base_url`, `key_variable` and the encoders' settings say where the model is now. `request_options`,
    `concurrency`, `timeout`, `retries`, `context_tokens` and `answer_tokens` may also be given.
    """
    known = _Overrides.__annotations__
    if unknown := [name for name in overrides if name not in known]:
        raise InputError(f"An export's {unknown[0]} cannot be changed. Choose from {', '.join(known)}.")
    file = read_export(Path(path, EXPORT_NAME) if Path(path).is_dir() else Path(path))
    if not file.is_as_scored:
        warnings.warn(f"{path} was edited, so its evidence may not hold for the request it now sends.", stacklevel=2)
        prompt = file.typed_prompt
        if file.version == VERSION and prompt.is_template and prompt.template.unmarked != file.template.text:
            file.request = Display.of(file.settings, file.settings.user_columns).request(prompt, "list")
    return _ranker(path, overrides, file)


def _ranker(path: str | Path, overrides: _Overrides, file: Arm) -> ExportedRanker:
    plugins = Plugins()
    values = file.settings.model_dump(include=set(ModelSettings.model_fields))
    values |= {"concurrency": _CONCURRENCY} if file.request.method == "list" else {}
    values |= {"model": file.model, **plugins.take(overrides)}
    values["model"] = values.pop("recommender", values["model"])
    models = parse(ModelSettings, values)
    refuse_unnamed_keys(models, overrides, path, as_keywords=True)
    if models.model.startswith(PREFIX) and models.model not in plugins.models | plugins.recommenders:
        raise InputError(
            f"{models.model} is a Python object. Give it to load_export as model=, or a pipeline as recommender=."
        )
    if models.model == file.model:
        models = models.changed(request_options=[*file.model_options, *models.request_options])
    return ExportedRanker(file, models, plugins, partial(_ranker, path, overrides))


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
    if (type(item.id), type(item.categories), type(item.popularity)) == (str, tuple, int) and item.popularity >= 0:
        return item if item.attributes == {} else replace(item, attributes=_attributes(item.attributes, columns))
    categories = (item.categories,) if isinstance(item.categories, str) else tuple(item.categories or ())
    popularity = item.popularity or 0
    if not isinstance(popularity, Real) or not 0 <= popularity < math.inf:
        raise InputError(f"The popularity of {one_line(item.title, 60)!r} is not a count. Give one, or leave it out.")
    return _item(replace(item, id=str(item.id), categories=categories, popularity=int(popularity)), columns)
