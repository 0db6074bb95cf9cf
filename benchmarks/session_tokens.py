"""Agent tokens in a full session of five pages of four items, by GPT-2's tokenizer.

The scripted agent never leaves, clicks half of each page and fills every memory to its bound.
Requests, schemas and answers all count, with ten tokens a call for the chat template.
"""

import argparse
import json

from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

import evorec
from benchmarks._shared import scratch
from tests.loopback import Asked, Server, shuffler

USERS = 20
MEMORY = "I enjoy tense crime dramas, witty comedies and thoughtful science fiction, but not slow period romances. " * 5
REASON = "Two of these look like the tense crime stories that I usually enjoy, but the rest do not."


def talkative(asked: Asked) -> dict:
    return {
        "ReflectionAnswer": {"user_memory": MEMORY, "item_memory": MEMORY},
        "PageAnswer": {"reason": REASON, "clicked": [1, 3], "ratings": [4, 5], "leave": False},
        "FarewellAnswer": {"satisfaction": 7, "memory": MEMORY},
        "RankingAnswer": {
            "reasoning": "",
            "ranking": [n for n, line in enumerate(asked.listed, 1) if "(popular" in line],
        },
    }.get(asked.kind) or shuffler(asked)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data")
    tokenizer = Tokenizer.from_file(hf_hub_download("openai-community/gpt2", "tokenizer.json"))
    with Server(talkative) as server, scratch() as folder:
        settings = {"objectives": "pages_seen", "test_users": USERS, "train_users": 300, **server.settings()}
        # With sampled candidates, no retriever's visits are added as a control.
        result = evorec.simulate(data=parser.parse_args().data, negatives="uniform", out=folder, **settings)
    count = sum(line.calls for line in result.usage.lines if (line.role, line.phase) == ("agent", "test"))
    calls = [asked for asked in server.requests if asked.kind in ("PageAnswer", "FarewellAnswer")][-count:]
    texts = (
        a.system + a.user + json.dumps([a.body["response_format"]["json_schema"]["schema"], talkative(a)])
        for a in calls
    )
    tokens = sum(len(tokenizer.encode(text).ids) + 10 for text in texts)
    pages = result.results[0].test["pages_seen"].mean
    print(f"A session: {pages:.1f} pages, {len(calls) / USERS:.1f} agent calls, {tokens / USERS:,.0f} agent tokens")
