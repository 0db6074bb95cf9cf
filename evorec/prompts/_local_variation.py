"""A local model writes prompts in plain text, with requests simple enough for a small one."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from evorec.evolution import Feedback
from evorec.keyed import keyed_rng
from evorec.models import Caller
from evorec.prompts._chat_variation import TEMPERATURE
from evorec.text import one_line, sentences

_MOST_TOKENS = 160
_NUMBERED = re.compile(r"^ *\d+[.)] +(.+)$", re.MULTILINE)
_REPLY = "Reply with the new instruction only, in at most three sentences."


@dataclass(frozen=True)
class LocalVariation:
    """`aims` says in words what raises each objective. Without an `example`, prompts start from nothing."""

    caller: Caller
    example: str | None
    aims: Mapping[str, str]

    async def initial(self, draw: str) -> str | None:
        return await self._write(self._task(None, None, draw), draw)

    async def child(self, parents: tuple[str, str], feedback: Feedback | None, draw: str) -> str | None:
        return await self._write(self._task(parents, feedback, draw), draw)

    async def brood(
        self, parents: tuple[str, str] | None, feedback: Feedback | None, draw: str, count: int
    ) -> list[str]:
        task = f"{self._task(parents, feedback, draw)} Reply with {count} different versions, as a numbered list."
        text, whole = await self.caller.write(
            "", lambda detail: task, max_tokens=count * _MOST_TOKENS, sample=draw, temperature=TEMPERATURE
        )
        entries = _NUMBERED.findall(text)
        return [prompt for entry in entries[: None if whole else -1] if (prompt := one_line(entry).strip('"*'))]

    def _task(self, parents: tuple[str, str] | None, feedback: Feedback | None, draw: str) -> str:
        if parents is None:
            if self.example is None:
                return "Write an instruction for ranking items to recommend to a user."
            return f"Instruction: {self.example}\n\nRewrite this instruction in other words."
        task = f"Instruction A: {parents[0]}\n\nInstruction B: {parents[1]}\n\nMerge A and B into one instruction"
        if feedback is None:
            return f"{task}, and change one idea."
        # A small model follows one concrete request, and copies scores and remarks into its answer.
        aim = keyed_rng("aim", draw).choice(self.aims[feedback.push].split("; "))
        misses = "".join(f"A mistake made with instruction A: {miss}\n\n" for miss in feedback.misses)
        return f"{misses}{task} that also asks for this: {aim}."

    async def _write(self, task: str, draw: str) -> str | None:
        text, whole = await self.caller.write(
            "", lambda detail: f"{task} {_REPLY}", max_tokens=_MOST_TOKENS, sample=draw, temperature=TEMPERATURE
        )
        # A line that ends in a colon introduces the answer and is no part of it.
        prompt = one_line(" ".join(part for part in sentences(text) if not part.endswith(":"))).strip('"')
        return prompt if whole and prompt else None
