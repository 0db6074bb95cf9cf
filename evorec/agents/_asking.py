"""Putting a question to an agent, and why it would take or skip an item."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from evorec.agents._choice_model import USUAL_CHANCE
from evorec.agents._notes import read_note
from evorec.agents._policy import AgentPolicy, BatchPolicy, choice_model
from evorec.agents._records import ItemAgent, Meetings, UserAgent
from evorec.arrays import Values
from evorec.concurrency import gather_map, resolved
from evorec.data import Item, Split
from evorec.errors import InputError
from evorec.text import one_line, words

_NAMED_NOTES = 3
_PAID_TRIALS = 2  # lines of free text that a language model is asked to do without
_LEAST_EFFECT = 0.01  # as a share of the chance
_LONGEST_QUESTION = 2000
CALLS_FOR_A_REASON = 2 + _PAID_TRIALS


class Reason(NamedTuple):
    """Why a user would take or skip an item: the `chance` that they pick and like it, and that `without` the `notes`.

    `notes` are lines of the user's memory. `text` says it all in words.
    """

    takes: bool
    chance: float
    notes: tuple[str, ...]
    without: float
    text: str


async def why(policy: AgentPolicy, user: UserAgent, item: ItemAgent) -> Reason:
    """Each note is left out in turn, and then those that counted most are left out together.

    A language model is paid only for the whole memory, its free text, and the figure that the answer states.
    """
    model, lines = choice_model(policy), [*dict.fromkeys(filter(None, user.memory.split("\n")))]

    def lacking(notes: Sequence[str]) -> UserAgent:
        return UserAgent(user.id, "\n".join(line for line in user.memory.split("\n") if line not in notes))

    def meeting(agents: Sequence[UserAgent]) -> Meetings:
        return Meetings(agents, [item], np.arange(len(agents)), np.zeros(len(agents), int))

    async def chance_of(agent: UserAgent) -> float:
        return float((await policy._chances(agent, [item])).engagement[0])

    agents = [user, *(lacking([line]) for line in lines)]
    if model is None:
        chances: Values = np.array(await gather_map(chance_of, agents))
    elif isinstance(policy, BatchPolicy):
        chances = (await model.chances(meeting(agents))).engagement
    else:
        judgement = await model.judge(meeting([user]))
        chances = model.given(meeting(agents), judgement.repeat(len(agents), axis=0)).engagement
        for at in [at for at, line in enumerate(lines, 1) if read_note(line).is_prose][:_PAID_TRIALS]:
            chances[at] = await chance_of(agents[at])
    chance, usual = float(chances[0]), model.usual if model else USUAL_CHANCE
    effects = (chance - chances[1:]) * (1 if (takes := chance >= usual) else -1)
    strongest = np.argsort(-effects, kind="stable")[:_NAMED_NOTES].tolist()
    notes = tuple(lines[at] for at in strongest if effects[at] > _LEAST_EFFECT * chance)
    without = await chance_of(lacking(notes)) if notes else chance
    because = f"Without these notes it would be {without:.2%}: " + "; ".join(f'"{note}"' for note in notes) + "."
    text = (
        f"I lean towards {'taking' if takes else 'skipping'} {item.name}: my chance of picking and liking it is "
        f"{chance:.2%}, where {usual:.2%} is usual. {because if notes else 'No one note of mine decides that.'}"
    )
    return Reason(takes, chance, notes, without, text)


async def answer_to(policy: AgentPolicy, user: UserAgent, question: str, item: ItemAgent | None) -> str:
    """A language model answers in its own words. Other agents answer a question on an item with their reason."""
    if item and not policy._speaks:
        return (await why(policy, user, item)).text
    return await resolved(policy.answer(user, f"{question}\n(The item is {item.name}.)" if item else question))


def checked_question(question: object) -> str:
    if not isinstance(question, str) or not 0 < len(text := one_line(question)) <= _LONGEST_QUESTION:
        raise InputError(f"Write the question as text of 1 to {_LONGEST_QUESTION:,} characters.")
    return text


def item_by_id(split: Split, item: Item | str) -> Item:
    if (number := split.item_numbers.get(item.id if isinstance(item, Item) else str(item))) is None:
        raise InputError(f"There is no item {one_line(str(item), 60)!r}. Give an id as the data has it.")
    return split.item(number)


def item_named(split: Split, question: str) -> Item | None:
    """The one whose title the question holds. A title of one word, or without its year, must have its own case."""
    asked, folded = f" {' '.join(words(question))} ", question.casefold()

    def match(title: str) -> int:
        bare = re.split(r" \(|, (?:The|An?)\b", title)[0]
        if len(bare) < 3 or bare.casefold() not in folded:
            return 0
        if " " in (whole := " ".join(words(title))) and f" {whole} " in asked:
            return len(title)
        return len(bare) * bool(re.search(rf"(?<=\W){re.escape(bare)}(?!\w)", question))

    lengths = np.array([*map(match, split.dataset.titles)])
    return split.item(int(np.lexsort((split.popularity, lengths))[-1])) if lengths.any() else None
