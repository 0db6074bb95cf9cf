"""Let users say what they want between pages, and measure which prompt listens."""

import evorec

result = evorec.simulate(
    data="synthetic:100",
    remarks=True,
    prompt=["Ignore the user's remarks.", "Follow the user's remarks."],
    objectives="heeding,click_rate",
    audience="all",
)

print("Heeding gained:", result.results[1].difference["heeding"])
