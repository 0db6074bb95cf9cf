"""The ways in which a command ends early."""

from importlib.util import find_spec


class EvorecError(Exception):
    """Base of evorec's errors. The message is one line that names the cause and the fix."""


class InputError(EvorecError):
    """Bad data or settings (exit code 2)."""


class WrongSetting(InputError):
    """A role's first calls were rejected."""


class RunStopped(EvorecError):
    """The run was cut short and `resume` can finish it (exit code 3)."""


class Unanswered(RunStopped):
    """One request keeps failing, and the user has chosen to go on without it.

    Nothing is journalled, so `resume` tries it again. Catch it to leave out that one user or step: it is never a score.
    """


class ModelChanged(RunStopped):
    """Another model now answers behind the same name."""


def require_extra(extra: str, module: str, feature: str) -> None:
    """For a package that cannot be imported without an extra."""
    if find_spec(module) is None:
        raise ModuleNotFoundError(f"{feature} needs {module}. In evorec's folder, run: pip install '.[{extra}]'")
