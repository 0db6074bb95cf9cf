"""The embedded agents: they act on their notes through the sentence encoder, a whole batch at a time."""

import functools
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from evorec.agents import (
    CACHED_ITEMS,
    CACHED_MEMORIES,
    PLAIN_SURPRISES,
    BatchPolicy,
    Calibration,
    ChoiceFeedback,
    ChoiceModel,
    ItemAgent,
    Meetings,
    Reflection,
    UserAgent,
    evidence,
    labels,
    read_notes,
    stances,
    subjects,
    with_likes,
    with_notes,
    written,
)
from evorec.arrays import Values
from evorec.models import Encoder, Vectors, unit

# The weight in a choice of a kind's first note, and the factor for each later one. These and the next five were set
# on second-to-last interactions of ml-latest-small.
_WEIGHTS = {
    "": (1.0, 1.0),
    labels.LIKES: (1.0, 0.83),
    labels.DISLIKES: (0.0, 1.0),  # what someone tried says nothing against their trying the like of it
    labels.DRAWN_TO: (0.05, 0.95),
    labels.AVOIDS: (-0.05, 1.0),
    labels.WROTE: (0.1, 1.0),
    labels.FANS_LIKE: (0.2, 1.0),
}
_REASONS = {
    labels.HEARD: "{item} was recommended to me.",
    labels.CHOSE_AGAIN: "I chose {item} before.",
    labels.LIKES: "{item} is often chosen with {subject}, which I liked.",
    labels.PEERS_CHOSE: "People like me chose {item}.",
    labels.CHOOSES_FROM: "{item} is {subject}, which I choose from.",
}
_FAME = 0.05  # beside a cosine, per unit of log(times chosen)
_COMPANY = 1.2
_DISLIKED = 1.0
_RECALLED_WEIGHT = 0.15
_OWNED_WEIGHT = 0.5
_TRUST = (0.0, 1.0, 1.0)
_PASSED_ON = 3  # notes that each side takes from the other in one reflection
_AT_ONCE = 128  # meetings whose vectors fit a processor's cache
_CHOOSING, _LIKING = 0, 1


