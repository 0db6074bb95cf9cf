"""A seeded bookshop: readers with a few favourite subjects, and books with a long tail."""

import math

import numpy as np
import polars as pl

from evorec.data._log import Log
from evorec.data._tables import Table
from evorec.errors import InputError
from evorec.keyed import keyed_rng

DEFAULT_USERS = 400
MAX_USERS = 1_000_000
_FAVOURITES = 3
_SHARE_FROM_SUBJECT, _SHARE_FROM_SHELF = 0.55, 0.3  # the rest comes from the whole shop
_SHELVES = {
    "Cooking": "Sourdough Bread, Thai Curries, Italian Pasta, Chocolate Desserts, Vegan Dinners",
    "Space": "Black Holes, Mars Missions, Distant Galaxies, the Moon Landings, Comets and Asteroids",
    "History": "Ancient Rome, the Vikings, Medieval Castles, the French Revolution, the Pharaohs",
    "Gardening": "Growing Roses, Vegetable Gardens, Houseplants, Fruit Orchards, Bonsai Trees",
    "Music": "Jazz Piano, Blues Guitar, Grand Opera, Punk Rock, Hip-Hop",
    "Sport": "Marathon Running, Football Tactics, Road Cycling, Tennis, Boxing",
    "Computing": "Python Programming, Machine Learning, Computer Networks, Databases, Cryptography",
    "Travel": "Touring Japan, Greek Island Holidays, Trekking in Peru, Rail Journeys, African Safaris",
    "Wildlife": "Whales and Dolphins, Birds of Prey, Wolves, Honey Bees, Coral Reefs",
    "Crime": "Bank Heists, Unsolved Murders, the Mafia, Private Detectives, Prison Escapes",
    "Art": "Watercolour Painting, Portrait Photography, Pottery, Modern Sculpture, Pencil Drawing",
    "Money": "Stock Investing, Starting a Business, Household Budgets, Buying Property, Retirement Savings",
}
_FORMS = (
    ("A Beginner's Guide to {}", "Guides"),
    ("The Story of {}", None),
    ("Secrets of {}", None),
    ("The Illustrated Book of {}", "Illustrated"),
    ("Understanding {}", None),
    ("The Complete Handbook of {}", "Reference"),
    ("Essays on {}", "Essays"),
    ("A Year of {}", "Memoir"),
    ("The World of {}", None),
    ("A First Look at {}", "Children"),
)


def synthetic_log(spec: str, seed: int) -> Log:
    """`spec` is "synthetic" or "synthetic:USERS". The catalogue grows with the square root of the users."""
    _, colon, count = spec.partition(":")
    users = DEFAULT_USERS if not colon else int(count) if count.isdecimal() and len(count) < 10 else 0
    if not 10 <= users <= MAX_USERS:
        raise InputError(f"Synthetic data takes 10 to {MAX_USERS:,} users, as in --data synthetic:2000.")
    rng = keyed_rng(seed, "synthetic")
    subjects = [(shelf, subject) for shelf, listed in _SHELVES.items() for subject in listed.split(", ")]
    per_subject = round(len(_FORMS) * math.sqrt(max(1, users / DEFAULT_USERS)))
    books = [_book(shelf, subject, n) for shelf, subject in subjects for n in range(per_subject)]
    item_ids = rng.permutation(len(books)) + 1  # so that an id says nothing about the book

    user = np.repeat(np.arange(users), 8 + rng.geometric(1 / 16, users))
    favourite = rng.integers(len(subjects), size=(users, _FAVOURITES))
    subject = favourite[user, rng.integers(_FAVOURITES, size=len(user))]
    # Books lie in order of shelf and subject, so each choice is a weighted draw from one stretch.
    reach = np.searchsorted(np.cumsum([_SHARE_FROM_SUBJECT, _SHARE_FROM_SHELF]), rng.random(len(user)))
    width = np.array([per_subject, len(books) // len(_SHELVES), len(books)])[reach]
    start = subject * per_subject // width * width
    appeal = np.concatenate([[0], np.cumsum(rng.lognormal(sigma=1.2, size=len(books)))])
    book = np.searchsorted(appeal, rng.uniform(appeal[start], appeal[start + width]), side="right") - 1

    time = rng.integers(1_600_000_000, 1_700_000_000, len(user))
    rows = pl.DataFrame({"user": user + 1, "item": item_ids[book], "time": time})
    rows = rows.unique(["user", "item"], keep="first")
    # Every reader has been back lately, so that all are scored on one date.
    latest = pl.Series(rng.integers(1_690_000_000, 1_700_000_000, users + 1)).gather(rows["user"])
    rows = rows.with_columns(pl.col("time") - pl.max("time").over("user") + latest)
    items = pl.DataFrame(books, schema=["title", "categories"], orient="row").with_columns(item=item_ids)
    return Log(spec, [Table.of(spec, rows)], [Table.of(spec, items)])


def _book(shelf: str, subject: str, number: int) -> tuple[str, str]:
    volume, form = divmod(number, len(_FORMS))
    pattern, kind = _FORMS[form]
    title = pattern.format(subject) + (f", Volume {volume + 1}" if volume else "")
    return title, f"{shelf}|{kind}" if kind else shelf
