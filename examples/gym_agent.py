"""Learn through Gymnasium which categories each user clicks, and compare with chance. Needs the gym extra."""

import gymnasium
import numpy as np

EPISODES = 300

env = gymnasium.make("evorec:evorec/Session-v0", data="synthetic:40", train_steps=0)
catalogue, users = env.unwrapped.catalogue, env.unwrapped.users
names = sorted({name for item in catalogue for name in item.categories})
# A row for each item, and a last row of zeros for the padding.
features = np.array([[name in item.categories for name in names] for item in catalogue] + [[0] * len(names)])
clicked, skipped = np.ones((2, len(users), len(names)))
rng = np.random.default_rng(0)


def thompson(seen: dict) -> np.ndarray:
    taste = rng.beta(clicked[seen["user"]], skipped[seen["user"]])
    offered = features[seen["candidates"]]
    scores = offered @ taste / offered.sum(axis=1).clip(min=1)
    return np.argsort(-np.where(seen["mask"], scores, -1))[: len(env.action_space)]


def visit(seed: int, learning: bool) -> float:
    seen, _ = env.reset(seed=seed)
    clicks, over = 0.0, False
    while not over:
        seen, reward, over, _, info = env.step(thompson(seen) if learning else env.action_space.sample())
        clicks += reward
        if learning:
            clicked[seen["user"]] += (info["ratings"] > 0) @ features[info["shown"]]
            skipped[seen["user"]] += (info["ratings"] == 0) @ features[info["shown"]]
    return clicks


env.action_space.seed(0)
learned = [visit(seed, learning=True) for seed in range(EPISODES)][-100:]
chance = [visit(seed, learning=False) for seed in range(EPISODES - 100, EPISODES)]
print(f"Clicks a visit: {np.mean(learned):.2f} after learning, {np.mean(chance):.2f} by chance")
env.close()