class EmbeddedPolicy(BatchPolicy):
    """A memory has two vectors, each a weighted sum of its notes': for what comes next, and for what will please."""

    def __init__(self, encoder: Encoder, calibration: Calibration) -> None:
        self._choice_model = ChoiceModel(calibration, self._judge, _TRUST)
        self._encoder, self._typical = encoder, calibration["typical_items"]
        # By a note's text, and by a memory's. Vectors' bytes are joined several times as fast as arrays.
        self._notes: dict[str, bytes] = {}
        self._users: dict[str, bytes] = {}
        self._items: dict[str, bytes] = {}  # apart, since a stream of users would push out the items that they share

    async def preview(self, memories: Sequence[str]) -> None:
        await self._vectors(memories, self._items)

    async def scores(self, meetings: Meetings) -> Values:
        noted, likeness = evidence(meetings), (await self._judge(meetings))[:, 2]
        fame, company = np.log1p(noted.times_chosen), np.sqrt(noted.company.clip(0))
        scores: Values = likeness + _FAME * fame + _COMPANY * company - _DISLIKED * noted.disliked
        return scores

    async def reflections(self, users: Sequence[UserAgent], feedbacks: Sequence[ChoiceFeedback]) -> list[Reflection]:
        if not users:
            return []
        tastes = await self._vectors([user.memory for user in users], self._users)
        offered = [subjects(each.taken.memory, labels.FANS_LIKE) for each in feedbacks]
        await self._embed(name for its in offered for name in its)
        return [*map(self._reflection, users, feedbacks, tastes[:, _CHOOSING], offered)]

    def explain(self, user: UserAgent, item: ItemAgent) -> str:
        """By a note that names the item, a companion or a category of it, since only those surely raise its chance."""
        notes, theirs = read_notes(user.memory), subjects(item.memory, labels.CHOSEN_WITH)
        about = {labels.LIKES: theirs, labels.CHOOSES_FROM: item.item.categories}
        for label, wording in _REASONS.items():
            for note in (each for each in notes[label] if each.subject in about.get(label, [item.name])):
                return wording.format(item=item.name, subject=note.subject)
        return super().explain(user, item)

    async def _judge(self, meetings: Meetings) -> Values:
        """Cosines: the item's text with the user's surprises, with their likes, and its fans' likes with theirs."""
        users = await self._vectors([each.memory for each in meetings.users], self._users)
        items = await self._vectors([each.memory for each in meetings.items], self._items)
        if any(user.recalled or user.owned for user in meetings.users):
            users = np.array([await self._taste(*each) for each in zip(meetings.users, users, strict=True)])
        cosines = np.zeros((len(meetings.user_rows), 2, 2))
        for part in (slice(start, start + _AT_ONCE) for start in range(0, len(cosines), _AT_ONCE)):
            cosines[part] = np.vecdot(items[meetings.item_rows[part], :, None], users[meetings.user_rows[part], None])
        return cosines[:, [_LIKING, _LIKING, _CHOOSING], [_LIKING, _CHOOSING, _CHOOSING]]

    async def _taste(self, user: UserAgent, vectors: Vectors) -> Vectors:
        recalled = [entry.replace("; ", "\n") for entry in user.recalled]
        for weight, memories in ((_RECALLED_WEIGHT, recalled), (_OWNED_WEIGHT, user.owned)):
            if memories:
                theirs = await self._vectors(memories, self._items)
                vectors = unit(vectors + np.float32(weight) * unit(theirs.sum(axis=0)))
        return vectors

    def _reflection(self, user: UserAgent, feedback: ChoiceFeedback, taste: Vectors, offered: list[str]) -> Reflection:
        """The item learns what its fan likes, and the fan what the item's other fans like."""
        (name, item), passed = (feedback.taken.name, feedback.taken.memory), feedback.passed.name
        notes, liked = read_notes(user.memory), subjects(user.memory, labels.LIKES)
        avoided = [] if feedback.correct or passed in liked else [passed]
        decided = {name, *liked, *avoided, *(note.subject for note in (*notes[labels.AVOIDS], *notes[labels.DISLIKES]))}
        offered = [each for each in offered if each not in decided]
        nearest = (-(self._joined(self._notes, offered) @ taste)).argsort(kind="stable")[:_PASSED_ON]
        learned = {
            labels.WROTE: written([feedback.review]),
            labels.DRAWN_TO: [offered[at] for at in nearest.tolist()],
            labels.AVOIDS: avoided,
        }
        outdated = [labels.AVOIDS + name, *(labels.DRAWN_TO + each for each in (name, *avoided))]
        fans = with_notes(item, {labels.FANS_LIKE: [each for each in liked if each != name][:_PASSED_ON]})
        if feedback.simulated:  # it became a like when its visit ended, and must not count as a second
            return Reflection(with_notes(user.memory, learned | {labels.LIKES: [name]}, outdated), fans)
        return Reflection(with_likes(user.memory, [name], learned, outdated), fans)

    @functools.cached_property
    def _centre(self) -> Vectors:
        """What all of the catalogue's names share, which tells none of them apart."""
        centre: Vectors = self._encoder.encode(self._typical).mean(axis=0)
        return centre

    async def _vectors(self, memories: Sequence[str], known: dict[str, bytes]) -> Vectors:
        found = {memory: known.get(memory, b"") for memory in memories}
        if fresh := {memory: _weighted(memory) for memory, vectors in found.items() if not vectors}:
            await self._embed(text for texts, _ in fresh.values() for text in texts)
            sums = unit(np.array([weights @ self._joined(self._notes, texts) for texts, weights in fresh.values()]))
            found.update(zip(fresh, map(np.ndarray.tobytes, sums), strict=True))
            if len(known) > (CACHED_ITEMS if known is self._items else CACHED_MEMORIES):
                known.clear()
            known.update(found)
        return self._joined(found, memories).reshape(len(memories), 2, len(self._centre))

    async def _embed(self, texts: Iterable[str]) -> None:
        fresh = [*{text for text in texts if text not in self._notes}]
        await self._encoder.ready([*fresh, *([] if self._notes else self._typical)])
        if fresh:
            vectors = unit(self._encoder.encode(fresh) - self._centre).astype(np.float32)
            self._notes.update(zip(fresh, map(np.ndarray.tobytes, vectors), strict=True))

    def _joined(self, known: Mapping[str, bytes], texts: Sequence[str]) -> Vectors:
        return np.frombuffer(b"".join([known[text] for text in texts]), np.float32).reshape(-1, len(self._centre))


def _weighted(memory: str) -> tuple[list[str], Vectors]:
    """The texts that the encoder reads, and their weights in each of the two vectors."""
    notes, texts, choosing, liking = read_notes(memory), list[str](), list[float](), list[float]()
    for label, (first, factor) in _WEIGHTS.items():
        if its := notes[label] if label else [note for note in notes[label] if note.subject.strip()]:
            plain = PLAIN_SURPRISES.get(label, float(not label))
            texts += [note.subject for note in its]
            choosing += [first * factor**place for place in range(len(its))]
            liking += [plain if note.figure is None else note.figure for note in its]
    for clause, sign in (each for note in notes[labels.PERSONA] for each in stances(note.subject)):
        texts, choosing, liking = [*texts, clause], [*choosing, sign], [*liking, sign]
    return texts, np.array([choosing, liking], np.float32)
