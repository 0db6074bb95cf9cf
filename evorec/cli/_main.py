"""From arguments to an exit code: 0 done, 2 bad input or settings, 3 stopped and resumable, 4 a gate not passed."""

import atexit
import gc
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from types import FrameType
from typing import TYPE_CHECKING, Any

from evorec.errors import InputError, RunStopped
from evorec.text import one_line

if TYPE_CHECKING:
    from pydantic import BaseModel


def main(arguments: list[str] | None = None) -> int:
    folder = "DIR"
    try:
        with _starting_up():
            from evorec.cli._parser import parse_arguments, without_effect

            values = parse_arguments(arguments)
        folder = values.get("folder") or values.get("out") or folder
        command, as_json = values.pop("command"), values.pop("json", False)
        if command == "calls" and not as_json:
            values.setdefault("limit", 5)
        result = _execute(command, values, said := set[str]())
        _print(result, values, said, as_json=as_json)
        for note in without_effect(command, values):
            print(note, file=sys.stderr)
        if stopped := getattr(result, "stopped", None):
            raise RunStopped(f"{stopped} Then run: evorec resume {getattr(result, 'out', '')}")
        if (gate := getattr(result, "gate", None)) and not gate.passed:
            return 4
    except InputError as error:
        return _fail(f"Error: {error}", 2)
    except RunStopped as stop:
        return _fail(f"Stopped: {stop}", 3)
    except KeyboardInterrupt:
        return _fail(f"Stopped: interrupted. If a run was begun, `evorec resume {folder}` finishes it.", 3)
    except BrokenPipeError:  # the reader, such as `head`, has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except OSError as error:
        return _fail(
            f"Error: {error.filename or 'A file'} cannot be used ({error.strerror or error}). Check it and try again.",
            2,
        )
    return 0


@contextmanager
def _starting_up() -> Iterator[None]:
    """Ctrl-C ends the process at once: inside an import, a library may swallow it or turn it into its own error."""

    def leave(*_: object) -> None:
        os.write(2, b"Stopped: interrupted before anything was begun.\n")
        os._exit(3)

    if (
        threading.current_thread() is not threading.main_thread()
        or signal.getsignal(signal.SIGINT) is not signal.default_int_handler
    ):
        yield
        return
    signal.signal(signal.SIGINT, leave)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)


def _execute(command: str, values: dict[str, Any], said: set[str]) -> "BaseModel":
    # At Python's own threshold, the collector keeps walking the SDKs' many classes and every call in flight.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)  # and would walk them all once more on the way out
    # Imported here, so that --help and a mistyped flag are answered at once.
    with _starting_up():
        from evorec import commands
        from evorec.cli._commands import COMMANDS
        from evorec.cli._progress import progress_bars
        from evorec.settings import RUN_SETTINGS

    function: Callable[..., BaseModel] = getattr(commands, COMMANDS[command].function)
    folder = [Path(values.pop(name)) for name in ("folder", "other") if name in values]
    if command not in (*RUN_SETTINGS, "resume"):
        return function(*folder, **values)
    if threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGTERM, _terminate)
    with progress_bars(said) as progress:
        return function(folder[0] if folder else command, values, progress)


def _terminate(_: int, frame: FrameType | None) -> None:
    """`kill` stops a run as Ctrl-C does, even where Ctrl-C is ignored, as it is after & in a script."""
    import asyncio

    if callable(interrupt := signal.getsignal(signal.SIGINT)):
        interrupt(signal.SIGINT, frame)
        return
    try:  # between two steps of the event loop, so that none is left half done
        asyncio.get_running_loop().call_soon_threadsafe(signal.default_int_handler, signal.SIGINT, frame)
    except RuntimeError:
        raise KeyboardInterrupt from None


def _print(result: "BaseModel", values: dict[str, Any], said: set[str], *, as_json: bool) -> None:
    if as_json:
        print(result.model_dump_json(indent=2, ensure_ascii=True))
    else:
        from evorec.cli._printing import show
        from evorec.settings import read_config

        config = read_config(values["config"]) if "config" in values and hasattr(result, "transcripts") else {}
        show(result, transcripts=int((config | values).get("transcripts", 0)), said=said)
    sys.stdout.flush()


def _fail(message: str, code: int) -> int:
    print(one_line(message), file=sys.stderr)
    return code
