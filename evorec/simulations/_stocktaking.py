"""The last step of training: agents note what the whole log says of them, and learn what their notes are worth."""

from collections.abc import Iterable, Iterator, Mapping, MutableMapping
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from evorec.agents import (
    CHOSEN_WITH,
    Audience,
    CalibratedPolicy,
    ItemAgent,
    Notes,
    ScoringPolicy,
    UserAgent,
    companion_notes,
    item_notes,
    statistics_of,
    user_notes,
    with_kinds_replaced,
)
from evorec.data import Item
from evorec.memory import Address, Change
from evorec.progress import Progress
from evorec.simulations._calibration import fit_curve
from evorec.simulations._training_plan import TrainingPlan

Ablation = Literal["no_interaction", "no_user_agent", "no_item_agent"]
PairedTrial = tuple[UserAgent, ItemAgent, ItemAgent]  # before reflection: the user, the item taken, a popular other

_MOST_TRIALS = 1000


@dataclass(frozen=True)
class Stocktaking:
    """It writes to `memories`, which the audience reads, and to `changes` and `calibration`."""

    audience: Audience
    memories: MutableMapping[Address, str]
    changes: list[Change]
    calibration: dict[str, Any]
    ablation: Ablation | None

    async def of_choices(self, policy: CalibratedPolicy, last_steps: Mapping[int, PairedTrial]) -> None:
        split = self.audience.split
        trials = [last_steps[user] for user in sorted(last_steps)][:_MOST_TRIALS]
        if not isinstance(policy, ScoringPolicy) or not self._outweighs("trials", len(trials)):
            return
        if policy.notes_companions and (trials or split.responses) and self.ablation != "no_item_agent":
            others = (user for user in split.everyone.tolist() if user not in last_steps)
            users, catalogue = [*sorted(last_steps), *others], list(split.catalogue.values())

            def histories(held_back: int) -> Iterator[NDArray[np.int32]]:
                for user in users:
                    liked = split.liked_positions(user)
                    yield split.training_items(user)[liked[: len(liked) - held_back]]

            # Notes that knew of the very choices on trial would make the agents too sure.
            tried = {agent.item for _, *pair in trials for agent in pair}
            earlier = dict(companion_notes(catalogue, histories(1), tried))
            trials = [(user, _noting(taken, earlier), _noting(passed, earlier)) for user, taken, passed in trials]
            self._note_items(
                companion_notes(catalogue, histories(0)), "What its audience chose at about the same time."
            )
        self.calibration.update(await policy.calibrate(trials), trials=len(trials))

    async def of_responses(self, policy: CalibratedPolicy, plan: TrainingPlan, progress: Progress) -> None:
        split = self.audience.split
        if (responses := split.responses) is None or not self._outweighs("responses", len(responses)):
            return
        if curve := await fit_curve(responses, policy, plan.judged, progress):
            self.calibration.update(curve=curve._asdict(), responses=len(responses))
        statistics = statistics_of(responses)
        if self.ablation != "no_item_agent":
            self._note_items(item_notes(statistics), "How people responded to it.")
        for user_id in map(split.user_id, () if self.ablation == "no_user_agent" else plan.users):
            address: Address = ("short_term", user_id)
            memory = with_kinds_replaced(self.audience.user(user_id).memory, user_notes(statistics, user_id))
            self._write(address, self.memories.get(address, ""), memory, "How they responded to what they met.")

    def _outweighs(self, kind: str, count: int) -> bool:
        """A few new interactions are a worse guide than the many that the agents took stock of before."""
        return bool(count >= self.calibration.get(kind, 0) / 2)

    def _note_items(self, noted: Iterable[tuple[Item, Notes]], cause: str) -> None:
        for item, written in noted:
            before = self.audience.item(item).memory
            self._write(("item", item.id), before, with_kinds_replaced(before, written), cause)

    def _write(self, address: Address, before: str, after: str, cause: str) -> None:
        if after != before:
            user, item = ("", address[1]) if address[0] == "item" else (address[1], "")
            self.memories[address] = after
            self.changes.append(Change.between(address, before, after, user, item, cause))


def _noting(agent: ItemAgent, noted: Mapping[Item, Notes]) -> ItemAgent:
    return ItemAgent(agent.item, with_kinds_replaced(agent.memory, noted.get(agent.item, {CHOSEN_WITH: []})))
