"""The two ways in which a command ends early."""


class EvorecError(Exception):
    """Base of evorec's errors. The message is one line that names the cause and the mend."""


class InputError(EvorecError):
    """Bad data or settings (exit code 2)."""


class RunStopped(EvorecError):
    """The run was cut short and `resume` can finish it (exit code 3)."""
