"""SmolLM2-135M, audited before and after tuning with transformers' Trainer (`pip install accelerate`)."""

import argparse
import json
import time
from pathlib import Path

import transformers

import evorec
from benchmarks._shared import scratch

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
TASK = {
    "prompt": "Fit the user's taste.",
    "min_rating": 4,
    "negatives": "uniform",
    "candidates": 4,
    "top_k": 1,
    "history_length": 1,
    "show": "titles",
}
IGNORED = -100


def tune(examples: Path, folder: Path, layers: int) -> None:
    tokenizer, model = (
        kind.from_pretrained(MODEL) for kind in (transformers.AutoTokenizer, transformers.AutoModelForCausalLM)
    )
    model.float().requires_grad_(False).model.layers[-layers:].requires_grad_(True)
    rows = []
    for line in examples.read_text().splitlines():
        *turns, answer = json.loads(line)["messages"]
        asked = tokenizer.encode(tokenizer.apply_chat_template(turns, add_generation_prompt=True, tokenize=False))
        written = tokenizer.encode(answer["content"] + tokenizer.eos_token)
        rows.append({"input_ids": asked + written, "labels": [IGNORED] * len(asked) + written})
    options = transformers.TrainingArguments(
        folder,
        num_train_epochs=1,
        per_device_train_batch_size=1,
        gradient_accumulation_steps=4,
        learning_rate=5e-4,
        save_strategy="no",
        report_to=[],
        disable_tqdm=True,
    )
    transformers.Trainer(model, options, train_dataset=rows).train()
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)


def audit(model: object, data: str, users: int) -> None:
    began = time.process_time()
    with scratch() as folder:
        found = evorec.audit_recommender(
            model=f"local:{model}",
            rank_by="list",
            data=data,
            audience="test",
            test_users=users,
            probes="position,hallucination",
            positions=1,
            answer_tokens=64,
            stop_unusable=1,
            out=folder,
            **TASK,
        )
    print(f"{time.process_time() - began:.0f} s of CPU", found.model_dump_json(exclude_none=True), flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", help="ml-latest-small")
    parser.add_argument("--examples", type=int, default=200)
    parser.add_argument("--layers", type=int, default=4, help="the top ones, which alone are tuned")
    parser.add_argument("--users", type=int, default=12)
    arguments = parser.parse_args()
    with scratch() as folder:
        file = folder / "examples.jsonl"
        evorec.export_examples(data=arguments.data, to=file, count=arguments.examples, answers="numbers,titles", **TASK)
        audit(MODEL, arguments.data, arguments.users)
        tune(file, folder / "tuned", arguments.layers)
        audit(folder / "tuned", arguments.data, arguments.users)
