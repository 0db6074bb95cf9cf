"""Optimise for something of your own: here, how many genres the first three items cover."""

import evorec


def early_breadth(outcome: evorec.Outcome) -> float:
    return len({category for item in outcome.top[:3] for category in item.categories})


breadth = evorec.Objective("early_breadth", early_breadth, bounds=(0, 12), aim="mix many different categories")
result = evorec.evolve(data="synthetic:100", objectives=["accuracy", breadth], budget=500)

for each in result.front:
    print(each.test["accuracy"], each.test["early_breadth"], each.prompt)
