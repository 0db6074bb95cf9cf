"""AgentCF's training: choose between the true item and a popular one, explain, and reflect on both sides.

Unlike the authors' code, it shows the two items in random order, and counts an answer that names
neither as a miss.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np

from evorec.agents import (
    AgentPolicy,
    Audience,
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

Ablation = Literal["no_interaction", "no_user_agent", "no_item_agent"]

ROUNDS = 2  # of choosing and reflecting, if the first choice is wrong
_TYPICAL_ITEMS = 300
_PREVIEWED_STEPS = 2000
_CALIBRATION_TRIALS = 1000


class TrainingStep(NamedTuple):
    user: int
    position: int  # in the user's training items
    last: bool


@dataclass(frozen=True)
class Trained:
    snapshot: Snapshot
    changes: list[Change]
    first_choices_right: list[bool]


def trainees(split: Split, count: int) -> list[int]:
    """A sample that takes from each group in proportion, starting with the users whom a run meets first."""
    groups = (split.search, split.selection, split.test)
    places = np.concatenate([np.arange(len(group)) / max(1, len(group)) for group in groups])
    users: list[int] = np.concatenate(groups)[np.argsort(places, kind="stable")][:count].tolist()
    return users


def plan_steps(split: Split, base: Snapshot, users: Sequence[int], steps: int) -> list[list[TrainingStep]]:
    """Each user's last `steps` interactions that are new to the agents, in rounds that can run at once.

    No round holds a user or an item twice, so no write is lost and their order does not matter.
    A user's first interaction is never a step: it gives the first memory.
    """
    due: list[tuple[int, int, TrainingStep]] = []
    for user in users:
        items = split.training_items(user)
        positions = list(range(max(1, len(items) - steps), len(items)))
        known = [at for at in positions if (split.user_id(user), split.dataset.item_ids[items[at]]) in base.learned]
        due += [
            (
                position - len(items),
                stable_hash(split.user_id(user)),
                TrainingStep(user, position, position == positions[-1]),
            )
            for position in positions
            if position > max(known, default=-1)
        ]
    rounds: dict[int, list[TrainingStep]] = defaultdict(list)
    user_free: dict[int, int] = defaultdict(int)
    item_free: dict[int, int] = defaultdict(int)
    for *_, step in sorted(due):
        item = int(split.training_items(step.user)[step.position])
        number = max(user_free[step.user], item_free[item])
        rounds[number].append(step)
        user_free[step.user] = item_free[item] = number + 1
    return [rounds[number] for number in sorted(rounds)]


async def train(
    split: Split,
    base: Snapshot,
    make_policy: Callable[[Calibration], AgentPolicy],
    rounds: Sequence[Sequence[TrainingStep]],
    progress: Progress,
    ablation: Ablation | None = None,
) -> Trained:
    """A fork of `base` that has learned from the steps."""
    calibration = {"typical_items": _typical_items(split), **base.calibration}
    memories = dict(base.memories)
    policy = make_policy(calibration)
    trainer = _Trainer(split, Audience(split, memories, policy), policy, ablation)
    changes: list[Change] = []
    lived = () if ablation == "no_interaction" else rounds
    await trainer.prepare([step for steps in lived for step in steps], progress)
    progress.start("Training agents", sum(map(len, lived)))
    for steps in lived:
        for writes, its_changes in await gather_map(trainer.learn, steps):
            memories.update(writes)
            changes += its_changes
        progress.advance(len(steps))

    trials = [trainer.trials[user] for user in sorted(trainer.trials)][:_CALIBRATION_TRIALS]
    # A few new interactions are a worse guide than the many that calibrated the agents before.
    if isinstance(policy, ScoringPolicy) and len(trials) >= calibration.get("trials", 0) / 2:
        calibration |= {**await policy.calibrate(trials), "trials": len(trials)}
    learned = ((split.user_id(step.user), trainer.item_id(step)) for steps in rounds for step in steps)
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

    async def learn(self, step: TrainingStep) -> tuple[dict[Address, str], list[Change]]:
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

        for attempt in range(ROUNDS):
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


def _typical_items(split: Split) -> list[str]:
    """A sample of the items in training, keyed by id so that held-out items cannot change it."""
    ids = split.dataset.item_ids
    seen = sorted(np.flatnonzero(split.training_counts).tolist(), key=lambda n: stable_hash("typical", ids[n]))
    return [name(split.item(number)) for number in seen[:_TYPICAL_ITEMS]]
