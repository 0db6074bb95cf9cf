"""Learn from 256 visits at a time which items are clicked, and compare with chance. Needs the gym extra."""

import gymnasium
import numpy as np

envs = gymnasium.make_vec("evorec:evorec/Session-v0", 256, data="synthetic:300", train_steps=0)
clicked, skipped = np.ones((2, envs.padding + 1))  # a place for each item, and a last for the padding
rng = np.random.default_rng(0)


def clicks_a_page(steps: int, learning: bool) -> float:
    seen, _ = envs.reset(seed=0)
    clicks = pages = 0
    for _ in range(steps):
        scores = rng.beta(clicked, skipped)[seen["candidates"]] if learning else rng.random(seen["mask"].shape)
        seen, rewards, _, _, info = envs.step(np.argsort(-scores * seen["mask"])[:, :4])
        np.add.at(clicked, info["shown"], info["ratings"] > 0)
        np.add.at(skipped, info["shown"], info["ratings"] == 0)
        clicks, pages = clicks + rewards.sum(), pages + info["_shown"].sum()  # an episode that restarts shows none
    return clicks / pages


chance = clicks_a_page(100, learning=False)
learned = clicks_a_page(20, learning=True)
print(f"Clicks a page: {learned:.2f} after learning, {chance:.2f} by chance")
envs.close()
