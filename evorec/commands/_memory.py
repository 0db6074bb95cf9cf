"""The memory command."""

from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from evorec.errors import InputError
from evorec.memory import Part, open_store
from evorec.results import AgentMemory, MemoryChange, MemoryResult
from evorec.settings import MemorySettings, parse, with_files
from evorec.text import one_line


def inspect_memory(values: Mapping[str, Any]) -> MemoryResult:
    settings = parse(MemorySettings, with_files(values, MemorySettings))
    if settings.changes and settings.user is None and settings.item is None:
        raise InputError("--changes lists one agent's changes. Name it with --user or --item.")
    with open_store(Path(settings.agents)) as store:
        number = store.resolve(settings.snapshot)
        memories = store.load(number).memories
        found = [] if settings.search is None else store.search(number, settings.search, settings.limit)
        changes = []
        wanted: tuple[tuple[str, str | None, tuple[Part, ...]], ...] = (
            ("user", settings.user, ("short_term", "long_term")),
            ("item", settings.item, ("item",)),
        )
        for kind, agent, parts in wanted:
            if agent is None:
                continue
            if (parts[0], agent) not in memories:
                some = ", ".join([name for part, name in memories if part == parts[0]][:3])
                raise InputError(
                    f"No {kind} agent {one_line(agent, 60)!r} has been trained. "
                    f"Ids look like {some}; --search finds them by words."
                )
            found += [(part, agent, memories.get((part, agent), "")) for part in parts]
            changes += store.changes(number, agent, parts) if settings.changes else []
        counts = Counter(part for part, _ in memories)
        return MemoryResult(
            snapshot=number,
            snapshots=store.snapshots(),
            users=counts["short_term"],
            items=counts["item"],
            memories=[AgentMemory(part=part, agent=agent, text=text) for part, agent, text in found],
            changes=[
                MemoryChange(
                    user=c.user, item=c.item, cause=c.cause, added=c.added.splitlines(), removed=c.removed.splitlines()
                )
                for c in changes
            ],
        )
