"""Memories as a language model is told them, and as it rewrites them. Counted notes are not a model's to rewrite."""

import math
from collections.abc import Sequence

from evorec.agents import _notes as labels
from evorec.agents._notes import read_note, read_notes, subjects
from evorec.agents._records import ItemAgent, Reflection, UserAgent
from evorec.text import one_line

USER_MEMORY_LENGTH = 480
ITEM_NOTES_LENGTH = 280
_NAME_LENGTH = 160
_TOLD_NAME_LENGTH = 50
# The notes that a summary of the log writes, and how many of each a request has room for.
_COUNTED = {
    **dict.fromkeys((labels.CHOICES, labels.RATES, labels.LATELY, labels.RATED, labels.PERSONA), 0),
    **dict.fromkeys((labels.PLEASED_BY, labels.TIMES_CHOSEN, labels.CHOSEN_AGAIN, labels.PLEASED), 1),
    **dict.fromkeys((labels.LIKES, labels.DISLIKES, labels.CHOOSES_FROM), 4),
    **dict.fromkeys((labels.CHOSE_AGAIN, labels.PEERS_CHOSE, labels.HEARD, labels.BORROWED), 2),
    **dict.fromkeys((labels.PLEASES, labels.DISAPPOINTS, labels.CHOSEN_WITH), 1),
}
_SUMMARISED = (labels.CHOICES, labels.PLEASED_BY, labels.TIMES_CHOSEN, labels.PLEASED, labels.PERSONA, labels.BORROWED)


def describe(user: UserAgent, detail: float) -> str:
    lines = [f"Your memory: {remembered(user.memory, detail)}"]
    lines += [f"You also recall: {flat(entry, USER_MEMORY_LENGTH * detail)}" for entry in user.recalled]
    owned = user.owned[: math.ceil(len(user.owned) * detail)]
    return "\n".join(lines + [f"You chose before: {item_line(item, detail)}" for item in owned])


def questioned(user: UserAgent, question: str, detail: float) -> str:
    task = "Answer as this person, in a few sentences. If your memory does not tell, say so."
    return f"{describe(user, detail)}\n{task}\nQuestion: {question}"


def numbered(user: UserAgent, items: Sequence[ItemAgent], detail: float, length: int = ITEM_NOTES_LENGTH) -> str:
    lines = (item_line(item.memory, detail, length) + known_of(user, item) for item in items)
    return "\n".join(["Items:", *(f"{number}. {line}" for number, line in enumerate(lines, 1))])


def item_line(memory: str, detail: float, length: int = ITEM_NOTES_LENGTH) -> str:
    name, _, rest = memory.partition("\n")
    return " - ".join(filter(None, (flat(name, _NAME_LENGTH * detail), remembered(rest, detail, length))))


def known_of(user: UserAgent, item: ItemAgent) -> str:
    """What the user's own notes say of the item, to go at the end of its line."""
    notes, name = read_notes(user.memory), item.name
    said = {
        labels.PEERS_CHOSE: "; {:.0%} of people like you chose it",
        labels.CHOSE_AGAIN: "; you chose it {:.0f} times",
        labels.HEARD: "; a friend recommended it",
    }
    return "".join(said[each].format(n.figure) for each in said for n in notes[each] if n.subject == name and n.figure)


def remembered(memory: str, detail: float, length: int = USER_MEMORY_LENGTH) -> str:
    told = {label: subjects(memory, label)[: math.ceil(most * detail)] for label, most in _COUNTED.items()}
    counted = [
        label + ", ".join(one_line(each, _TOLD_NAME_LENGTH) for each in its) for label, its in told.items() if its
    ]
    counted[:0] = [labels.PERSONA + flat(each, 2 * length * detail) for each in subjects(memory, labels.PERSONA)]
    return "; ".join(filter(None, [*(counted if _is_summarised(memory) else ()), flat(prose(memory), length * detail)]))


def prose(memory: str) -> str:
    """All but the counted notes. Until there are any, a model may rewrite the list of likes too."""
    if not _is_summarised(memory):
        return memory
    return "\n".join(line for line in memory.splitlines() if read_note(line).label not in _COUNTED)


def rewritten(user: UserAgent, item: ItemAgent, user_memory: str, item_memory: str) -> Reflection:
    """Memories in a model's words, cut to their bounds. Where it wrote nothing, the old one stays."""
    return Reflection(reworded(user.memory, user_memory), reworded(item.memory, item_memory, item.name))


def reworded(memory: str, text: str, name: str = "") -> str:
    """The text in place of the memory's prose. An item's is headed by its `name`."""
    text, old = one_line(text, ITEM_NOTES_LENGTH if name else USER_MEMORY_LENGTH), set(prose(memory).splitlines())
    return (
        "\n".join([*filter(None, (name, text)), *(line for line in memory.splitlines() if line not in old)])
        if text
        else memory
    )


def flat(text: str, length: float) -> str:
    return one_line(text.replace("\n", "; "), int(length))


def _is_summarised(memory: str) -> bool:
    return any(map(read_notes(memory).get, _SUMMARISED))
