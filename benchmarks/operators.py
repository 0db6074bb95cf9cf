"""What showing an operator misses, or asking it for several children at once, does for a child.

Each child of the seed prompt is to push one objective, and is scored on it by the embedded model on selection users.
"""

import argparse
import asyncio
from statistics import fmean

import evorec
from benchmarks._shared import paired
from evorec.evolution import Feedback
from evorec.metrics import mean_estimate
from evorec.models import Gateway, UsageTag
from evorec.progress import Progress
from evorec.prompts import DEFAULT_PROMPT, Prompt, written
from evorec.runs import Journal, Run
from evorec.runtime import LocalExecutor, ModelFactory, Plugins
from evorec.settings import ModelSettings, SessionSettings
from evorec.simulations import Evaluator, PromptProblem, World, built_in

NAMES = ("accuracy", "fairness")
USERS = 100
ARMS = {"plain": (0, 1), "two misses": (2, 1), "three children a call": (0, 3)}


async def main(data: str, model: str, children: int) -> None:
    split = evorec.load_data(data=data, min_rating=4)
    objectives = [built_in(split, SessionSettings(), 1)[name] for name in NAMES]
    factory = ModelFactory(Gateway(ModelSettings(operator_model=model), journal := Journal()), 0, Plugins())
    evaluator = Evaluator(World(split, objectives=objectives), LocalExecutor(factory, 1), Run(), Progress())
    problem = PromptProblem({"search": evaluator, "selection": evaluator}, objectives)
    seen = await problem.evaluate([(Prompt(DEFAULT_PROMPT), user) for user in range(USERS)], "search")
    misses = [each.miss for each in seen if each.miss]

    async def score(prompt: str, objective: int) -> float:
        observed = await problem.evaluate([(Prompt(prompt), user) for user in range(USERS)], "selection")
        return fmean(each.values[objective] for each in observed)

    gains: dict[str, list[float]] = {}
    for arm, (shown, brood) in ARMS.items():
        operator = factory.variation(DEFAULT_PROMPT, {each.name: each.aim for each in objectives}, 1200, UsageTag(arm))
        gains[arm], usable = [], set()
        for call in range(children // brood):
            objective = call % len(NAMES)
            feedback = Feedback({}, NAMES[objective], misses=tuple(misses[call:][:shown]))
            texts = await written(operator, (DEFAULT_PROMPT, DEFAULT_PROMPT), feedback, str(call), brood)
            for text in [*texts, *[None] * brood][:brood]:
                usable.add(text or DEFAULT_PROMPT)
                gains[arm].append(
                    await score(text or DEFAULT_PROMPT, objective) - await score(DEFAULT_PROMPT, objective)
                )
        tokens = sum(each.tokens for each in journal.attempts() if each.phase == arm)
        distinct = len(usable - {DEFAULT_PROMPT})
        print(f"{arm}: gain {mean_estimate(gains[arm])}, {distinct} distinct children, {tokens} tokens", flush=True)
    print(f"two misses less plain: {paired(gains['two misses'], gains['plain'])}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", help="ml-latest-small")
    parser.add_argument("--operator", default="local:ibm-granite/granite-4.0-350m")
    parser.add_argument("--children", type=int, default=24)
    arguments = parser.parse_args()
    asyncio.run(main(arguments.data, arguments.operator, arguments.children))
