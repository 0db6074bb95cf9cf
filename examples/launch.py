"""Launch two books in the second round, and see which recommender lets them be found."""

import polars as pl

import evorec

new = pl.DataFrame(
    {
        "item": ["new-1", "new-2"],
        "title": ["A Year of Coral Reefs at Night", "Understanding Houseplants in Winter"],
        "category": ["Wildlife", "Gardening"],
    }
)

result = evorec.simulate(data="synthetic:100", launch=new, rounds=3, worlds=2, recommender="popularity,random")

for each in result.results[:2]:
    print(f"{each.prompt} showed each to", each.long_run.spread["launch_shown_to"])
