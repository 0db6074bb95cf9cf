"""Limits as a gate: each must be met with confidence, and not on average alone."""

from collections.abc import Sequence

import numpy as np

from evorec.decisions._limits import Limit
from evorec.errors import InputError
from evorec.evaluation import ScoreTable
from evorec.metrics import Estimate
from evorec.results import Gate, GateCheck, GateStatus
from evorec.simulations import ROUND_MEASURES, Curves

_MULTIPLES = (2, 3, 4, 6, 8, 12, 16, 24, 32, 50, 100, 200, 500, 1000)
_MOST_USERS = 500_000
# A sample at which the same figures would just decide does so only half the time. Twice that does four times in five.
_FOR_POWER = 2
_ROUNDING = 1e-12


def refuse_lone_seed(limits: Sequence[Limit], contenders: int) -> None:
    if contenders < 2 and (relative := [limit.text for limit in limits if limit.from_seed]):
        raise InputError(
            f"--require '{relative[0]}' compares with the first prompt or recommender, and there is no other. "
            "Name a second, or a stored run with --against."
        )


def gate(
    table: ScoreTable, limits: Sequence[Limit], rounds: Sequence[Curves], most_users: int, *, stored: bool
) -> Gate:
    """Every contender but the first is held to every limit; a lone one is itself.

    Passing takes all the checks, so their number does not raise the chance of a false pass.
    """
    checks = [
        _check_over_rounds(rounds, contender, limit)
        if rounds and limit.measure in ROUND_MEASURES
        else _check(table, contender, limit)
        for contender in range(1, len(table.values)) or range(1)
        for limit in limits
    ]
    for check in checks:
        if check.status == "undecided" and not check.over_rounds:
            check.advice = _advice(check.users_needed, most_users, stored=stored)
    return Gate(passed=all(check.status == "met" for check in checks), checks=checks)


def _advice(needed: int | None, most_users: int, *, stored: bool) -> str:
    if not needed:
        return "It lies so near the limit that more users would hardly decide it. Allow a margin, as in seed-0.02."
    if needed > most_users:
        return (
            f"About {needed:,} users would decide it, and the data has {most_users:,}. Add data, or loosen the limit."
        )
    first = " Score the stored side on as many first." if stored else ""
    return f"About {needed:,} users would decide it (--test-users, with --audience all if need be).{first}"


def _check_over_rounds(rounds: Sequence[Curves], contender: int, limit: Limit) -> GateCheck:
    found = (rounds[contender].less(rounds[0]) if limit.from_seed else rounds[contender].overall()).get(limit.measure)
    status = _status(found, limit) if found else "undecided"
    return GateCheck(
        result=contender,
        limit=limit.text,
        status=status,
        estimate=found,
        users_needed=None,
        advice="More --worlds would narrow the interval." if found and status == "undecided" else "",
        over_rounds=True,
    )


def _check(table: ScoreTable, contender: int, limit: Limit) -> GateCheck:
    measure = next(each for each in table.measures if each.name == limit.measure)
    scores = table.of(limit.measure)[[contender, 0]]

    def estimate(times: int) -> Estimate:
        own, first = np.tile(scores, times)
        return measure.difference(own, first) if limit.from_seed else measure.estimate(own)

    found, users = estimate(1), scores.shape[1]
    status, needed = _status(found, limit), None
    if status == "undecided":
        possible = (times for times in _MULTIPLES if times * users <= _MOST_USERS)
        enough = next((times for times in possible if _status(estimate(times), limit) != "undecided"), None)
        needed = enough and _FOR_POWER * enough * users
    return GateCheck(result=contender, limit=limit.text, status=status, estimate=found, users_needed=needed)


def _status(found: Estimate, limit: Limit) -> GateStatus:
    low, high = found.low - limit.number, found.high - limit.number
    worst, best = (low, high) if limit.at_least else (-high, -low)
    return "met" if worst >= -_ROUNDING else "regression" if best < -_ROUNDING else "undecided"
