"""Play the agents with a policy of your own. One method is enough."""

from collections.abc import Sequence

import evorec
from evorec.agents import ItemAgent, UserAgent


class Loyal(evorec.AgentPolicy):
    """Clicks what belongs to a category that the memory names often."""

    def appeal(self, user: UserAgent, items: Sequence[ItemAgent]) -> list[float]:
        mentions = [max(map(user.memory.count, each.item.categories), default=0) for each in items]
        return [count / (count + 5) for count in mentions]


result = evorec.simulate(
    data="synthetic:100",
    policy=Loyal(),
    train_steps=2,
    prompt=["Prefer items unlike the user's history.", "Prefer the genres that the user chooses most."],
)

print("Engagement gained:", result.results[1].difference["engagement"])
