"""Let users tell people like them what they liked. With friends=, they tell their friends instead."""

import evorec

result = evorec.simulate(data="synthetic:100", word_of_mouth=True, rounds=3, worlds=2, recommender="random")

print("Tips followed:", result.results[0].long_run.spread["tips_followed"])
