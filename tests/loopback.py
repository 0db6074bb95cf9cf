"""A scripted model behind OpenAI's and Anthropic's protocols, on the loopback interface.

Its answers depend on the request alone. Run it by itself with `python -m tests.loopback LATENCY`.
"""

import asyncio
import contextlib
import functools
import json
import random
import re
import sys
import threading
from dataclasses import dataclass, field

from aiohttp import web

import evorec

WORDS = "bold calm fresh niche popular varied recent classic subtle broad narrow curious".split()  # noqa: SIM905
FAULTS = ("429", "500", "529", "drop", "hang", "html")


@dataclass
class Asked:
    """A request, whichever protocol it came in."""

    kind: str  # the title of its answer's schema
    system: str
    user: str
    body: dict = field(default_factory=dict)
    headers: dict = field(default_factory=dict)

    @functools.cached_property
    def listed(self):
        return re.findall(r"^\d+\. (.*)$", self.user, re.MULTILINE)

    @functools.cached_property
    def titles(self):
        return [re.sub(r"( \[.*\])? \((popular|long tail), \d+\+ users\)$", "", line) for line in self.listed]

    @property
    def rng(self):
        return random.Random(self.system + self.user)


@dataclass
class Cut:
    """An answer that ends as a "length" or a "refusal"."""

    finish: str
    text: str = ""


@dataclass
class Status:
    code: int
    error: dict = field(default_factory=dict)
    headers: dict = field(default_factory=dict)


@dataclass
class Raw:
    """A whole reply, as some host might send it: JSON, or text that is sent as it is."""

    body: object
    code: int = 200
    headers: dict = field(default_factory=dict)


def shuffler(asked):
    """A valid answer to any request, with no skill: each prompt shuffles independently."""
    rng, count = asked.rng, len(asked.listed)
    order = rng.sample(range(1, count + 1), count)
    phrase = " ".join(rng.choices(WORDS, k=8))
    clicked = order[: rng.randrange(3)]
    why = "reasoning" if '"reasoning"' in asked.system else "explanation"
    return {
        "RankingAnswer": {why: "RECOMMENDER-WORDS", "ranking": order},
        "BareRankingAnswer": {"ranking": order},
        "PromptsAnswer": {"prompts": [f"Prefer {phrase} items, {word}." for word in WORDS[:4]]},
        "PreferenceAnswer": {why: phrase, "ranking": order},
        "TitlesAnswer": {why: phrase, "titles": [asked.titles[number - 1] for number in order]},
        "ProfileAnswer": {"profile": f"Likes {phrase} things."},
        "PromptAnswer": {"prompt": f"Prefer {phrase} items."},
        "ChoiceAnswer": {"explanation": phrase, "choice": rng.choice([1, 2])},
        "ReflectionAnswer": {"user_memory": f"PRIVATE I like {phrase}.", "item_memory": f"Fans like {phrase}."},
        "PageAnswer": {
            "reason": f"AGENT-REASON {phrase}",
            "clicked": clicked,
            "ratings": [rng.randint(3, 5) for _ in clicked],
            "leave": rng.random() < 0.3,
        },
        "WishAnswer": {"category": rng.choice(re.findall(r"\[(\w+)", asked.user) or [""]), "more": True},
        "FarewellAnswer": {"satisfaction": rng.randint(1, 10), "memory": f"PRIVATE Now I like {phrase}."},
    }[asked.kind]


def only_one(fault, place=0):
    """A script that always fails one request, and answers the others."""
    seen = {}
    return lambda asked: fault if seen.setdefault(asked.user, len(seen)) == place else shuffler(asked)


