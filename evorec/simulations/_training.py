"""AgentCF's training: choose between the true item and a popular one, explain, and reflect on both sides.

Unlike the authors' code, it shows the two items in random order, and counts an answer that names
neither as a miss. Last, the agents note what the whole log says of them, and are calibrated.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from evorec.agents import (
    AgentPolicy,
    Audience,
    BatchPolicy,
    Calibration,
    Choice,
    ChoiceFeedback,
    ItemAgent,
    Meetings,
    Notes,
    UserAgent,
    appended,
    choice_model,
    labels,
    likes_of,
    summary_of,
    with_notes,
)
from evorec.concurrency import resolved
from evorec.data import Item, Split, name
from evorec.keyed import stable_hash
from evorec.memory import Address, Change, Snapshot
from evorec.models import for_each_user
from evorec.progress import Progress
from evorec.simulations._calibration import assumed_weights, calibrate
from evorec.simulations._reflection import reflections
from evorec.simulations._training_plan import TrainingPlan, TrainingStep

Ablation = Literal["no_interaction", "no_user_agent", "no_item_agent"]
MakePolicy = Callable[[Calibration], AgentPolicy]

CHOICE_ATTEMPTS = 2  # of choosing and reflecting, if the first choice is wrong
_FITTED = ("curve", "picking", "usual_chance")  # the parts of a calibration that weigh the notes
_TYPICAL_ITEMS = 300
_PREVIEWED_ITEMS = 1000


@dataclass(frozen=True)
class Trained:
    snapshot: Snapshot
    changes: list[Change]
    first_choices_right: list[bool]


async def train(
    split: Split,
    base: Snapshot,
    make_policy: MakePolicy,
    plan: TrainingPlan,
    progress: Progress,
    ablation: Ablation | None = None,
) -> Trained:
    """A fork of `base` that has lived through the plan."""
    calibration: dict[str, Any] = {"typical_items": _typical_items(split), **base.calibration}
    if ablation == "no_interaction":
        return Trained(base.fork({}, (), calibration), [], [])
    # Steps begin from a user's earlier choices, so no summary of the later ones may be in sight yet.
    unfitted = {key: value for key, value in calibration.items() if key not in _FITTED}
    memories, policy = dict(base.memories), make_policy(unfitted)
    trainer = _Trainer(Audience(split, memories, policy), memories, ablation)
    steps, rejections = [step for wave in plan.choices for step in wave], [s for wave in plan.rejections for s in wave]
    if isinstance(policy, BatchPolicy):  # one wave's new items are too few to keep an encoder busy
        met = split.items(sorted({item for step in steps for item in (step.taken, step.passed)}))
        progress.start("Reading items", len(met))
        for start in range(0, len(met), _PREVIEWED_ITEMS):
            await policy.preview([trainer.audience.item(item).memory for item in met[start : start + _PREVIEWED_ITEMS]])
            progress.advance(min(_PREVIEWED_ITEMS, len(met) - start))
    progress.start("Training agents", len(steps) + len(rejections))
    for wave in plan.choices:
        await trainer.learn(wave)
        progress.advance(len(wave))
    for rejected in plan.rejections:
        await trainer.learn_rejections(rejected)
        progress.advance(len(rejected))
    # A few new interactions are a worse guide than the many that the agents were calibrated on.
    if choice_model(policy) and (count := int(split.training_lengths.sum())) >= calibration.get("choices", 0) / 2:
        trainer.summarise(plan.users)
        if split.dataset.is_rehearsal:
            calibration = unfitted | await assumed_weights(trainer.audience, plan.judged, *unfitted["assumed"])
        else:
            calibration = unfitted | {"choices": count} | await calibrate(split, policy, plan.judged, progress)
    learned = [(split.user_id(step.user), split.dataset.item_ids[step.taken]) for step in steps]
    learned += [(split.user_id(user), item.id) for user, item in rejections]
    return Trained(base.fork(memories, learned, calibration), trainer.changes, trainer.first_choices_right)


async def completed(split: Split, base: Snapshot, make_policy: MakePolicy, progress: Progress) -> Snapshot:
    """Agents that lack the first step get its notes and weights from the training data. No model is paid."""
    if "picking" in base.calibration or not choice_model(policy := make_policy(base.calibration)):
        return base
    memories = dict(base.memories)
    users = [split.user_numbers[user] for part, user in memories if part == "short_term" and user in split.user_numbers]
    _Trainer(Audience(split, memories, policy), memories, None).summarise(users, replacing=False)
    fitted = await calibrate(split, policy, len(users) if isinstance(policy, BatchPolicy) else 0, progress)
    return base.fork(memories, (), {**fitted, **base.calibration})


@dataclass
class _Trainer:
    """It writes to `memories`, which the audience reads."""

    audience: Audience
    memories: dict[Address, str]
    ablation: Ablation | None
    changes: list[Change] = field(default_factory=list)
    first_choices_right: list[bool] = field(default_factory=list)

    async def learn(self, steps: Sequence[TrainingStep], attempt: int = 0) -> None:
        audience, split, policy = self.audience, self.audience.split, self.audience.policy
        ids = [split.user_id(step.user) for step in steps]
        for step, user_id in zip(steps, ids, strict=True):
            if ("short_term", user_id) not in self.memories:
                first = audience.first_memory(step.user, step.position)
                self._write(("short_term", user_id), first, user_id, "", "First memory, from earlier choices.")
        users = [UserAgent(user_id, self.memories["short_term", user_id]) for user_id in ids]
        agents = [*map(audience.item, split.items([item for step in steps for item in (step.taken, step.passed)]))]
        pairs = [*zip(agents[::2], agents[1::2], strict=True)]
        occasions = [f"{taken.item.id}/{attempt}" for taken, _ in pairs]
        feedbacks = {
            row: ChoiceFeedback(
                *pairs[row], said.picked == 0, said.explanation, split.review(*steps[row][:2]), attempt > 0
            )
            for row, said in enumerate(await self._choices(users, pairs, occasions))
            if said and not (attempt and said.picked == 0)
        }
        self.first_choices_right += [] if attempt else [each.correct for each in feedbacks.values()]
        reflected = await reflections(policy, [(users[row], each, occasions[row]) for row, each in feedbacks.items()])
        for (row, feedback), after in zip(feedbacks.items(), reflected, strict=True):
            step, user, item, memory = steps[row], users[row], feedback.taken.item, after.user_memory
            if self.ablation == "no_user_agent":
                memory = audience.first_memory(step.user, step.position + 1)
            cause = (
                f"The user chose {item.title} over {feedback.passed.item.title}, which the agent "
                f"{'predicted' if feedback.correct else 'missed'}. {feedback.explanation}"
            ).rstrip()
            self._write(("short_term", user.id), memory, user.id, item.id, cause)
            long_term = self.memories.get(("long_term", user.id), "")
            self.memories["long_term", user.id] = appended(long_term, user.memory, memory)
            if self.ablation != "no_item_agent":
                self._write(("item", item.id), after.item_memory, user.id, item.id, cause, feedback.taken.memory)
        # A batch policy's reflection is a fixed rule, which a second attempt would only apply again.
        missed = [steps[row] for row, each in feedbacks.items() if not each.correct]
        if missed and attempt + 1 < CHOICE_ATTEMPTS and not isinstance(policy, BatchPolicy):
            await self.learn(missed, attempt + 1)

    async def learn_rejections(self, steps: Sequence[tuple[int, Item]]) -> None:
        audience = self.audience
        met = [(audience.user(audience.split.user_id(user)), audience.item(item)) for user, item in steps]
        said = await for_each_user(
            met, lambda n: resolved(audience.policy.reflect_on_rejection(*met[n], f"{steps[n][1].id}/rejected"))
        )
        for (user, item), after in zip(met, said, strict=True):
            why = user.id, item.item.id, f"The user did not like {item.item.title}."
            if after and self.ablation != "no_user_agent":
                self._write(("short_term", user.id), after.user_memory, *why)
            if after and self.ablation != "no_item_agent":
                self._write(("item", item.item.id), after.item_memory, *why, item.memory)

    def summarise(self, users: Sequence[int], *, replacing: bool = True) -> None:
        """Unless `replacing`, a memory keeps the kinds of note that it has, but for an item's count."""
        split, summary, cause = self.audience.split, summary_of(self.audience.split), "What the whole log says."

        def noting(memory: str, notes: Notes) -> str:
            kept = set() if replacing else {label for label in notes if label in memory} - {labels.TIMES_CHOSEN}
            return with_notes(memory, {label: its for label, its in notes.items() if label not in kept}, replacing=True)

        ids = [] if self.ablation == "no_user_agent" else [*map(split.user_id, users)]
        noted = summary.user_notes(ids, [likes_of(split, user) for user in users[: len(ids)]])
        for user, notes in zip(self.audience.users(ids), noted, strict=True):
            self._write(("short_term", user.id), noting(user.memory, notes), user.id, "", cause)
        numbers = np.arange(0 if self.ablation == "no_item_agent" else split.item_count)
        for item, notes in zip(summary.catalogue, summary.item_notes(numbers), strict=False):
            if notes and ("item", item.id) in self.memories:
                self._write(("item", item.id), noting(self.memories["item", item.id], notes), "", item.id, cause)
            elif notes:  # a first memory has no history
                self.memories["item", item.id] = noting(name(item), notes)

    async def _choices(
        self, users: Sequence[UserAgent], pairs: Sequence[tuple[ItemAgent, ItemAgent]], occasions: Sequence[str]
    ) -> Sequence[Choice | None]:
        """0 is the item that was really taken, wherever it was shown."""
        policy, seed = self.audience.policy, self.audience.split.seed
        if isinstance(policy, BatchPolicy) and (model := choice_model(policy)):
            # By its judgement alone: the notes that `scores` adds to that come with the summary, after the steps.
            scores = (await model.judge(Meetings.of(users, pairs)))[:, -1].reshape(-1, 2)
            return [Choice(int(missed), "") for missed in scores[:, 0] <= scores[:, 1]]

        async def choose(row: int) -> Choice:
            (taken, passed), swap = pairs[row], stable_hash(seed, "place", users[row].id, occasions[row]) % 2
            said = await resolved(
                policy.choose(users[row], (passed, taken) if swap else (taken, passed), occasions[row])
            )
            return Choice(int(said.picked != swap), said.explanation)

        return await for_each_user(users, choose)

    def _write(self, address: Address, after: str, user: str, item: str, cause: str, first: str = "") -> None:
        if after != (before := self.memories.get(address, first)):
            self.changes.append(Change.between(address, before, after, user, item, cause))
        self.memories[address] = after


def _typical_items(split: Split) -> list[str]:
    """A sample of the items in training, keyed by id so that held-out items cannot change it."""
    seen = np.flatnonzero(split.training_counts + split.dataset.is_rehearsal)
    return [*map(name, split.items(seen[np.argsort(split.item_keys[seen])[:_TYPICAL_ITEMS]]))]
