"""A prompt as changes to the seed: the sentences that it adds, those that it drops, and its overrides."""

import json
import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from itertools import pairwise

from evorec.evolution import Change
from evorec.prompts._prompt import OVERRIDES, Prompt

# A sentence with the space after it. The number of a step stays with the step.
_SENTENCE = re.compile(r"(?:\d+[.)] +)?\S.*?(?:[.!?](?=\s)|[\u3002\uff01\uff1f]|$)\s*", re.MULTILINE)
_REFERS_BACK = re.compile(
    r"^(?:\d+[.)]|[-*]|and|but|or|so|it|its|they|their|then|next|finally|lastly|otherwise|however|instead)(?!\w)"
    r"|\b(?:this|these|those|them|such|former|latter|above|the (?:rest|remaining|others?))\b"
    r"|(?:^|\b(?:by|for|from|in|of|on|to|with|fit|fits|match) )(?:that|each)\b",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class PromptEdits:
    """`flaw` says why a prompt is unfit, if it is."""

    seed: Prompt
    flaw: Callable[[Prompt], str | None] = lambda prompt: None

    def changes(self, prompt: Prompt) -> list[Change]:
        found = []
        for region, (old, new) in enumerate(zip(self.seed.regions, prompt.regions, strict=True)):
            before, after = (dict.fromkeys(map(str.strip, _SENTENCE.findall(text))) for text in (old, new))
            found += [Change(_joined(run), True, region) for run in _dropped(old, after)]
            found += [Change(each, False, region) for each in after if each not in before]
        return [*dict.fromkeys(found), *self._overrides(prompt).values()]

    def undone(self, prompt: Prompt, changes: Collection[Change]) -> Prompt | None:
        """A sentence does not return beside its rewording, or the prompt would say the same thing twice."""
        reworded = {old for new, old in with_rewordings(self.changes(prompt)).items() if new not in changes}
        changes = {*changes} - reworded
        pairs = enumerate(zip(self.seed.regions, prompt.regions, strict=True))
        regions = [_undone(old, new, {each.text for each in changes if each.region == at}) for at, (old, new) in pairs]
        reset = {name: getattr(self.seed, name) for name, each in self._overrides(prompt).items() if each in changes}
        if None in regions:
            return None
        result = replace(prompt.with_regions([each or "" for each in regions]), **reset)
        if not self.changes(result):
            return self.seed
        return None if self.flaw(result) else result

    def _overrides(self, prompt: Prompt) -> dict[str, Change]:
        changed = {
            name: getattr(prompt, name) for name in OVERRIDES if getattr(prompt, name) != getattr(self.seed, name)
        }
        return {name: Change(f"{name}={json.dumps(value)}", region=None) for name, value in changed.items()}


def with_rewordings(changes: Sequence[Change]) -> dict[Change, Change | None]:
    """Each change, with the removal of the seed's sentence that it rewords. That is then no change of its own."""
    found: dict[Change, Change | None] = dict.fromkeys(changes)
    for old in (each for each in changes if each.removed):
        added = {new.text: new for new in found if not (new.removed or found[new]) and new.region == old.region}
        for text in get_close_matches(old.text, added, n=1):
            found[added[text]] = old
            del found[old]
    return found


def _follows_on(earlier: str, later: str) -> bool:
    return bool(_REFERS_BACK.search(later)) or earlier.rstrip().endswith(":")


def _dropped(old: str, kept: Collection[str]) -> list[list[str]]:
    """The seed's sentences that are gone. Those that only make sense together are one run."""
    runs: list[list[str]] = []
    for earlier, later in pairwise(["", *_SENTENCE.findall(old)]):
        if later.strip() in kept:
            continue
        if runs and earlier.strip() not in kept and _follows_on(earlier, later):
            runs[-1].append(later)
        else:
            runs.append([later])
    return runs


def _joined(said: Sequence[str]) -> str:
    """A last sentence with no full stop keeps its line, or the next would run on from it."""
    return "".join(each if each[-1].isspace() else each + (" " if each[-1] in ".!?" else "\n") for each in said).strip()


def _undone(old: str, new: str, texts: Collection[str]) -> str | None:
    """Added sentences and repeats go, and dropped ones return. None if another would be left referring to nothing."""
    said, seeds = _SENTENCE.findall(new), [each.strip() for each in _SENTENCE.findall(old)]
    gone = [each.strip() in texts and each.strip() not in seeds for each in said]
    for at in range(1, len(said)):
        if gone[at - 1] and not gone[at] and said[at].strip() not in seeds and _is_orphan(said[at]):
            return None
    kept: list[str] = []
    for each, is_gone in zip(said, gone, strict=True):
        if not is_gone and (each.strip() in seeds or each.strip() not in map(str.strip, kept)):
            kept.append(each)
    for run in _dropped(old, [each.strip() for each in said]):
        if _joined(run) in texts:
            earlier = seeds[: seeds.index(run[0].strip())]
            place = max((at + 1 for at, each in enumerate(kept) if each.strip() in earlier), default=0)
            kept[place:place] = run
    return new if kept == said else _joined(kept)


def _is_orphan(sentence: str) -> bool:
    """An entry of a list can stand without the one before it."""
    return bool(_REFERS_BACK.search(re.sub(r"^(?:\d+[.)]|[-*]) *", "", sentence)))
