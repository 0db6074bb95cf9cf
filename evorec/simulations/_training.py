"""AgentCF's training: choose between the true item and a popular one, explain, and reflect on both sides.

Unlike the authors' code, it shows the two items in random order, and counts an answer that names
neither as a miss.
"""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

import numpy as np

from evorec.agents import (
    AgentPolicy,
    Audience,
    CalibratedPolicy,
    Calibration,
    ChoiceFeedback,
    ItemAgent,
    ScoringPolicy,
    UserAgent,
    appended,
)
from evorec.concurrency import gather_map, resolved
from evorec.data import Item, Split, name
from evorec.keyed import keyed_rng, stable_hash
from evorec.memory import Address, Change, Snapshot
from evorec.progress import Progress
from evorec.simulations._stocktaking import Ablation, Stocktaking
from evorec.simulations._training_plan import Rejection, TrainingPlan, TrainingStep

CHOICE_ATTEMPTS = 2  # of choosing and reflecting, if the first choice is wrong
_TYPICAL_ITEMS = 300
_PREVIEWED_STEPS = 2000

T = TypeVar("T")
_Learned = tuple[dict[Address, str], list[Change]]


@dataclass(frozen=True)
class Trained:
    snapshot: Snapshot
    changes: list[Change]
    first_choices_right: list[bool]


async def train(
    split: Split,
    base: Snapshot,
    make_policy: Callable[[Calibration], AgentPolicy],
    plan: TrainingPlan,
    progress: Progress,
    ablation: Ablation | None = None,
) -> Trained:
    """A fork of `base` that has lived through the plan, and then taken stock of the whole log."""
    calibration = {"typical_items": _typical_items(split), **base.calibration}
    memories = dict(base.memories)
    # Steps begin from a user's earlier choices, so no track record of the later ones may be in sight yet.
    policy = make_policy({name: value for name, value in calibration.items() if name != "curve"})
    trainer = _Trainer(split, Audience(split, memories, policy), policy, ablation)
    changes: list[Change] = []
    if ablation == "no_interaction":
        return Trained(base.fork({}, (), calibration), changes, [])

    async def live(rounds: Sequence[Sequence[T]], learn: Callable[[T], Awaitable[_Learned]]) -> None:
        for steps in rounds:
            for writes, its_changes in await gather_map(learn, steps):
                memories.update(writes)
                changes.extend(its_changes)
            progress.advance(len(steps))

    await trainer.prepare([step for steps in plan.choices for step in steps], progress)
    progress.start("Training agents", sum(map(len, (*plan.choices, *plan.rejections))))
    await live(plan.choices, trainer.learn)
    await live(plan.rejections, trainer.learn_rejection)
    if isinstance(policy, CalibratedPolicy):
        stocktaking = Stocktaking(trainer.audience, memories, changes, calibration, ablation)
        await stocktaking.of_choices(policy, trainer.trials)
        await stocktaking.of_responses(policy, plan, progress)

    learned = [(split.user_id(step.user), trainer.item_id(step)) for steps in plan.choices for step in steps]
    learned += [(split.user_id(step.user), step.item.id) for steps in plan.rejections for step in steps]
    return Trained(base.fork(memories, learned, calibration), changes, trainer.first_choices_right)


