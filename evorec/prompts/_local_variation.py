"""A local model writes prompts in plain text, with requests simple enough for a small one."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from evorec.evolution import Feedback
from evorec.keyed import keyed_rng
from evorec.models import ModelClient
from evorec.prompts._chat_variation import TEMPERATURE
from evorec.text import one_line, sentences

_MOST_TOKENS = 160
_NUMBERED = re.compile(r"^ *\d+[.)] +(.+)$", re.MULTILINE)
_LABEL = re.compile(r"\b(?:New |Merged )?[Ii]nstruction(?: [AB])?: *")
_REPLY = "Reply with the new instruction only, in at most three sentences."


@dataclass(frozen=True)
class LocalVariation:
    """`aims` says in words what raises each objective. Without an `example`, prompts start from nothing."""

    client: ModelClient
    example: str | None
    aims: Mapping[str, str]

    async def initial(self, draw: str) -> str | None:
        return await self._write(self._task(None, None, draw), draw)

    async def child(self, parents: tuple[str, str], feedback: Feedback | None, draw: str) -> str | None:
        return await self._write(self._task(parents, feedback, draw), draw)

    async def brood(
        self, parents: tuple[str, str] | None, feedback: Feedback | None, draw: str, count: int
    ) -> list[str]:
        task = f"{self._task(parents, feedback, draw)} Reply with {count} different instructions, as a numbered list."
        text, whole = await self.client.write(
            "", lambda detail: task, max_tokens=count * _MOST_TOKENS, sample=draw, temperature=TEMPERATURE
        )
        entries = _NUMBERED.findall(text)
        return [prompt for entry in entries[: None if whole else -1] if (prompt := one_line(entry).strip('"*'))]

    def _task(self, parents: tuple[str, str] | None, feedback: Feedback | None, draw: str) -> str:
        if parents is None and self.example is None:
            return "Write an instruction for ranking items to recommend to a user."
        # A small model follows one concrete request, and copies scores and remarks into its answer.
        aims = self.aims[feedback.push] if feedback else "; ".join(self.aims.values())
        aim = keyed_rng("aim", draw).choice(aims.split("; "))
        ours, theirs = parents or (self.example, self.example)
        lines = [f'A recommender ranks items for a user by this instruction: "{ours}"']
        lines += [f"It made this mistake. {miss}" for miss in (feedback.misses if feedback else ())]
        theirs = next((each for each in (feedback.helped if feedback else ()) if each not in str(ours)), theirs)
        lines += [f'You may borrow an idea from this one: "{theirs}"'] * (theirs != ours)
        # Asked for a better instruction, it would repeat this one.
        lines.append(f"Rewrite the instruction, so that it also tells the recommender to consider this: {aim}.")
        return "\n\n".join(lines)

    async def _write(self, task: str, draw: str) -> str | None:
        text, whole = await self.client.write(
            "", lambda detail: f"{task} {_REPLY}", max_tokens=_MOST_TOKENS, sample=draw, temperature=TEMPERATURE
        )
        # A line that ends in a colon introduces the answer and is no part of it.
        prompt = one_line(" ".join(part for part in sentences(text) if not part.endswith(":"))).strip('"')
        prompt = _LABEL.sub("", prompt).strip('"')
        return prompt if whole and prompt else None
