"""Pages a CPU second beside the slates of SARDINE (Deffayet et al., 2024). It needs: pip install sardine-rec.

Every learner plays at random, and its own time is left out. Starting each visit counts.
"""

import argparse
import statistics
import time
from collections.abc import Callable

import gymnasium
import numpy as np

import evorec
from benchmarks._shared import scratch

SARDINES = ("SlateTopK-Bored-v0", "SlateTopK-BoredInf-v0", "SlateTopK-Uncertain-v0")
SECONDS = 2.0  # of each turn


class Clock:
    def __init__(self) -> None:
        self.seconds, self.pages = 0.0, 0

    def __call__(self, function: Callable, *arguments: object) -> object:
        began = time.process_time()
        result = function(*arguments)
        self.seconds += time.process_time() - began
        return result


def sardine_episode(env: gymnasium.Env, rng: np.random.Generator, clock: Clock) -> None:
    slates = [rng.choice(env.num_items, env.slate_size, replace=False) for _ in range(env.H + 1)]

    def play() -> None:
        env.reset()
        for slate in slates:
            clock.pages += 1
            if env.step(slate)[2]:
                break

    clock(play)


def vector_steps(envs: gymnasium.vector.VectorEnv, rng: np.random.Generator, clock: Clock) -> None:
    seen, _ = clock(envs.reset)
    for _ in range(30):
        actions = np.argsort(-rng.random(seen["mask"].shape) * seen["mask"])[:, : envs.action_space.shape[1]]
        seen, *_, info = clock(envs.step, actions)
        clock.pages += int(info["_shown"].sum())


def visits_by_id(env: evorec.Environment, users: int, rng: np.random.Generator, clock: Clock) -> None:
    fork = env.fork()
    queries = clock(fork.reset_many, rng.choice(env.users, users, replace=False).tolist())
    while queries:
        pages = {user: rng.permutation(len(query.candidates))[: query.top].tolist() for user, query in queries.items()}
        steps = clock(fork.step_many, pages)
        clock.pages += len(steps)
        queries = {user: step.query for user, step in steps.items() if step.query}


def rate(play: Callable[[Clock], None]) -> float:
    clock = Clock()
    while clock.seconds < SECONDS:
        play(clock)
    return clock.pages / clock.seconds


if __name__ == "__main__":
    import sardine  # noqa: F401

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", default="synthetic:3000")
    parser.add_argument("--batch", type=int, default=1000)
    parser.add_argument("--turns", type=int, default=3)
    arguments = parser.parse_args()
    rng = np.random.default_rng(0)
    with scratch() as agents:
        settings = {"data": arguments.data, "agents": evorec.train(data=arguments.data, out=agents).out}
        env = evorec.Environment(**settings)
        envs = gymnasium.make_vec("evorec/Session-v0", arguments.batch, **settings)
    theirs = {name: gymnasium.make(f"sardine/{name}").unwrapped for name in SARDINES}
    players = {name: lambda clock, its=its: sardine_episode(its, rng, clock) for name, its in theirs.items()}
    players["vector environment"] = lambda clock: vector_steps(envs, rng, clock)
    players["step_many"] = lambda clock: visits_by_id(env, min(arguments.batch, len(env.users)), rng, clock)
    # In turns, so that a busy machine slows all alike. The first also reads each memory and retrieves each pool.
    first, *later = [{name: rate(play) for name, play in players.items()} for _ in range(1 + arguments.turns)]
    medians = {name: statistics.median(turn[name] for turn in later) for name in players}
    for label, rates in (("First turn", first), ("Later turns", medians)):
        fastest = max(map(rates.get, SARDINES))
        for name, its in rates.items():
            print(f"{label}, {name}: {its:,.0f} pages a second, {its / fastest:.2f} times SARDINE's fastest")