@dataclass
class _Trainer:
    split: Split
    audience: Audience
    policy: AgentPolicy
    ablation: Ablation | None
    trials: dict[int, tuple[UserAgent, ItemAgent, ItemAgent]] = field(default_factory=dict)
    first_choices_right: list[bool] = field(default_factory=list)
    pairs: dict[TrainingStep, tuple[Item, Item]] = field(default_factory=dict)  # the item chosen, and a popular other

    def item_id(self, step: TrainingStep) -> str:
        return self.split.dataset.item_ids[int(self.split.training_items(step.user)[step.position])]

    async def prepare(self, steps: Sequence[TrainingStep], progress: Progress) -> None:
        """Draws every step's pair ahead: one round's new items are too few to keep an encoder busy."""
        split = self.split
        progress.start("Reading items", len(steps))
        for start in range(0, len(steps), _PREVIEWED_STEPS):
            pairs = {}
            for step in (batch := steps[start : start + _PREVIEWED_STEPS]):
                chosen = split.training_items(step.user).tolist()
                rng = keyed_rng(split.seed, "training", split.user_id(step.user), self.item_id(step))
                if others := split.draw_popular(set(chosen), 1, rng):
                    pairs[step] = split.item(chosen[step.position]), split.item(others[0])
            if isinstance(self.policy, ScoringPolicy):
                await self.policy.preview({self.audience.item(item).memory for pair in pairs.values() for item in pair})
            self.pairs |= pairs
            progress.advance(len(batch))

    async def learn(self, step: TrainingStep) -> _Learned:
        """One interaction. It reads the memories as the round found them, and writes nothing itself."""
        if step not in self.pairs:
            return {}, []
        split, memories = self.split, self.audience.memories
        user_id, (item, other) = split.user_id(step.user), self.pairs[step]
        user_at: Address = ("short_term", user_id)
        item_at: Address = ("item", item.id)
        long_at: Address = ("long_term", user_id)

        changes = []
        user_memory = memories.get(user_at)
        if user_memory is None:
            user_memory = self.audience.first_memory(step.user, step.position)
            changes.append(Change.between(user_at, "", user_memory, user_id, "", "First memory, from earlier choices."))
        item_memory, passed = self.audience.item(item).memory, self.audience.item(other)
        long_term = memories.get(long_at, "")
        if step.last:
            self.trials[step.user] = (UserAgent(user_id, user_memory), ItemAgent(item, item_memory), passed)

        for attempt in range(CHOICE_ATTEMPTS):
            user, taken, occasion = (
                UserAgent(user_id, user_memory),
                ItemAgent(item, item_memory),
                f"{item.id}/{attempt}",
            )
            place = stable_hash(split.seed, "place", user_id, occasion) % 2
            choice = await resolved(self.policy.choose(user, (passed, taken) if place else (taken, passed), occasion))
            correct = choice.picked == place
            if attempt == 0:
                self.first_choices_right.append(correct)
            elif correct:
                break
            review = split.review(step.user, step.position)
            feedback = ChoiceFeedback(taken, passed, correct, choice.explanation, review, repeated=attempt > 0)
            after = await resolved(self.policy.reflect(user, feedback, occasion))
            new_user = after.user_memory
            if self.ablation == "no_user_agent":
                new_user = self.audience.first_memory(step.user, step.position + 1)
            new_item = item_memory if self.ablation == "no_item_agent" else after.item_memory
            cause = (
                f"The user chose {item.title} over {other.title}, which the agent "
                f"{'foresaw' if correct else 'missed'}. {choice.explanation}"
            )
            changes += [
                Change.between(address, old, new, user_id, item.id, cause)
                for address, old, new in ((user_at, user_memory, new_user), (item_at, item_memory, new_item))
                if old != new
            ]
            long_term, user_memory, item_memory = appended(long_term, user_memory, new_user), new_user, new_item
            if correct:
                break
        return {user_at: user_memory, long_at: long_term, item_at: item_memory}, changes

    async def learn_rejection(self, step: Rejection) -> _Learned:
        user, item = self.audience.user(self.split.user_id(step.user)), self.audience.item(step.item)
        after = await resolved(self.policy.reflect_on_rejection(user, item, f"{step.item.id}/rejected"))
        edits: dict[Address, tuple[str, str]] = {}
        if self.ablation != "no_user_agent":
            edits["short_term", user.id] = self.audience.memories.get(("short_term", user.id), ""), after.user_memory
        if self.ablation != "no_item_agent":
            edits["item", step.item.id] = item.memory, after.item_memory
        cause = f"The user did not like {step.item.title}."
        changes = [
            Change.between(at, old, new, user.id, step.item.id, cause) for at, (old, new) in edits.items() if old != new
        ]
        return {address: new for address, (_, new) in edits.items()}, changes


def _typical_items(split: Split) -> list[str]:
    """A sample of the items in training, keyed by id so that held-out items cannot change it."""
    ids = split.dataset.item_ids
    seen = sorted(np.flatnonzero(split.training_counts).tolist(), key=lambda n: stable_hash("typical", ids[n]))
    return [name(split.item(number)) for number in seen[:_TYPICAL_ITEMS]]
