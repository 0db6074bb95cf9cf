"""How alike two sets are."""

from collections.abc import Set


def jaccard(ours: Set[str], theirs: Set[str]) -> float:
    """The share of all members that both sets hold. Two empty sets are the same, so they score 1."""
    return len(ours & theirs) / len(ours | theirs) if ours or theirs else 1.0
