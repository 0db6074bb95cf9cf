"""Rank real candidates with an exported prompt.

Run `evorec export DIR`, then `python examples/rank_with_export.py DIR`.
"""

import sys

import evorec
from evorec import Item

ranker = evorec.load_export(sys.argv[1])

history = [  # oldest first
    Item("1", "Alien (1979)", ("Horror", "Sci-Fi")),
    Item("2", "Blade Runner (1982)", ("Sci-Fi", "Thriller")),
]
candidates = [  # head marks the most popular fifth of the catalogue
    Item("3", "Notting Hill (1999)", ("Comedy", "Romance"), popularity=140, head=True),
    Item("4", "Moon (2009)", ("Drama", "Sci-Fi"), popularity=12),
    Item("5", "The Thing (1982)", ("Horror", "Sci-Fi"), popularity=95, head=True),
]

for place, item in enumerate(ranker.rank(history, candidates), 1):
    print(place, item.title)
