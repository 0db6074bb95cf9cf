"""Sends the waves of requests in a JSON file through OpenAI's SDK, and does nothing else."""

import asyncio
import json
import sys
from pathlib import Path

import openai


async def send(url: str, waves: list[list[dict]]) -> None:
    async with openai.AsyncOpenAI(base_url=url, api_key="none", http_client=openai.DefaultAioHttpClient()) as client:
        for wave in waves:
            await asyncio.gather(*(client.chat.completions.create(**body) for body in wave))


if __name__ == "__main__":
    asyncio.run(send(sys.argv[1], json.loads(Path(sys.argv[2]).read_text(encoding="utf-8"))))
