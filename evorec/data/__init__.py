"""Reading interactions and splitting them into users to search, select and test on."""

from evorec.data._cards import LONGEST_CARD, Show, card, name, popularity_tier
from evorec.data._dataset import Dataset
from evorec.data._describe import DataSummary, describe
from evorec.data._load import load_dataset
from evorec.data._records import Case, Item, Negatives, Query
from evorec.data._split import Split

__all__ = [
    "LONGEST_CARD",
    "Case",
    "DataSummary",
    "Dataset",
    "Item",
    "Negatives",
    "Query",
    "Show",
    "Split",
    "card",
    "describe",
    "load_dataset",
    "name",
    "popularity_tier",
]
