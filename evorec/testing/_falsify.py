"""The search for a counterexample, which every check shares."""

import asyncio
import inspect
import tempfile
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

import hypothesis
from hypothesis import HealthCheck, Phase, Verbosity, configuration
from hypothesis.strategies import SearchStrategy

from evorec.concurrency import LoopThread, in_event_loop
from evorec.errors import InputError, RunStopped
from evorec.testing._showing import shown

T = TypeVar("T")


class CheckFailed(AssertionError):
    """A contract is broken. The message shows the smallest counterexample found, and `example` holds it."""

    example: Any = None


class Breach(Exception):
    """What is wrong with one example, as a sentence. Its notes are shown below it."""


class _Found(Exception):
    """All that Hypothesis is told of a failure."""


def require(holds: object, otherwise: str) -> None:
    if not holds:
        raise Breach(otherwise)


@contextmanager
def calling(what: str) -> Iterator[None]:
    """Turns an error of the code under test into a breach."""
    try:
        yield
    except (Breach, RunStopped):
        raise
    except Exception as error:
        raise Breach(f"{what} raised {type(error).__name__}: {error}") from error


def falsify(subject: str, strategy: SearchStrategy[T], check: Callable[[T], Any], examples: int, seed: int) -> None:
    """Raises `CheckFailed` for the smallest example found on which `check` raises a `Breach`.

    An async `check` runs on one event loop for all examples, since a client's connections are bound to one.
    """
    __tracebackhide__ = True
    if not isinstance(examples, int) or examples < 1:
        raise InputError(f"examples is {examples!r}. Give a whole number from 1 up.")
    # A failure is remembered, so that code which fails only now and then is reported like any other.
    breaches: dict[str, Breach] = {}
    latest: list[tuple[T, Breach]] = []
    stops: list[RunStopped] = []
    loop: LoopThread | asyncio.Runner = LoopThread() if in_event_loop() else asyncio.Runner()

    @hypothesis.seed(seed)
    @hypothesis.settings(
        hypothesis.settings.get_profile("default"),
        max_examples=examples,
        database=None,
        deadline=None,
        derandomize=False,
        phases=(Phase.generate, Phase.shrink),
        print_blob=False,
        report_multiple_bugs=False,
        suppress_health_check=list(HealthCheck),
        verbosity=Verbosity.quiet,
    )
    @hypothesis.given(strategy)
    def search(example: T) -> None:
        breach = breaches.get(repr(example)) if breaches else None
        if breach is None and not stops:
            try:
                if inspect.iscoroutine(pending := check(example)):
                    loop.run(pending)
            except Breach as found:
                breach = breaches[repr(example)] = found
            except RunStopped as stop:  # an outage or a spent cap is no counterexample
                stops.append(stop)
        if breach:
            latest[:] = [(example, breach)]
            raise _Found

    with closing(loop), _no_files_left(), suppress(_Found, hypothesis.errors.Flaky):
        search()
    if latest:
        example, breach = latest[0]
        notes = "".join(f"\n{note}" for note in getattr(breach, "__notes__", ()))
        failure = CheckFailed(f"{subject}: {breach}{notes}\n\nSmallest counterexample found:\n{shown(example)}")
        failure.example = example
        raise failure from breach.__cause__
    if stops:
        raise stops[0]


@contextmanager
def _no_files_left() -> Iterator[None]:
    """Even with no database, Hypothesis keeps caches in the working directory."""
    home = configuration.storage_directory(intent_to_write=False)
    with tempfile.TemporaryDirectory() as scratch:
        configuration.set_hypothesis_home_dir(scratch)
        try:
            yield
        finally:
            # Newer versions wrap the path.
            configuration.set_hypothesis_home_dir(Path(getattr(home, "path", home)))  # type: ignore[arg-type, unused-ignore]
