"""Several contenders against the first, and against the candidates as they came."""

from collections.abc import Collection, Sequence
from typing import Any

from evorec.decisions._segments import Group, segments
from evorec.evaluation import ScoreTable
from evorec.metrics import gains_and_losses
from evorec.results import NoReranking

# The chance of naming any difference among equals is 5% at most. These are its shares.
_OVERALL, _IN_GROUPS, OVER_ROUNDS = 0.025, 0.01, 0.015


def tail_of(table: ScoreTable, comparisons: int) -> float:
    """By Bonferroni's rule, for so many contenders set against the first."""
    return _OVERALL / 2 / max(1, comparisons) / len(table.measures)


def compared(table: ScoreTable, contender: int, groups: Sequence[Group], comparisons: int) -> dict[str, Any]:
    """The figures of a `SimulatedPrompt`."""
    difference = table.differences(contender, 0, tail_of(table, comparisons)) if contender else None
    gains, losses = gains_and_losses(difference or {}, table.minimised)
    by_group = segments(table, contender, groups, _IN_GROUPS / max(1, comparisons))
    test = table.estimates(contender)
    return {"test": test, "difference": difference, "gains": gains, "losses": losses, "segments": by_group}


def no_reranking(
    table: ScoreTable,
    retriever: int,
    rivals: Sequence[int],
    best: int,
    objectives: Collection[str],
    tail: float = 0.025,
) -> NoReranking:
    """`rivals` are the rows to beat, 0 and `best` among them. The agents count only where the log agrees."""
    less = {row: table.differences(row, retriever, tail) for row in rivals}
    sides = {row: gains_and_losses(by, table.minimised) for row, by in less.items()}
    names = ["ndcg", "accuracy", *(["engagement"] if less[best]["ndcg"].mean <= 0 else [])]
    return NoReranking(
        seed=less[0],
        recommended=less[best],
        better_on=[name for name in names if all(name in losses for _, losses in sides.values())],
        worse_on=[name for name in sides[best][0] if name in objectives],
    )
