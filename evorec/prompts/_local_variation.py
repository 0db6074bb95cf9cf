"""A local model writes prompts in plain text, with requests simple enough for a small one."""

from collections.abc import Mapping
from dataclasses import dataclass

from evorec.evolution import Feedback
from evorec.keyed import keyed_rng
from evorec.models import Caller
from evorec.prompts._chat_variation import TEMPERATURE
from evorec.text import one_line, sentences

_MOST_TOKENS = 160
_REPLY = "Reply with the new instruction only, in at most three sentences."


@dataclass(frozen=True)
class LocalVariation:
    """`aims` says in words what raises each objective. Without an `example`, prompts start from nothing."""

    caller: Caller
    example: str | None
    aims: Mapping[str, str]

    async def initial(self, draw: str) -> str | None:
        if self.example is None:
            return await self._write("Write an instruction for ranking items to recommend to a user.", draw)
        return await self._write(f"Instruction: {self.example}\n\nRewrite this instruction in other words.", draw)

    async def child(self, parents: tuple[str, str], feedback: Feedback | None, draw: str) -> str | None:
        task = f"Instruction A: {parents[0]}\n\nInstruction B: {parents[1]}\n\nMerge A and B into one instruction"
        if feedback is None:
            return await self._write(f"{task}, and change one idea.", draw)
        # A small model follows one concrete request, and copies scores and remarks into its answer.
        aim = keyed_rng("aim", draw).choice(self.aims[feedback.push].split("; "))
        return await self._write(f"{task} that also asks for this: {aim}.", draw)

    async def _write(self, task: str, draw: str) -> str | None:
        text, whole = await self.caller.write(
            "", lambda detail: f"{task} {_REPLY}", max_tokens=_MOST_TOKENS, sample=draw, temperature=TEMPERATURE
        )
        # A line that ends in a colon introduces the answer and is no part of it.
        prompt = one_line(" ".join(part for part in sentences(text) if not part.endswith(":"))).strip('"')
        return prompt if whole and prompt else None
