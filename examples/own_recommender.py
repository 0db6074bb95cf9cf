"""Put your own recommender before the agents, beside a baseline."""

import evorec


class SameCategory:
    """Prefers candidates that share categories with the user's latest choices and clicks."""

    def rank(self, query: evorec.Query) -> list[int]:
        liked = {category for item in (*query.history[-3:], *query.clicks) for category in item.categories}
        shared = [len(liked.intersection(item.categories)) for item in query.candidates]
        return sorted(range(len(shared)), key=lambda position: -shared[position])


result = evorec.simulate(data="synthetic:100", train_steps=5, recommender=["random", SameCategory()])

print("Click rate, less that of random:", result.results[1].difference["click_rate"])
