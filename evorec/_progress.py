"""How long work reports on itself."""


class Progress:
    """Silent. The command line draws bars instead."""

    def say(self, line: str) -> None:
        pass

    def start(self, task: str, total: int) -> None:
        """Begins a task of `total` steps, and ends the one before."""

    def advance(self, steps: int = 1) -> None:
        pass