class Scripted:
    """The server's scripts without the server, at half the cost, for tests that are not about a protocol."""

    name = "scripted"

    def __init__(self, script=shuffler):
        self.script = script
        self.requests = []

    def complete(self, request):
        self.requests.append(asked := Asked(request.schema["title"], request.system, request.user))
        answer = self.script(asked)
        text, finish = ("", answer.finish) if isinstance(answer, Cut) else (json.dumps(answer), "stop")
        return evorec.ChatReply(text, finish, evorec.Usage(len(asked.system + asked.user) // 4, len(text) // 4))


class Server:
    """`script` maps a request to a dict, a text, a Cut, a Status, a Raw or one of FAULTS. It may be replaced."""

    def __init__(self, script=shuffler, latency=0.0, tls=None):
        self.tls = tls
        self.served_by = None
        self.script = script
        self.latency = latency
        self.requests = []
        self.answered = []
        self.billed_tokens = 0
        self.in_flight = self.most_in_flight = 0
        self._quorum, self._gathered = 0, asyncio.Event()

    def hold_until(self, in_flight):
        """Holds the next replies until so many requests are in flight, however slowly the client sends them."""
        self._quorum, self._gathered = in_flight, asyncio.Event()

    def url(self, provider="openai"):
        return f"http{'s' * bool(self.tls)}://127.0.0.1:{self.port}" + "/v1" * (provider == "openai")

    def settings(self, provider="openai"):
        return {"model": f"{provider}:scripted", "base_url": self.url(provider)}

    def __enter__(self):
        self._loop = asyncio.new_event_loop()
        app = web.Application()
        app.add_routes([web.post(path, self._handle) for path in ("/v1/chat/completions", "/v1/messages")])
        self._runner = web.AppRunner(app, access_log=None, handler_cancellation=True, shutdown_timeout=0.1)
        self._loop.run_until_complete(self._runner.setup())
        self._loop.run_until_complete(
            web.TCPSite(self._runner, "127.0.0.1", 0, backlog=1024, ssl_context=self.tls).start()
        )
        self.port = self._runner.addresses[0][1]
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        return self

    def __exit__(self, *_):
        asyncio.run_coroutine_threadsafe(self._runner.cleanup(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    async def _handle(self, request):
        body, anthropic = await request.json(), request.path.endswith("messages")
        if anthropic:
            system, schema = body.get("system", ""), body.get("output_config", {}).get("format", {}).get("schema", {})
        else:
            system = body["messages"][0]["content"] if len(body["messages"]) > 1 else ""
            schema = body.get("response_format", {}).get("json_schema", {}).get("schema", {})
        system = system if isinstance(system, str) else system[0]["text"]
        if not schema and "under this schema: " in system:
            schema = json.loads(system.rpartition("under this schema: ")[2])
        asked = Asked(schema.get("title", ""), system, body["messages"][-1]["content"], body, dict(request.headers))
        self.requests.append(asked)
        self.in_flight += 1
        self.most_in_flight = max(self.most_in_flight, self.in_flight)
        try:
            answer = self.script(asked)
            await self._gather()
            await asyncio.sleep(self.latency)
            return await self._respond(request, asked, answer, anthropic)
        finally:
            self.in_flight -= 1

    async def _gather(self):
        if self.in_flight < self._quorum:
            with contextlib.suppress(TimeoutError):  # a client that never fills it fails its test, and does not hang
                await asyncio.wait_for(self._gathered.wait(), 10)
        self._quorum = 0
        self._gathered.set()

    async def _respond(self, request, asked, answer, anthropic):
        if answer in ("429", "500", "529"):
            answer = Status(int(answer), headers={"Retry-After": "0.02"} if answer == "429" else {})
        if isinstance(answer, Status):
            return web.json_response({"error": answer.error}, status=answer.code, headers=answer.headers)
        if isinstance(answer, Raw):
            text = answer.body if isinstance(answer.body, str) else json.dumps(answer.body)
            return web.json_response(text=text, status=answer.code, headers=answer.headers)
        if answer == "html":
            return web.Response(text="<html>Bad gateway</html>", content_type="text/html")
        if answer in ("drop", "hang"):
            await asyncio.sleep(60 if answer == "hang" else 0)
            request.transport.abort()
            return web.Response()

        finish, text = (answer.finish, answer.text) if isinstance(answer, Cut) else ("stop", answer)
        text = text if isinstance(text, str) else json.dumps(text)
        read, written = len(asked.system + asked.user) // 4, len(text) // 4
        self.billed_tokens += read + written
        self.answered.append(asked)
        if anthropic:
            return web.json_response(
                {
                    "model": self.served_by,
                    "content": [{"type": "thinking", "thinking": "Hmm."}, {"type": "text", "text": text}],
                    "stop_reason": {"stop": "end_turn", "length": "max_tokens", "refusal": "refusal"}[finish],
                    "usage": {"input_tokens": read - 10, "cache_read_input_tokens": 10, "output_tokens": written},
                }
            )
        message = {"content": None, "refusal": "I cannot."} if finish == "refusal" else {"content": text}
        return web.json_response(
            {
                "model": self.served_by,
                "choices": [{"message": message, "finish_reason": "length" if finish == "length" else "stop"}],
                "usage": {
                    "prompt_tokens": read,
                    "completion_tokens": written,
                    "prompt_tokens_details": {"cached_tokens": 10},
                },
            }
        )


if __name__ == "__main__":
    with Server(latency=float(sys.argv[1])) as server:
        print(server.url(), flush=True)
        sys.stdin.read()
