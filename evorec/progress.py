"""How long work reports on itself."""

import warnings


class Progress:
    """Silent. The command line draws bars instead."""

    def say(self, line: str) -> None:
        pass

    def caution(self, line: str) -> None:
        """Something that must be heard before money is spent, even from Python."""
        warnings.warn(line, stacklevel=2)

    def log(self, line: str) -> None:
        """How far the work has come, for whoever cannot see a bar."""

    def start(self, task: str, total: int) -> None:
        """Begins a task of `total` steps, and ends the one before."""

    def advance(self, steps: int = 1) -> None:
        pass
