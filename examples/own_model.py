"""Reach a model that evorec has no provider for. Journalling, caps and retries then apply to it too.

Usage: python examples/own_model.py URL, where URL speaks OpenAI's chat protocol. Replace the body
of `complete` with a call to whatever you have.
"""

import sys

import httpx2

import evorec


class InHouseModel:
    name = "in-house"

    def __init__(self, url: str) -> None:
        self.url = url

    async def complete(self, request: evorec.ChatRequest) -> evorec.ChatReply:
        body = {
            "model": self.name,
            "messages": [{"role": "system", "content": request.system}, {"role": "user", "content": request.user}],
            "response_format": {"type": "json_schema", "json_schema": {"name": "answer", "schema": request.schema}},
            "max_tokens": request.max_tokens,
        }
        try:
            async with httpx2.AsyncClient(timeout=None) as client:
                response = await client.post(f"{self.url}/chat/completions", json=body)
        except httpx2.TransportError as error:
            raise ConnectionError from error  # evorec tries again, and pauses the run if it goes on failing
        if response.status_code == 429 or response.is_server_error:
            raise ConnectionError
        reply = response.raise_for_status().json()
        usage = evorec.Usage(reply["usage"]["prompt_tokens"], reply["usage"]["completion_tokens"])
        return evorec.ChatReply(reply["choices"][0]["message"]["content"], usage=usage)


result = evorec.simulate(data="synthetic:100", model=InHouseModel(sys.argv[1]), objectives="accuracy", test_users=10)

print(result.results[0].test["accuracy"], "in", result.usage.calls, "calls")
