"""From an online test's log to a decision."""

from collections.abc import Callable

import numpy as np
import polars as pl

from evorec.arrays import Values
from evorec.data import Table, plain_name
from evorec.errors import InputError
from evorec.metrics import Difference, between_users, is_skewed, users_to_decide, within_users
from evorec.results import OnlinePlan, OnlineResult
from evorec.settings import OnlineSettings
from evorec.text import one_line

_IS_NEW = {"seed": False, "control": False, "new": True, "treatment": True}
_LARGEST_OUTCOME = 1e15
_FEWEST_KNOWN = 50  # for predictions to be worth fitting


def read_test(
    table: Table, settings: OnlineSettings, plan: OnlinePlan | None, predict: Callable[[pl.Series], Values]
) -> OnlineResult:
    """`predict` gives each user a row of figures from before the test, which is all 0 for an unknown user."""
    users, design = _by_user(table), table.key("design")
    interleaved = settings.interleaved or bool(design and (table.cells[design].cast(str) == "interleaved").any())
    seed, new, in_seed, in_new = (users[name].to_numpy() for name in ("seed", "new", "seed_rows", "new_rows"))
    counts = {"users": len(users), "seed_users": (in_seed > 0).sum(), "new_users": (in_new > 0).sum()}
    notes = [table.columns_note(), *table.notes]
    result = OnlineResult(interleaved=interleaved, plan=plan, notes=notes, **counts)
    if cause := _broken_draft(users) if interleaved else _broken_split(users, settings.share):
        result.decision, result.cause = "invalid", cause
    elif not (result.seed_users and result.new_users):
        result.more_users = _planned_users(result)
    elif interleaved:
        result.seed, result.new = float(seed.mean()), float(new.mean())
        _decide(result, within_users(new - seed))
    else:
        result.seed, result.new = float(seed[in_seed > 0].mean()), float(new[in_new > 0].mean())
        difference = between_users(seed + new, in_new > 0)
        predictions = predict(users["user"])
        result.known_users = int(predictions.any(axis=1).sum())
        if result.known_users >= _FEWEST_KNOWN and difference.error:
            result.predictions_used = True
            plain, difference = difference, between_users(seed + new, in_new > 0, predictions)
            result.variance_saved = max(0, 1 - (difference.error / plain.error) ** 2)
        _decide(result, difference)
        if not users["has_zero"].any():
            result.warnings.append("No outcome is 0. If the log leaves out users who did nothing, add them with a 0.")
    return result


def _by_user(table: Table) -> pl.DataFrame:
    """A user's rows are added up, since they are not independent."""
    if table.cells.is_empty():
        raise InputError(f"{table.name} has no rows. Read it again once users have been logged.")
    arms = table.filled("arm", table.ids("arm"))
    arms = arms.replace_strict({each: _IS_NEW.get(plain_name(each)) for each in arms.unique()}, return_dtype=pl.Boolean)
    if len(unknown := arms.is_null().arg_true()):
        raise InputError(f"{table.quoting('arm')(unknown[0])}. Write seed or new, or control or treatment.")
    outcomes = table.amounts("outcome").fill_null(0)
    if len(huge := (outcomes.abs() > _LARGEST_OUTCOME).arg_true()):
        raise InputError(f"{table.quoting('outcome')(huge[0])}, which is too large for clicks or money. Correct it.")
    rows = pl.DataFrame({"user": table.filled("user", table.ids("user")), "outcome": outcomes, "is_new": arms})
    outcome, is_new = pl.col("outcome"), pl.col("is_new")
    sums = {"seed": outcome * ~is_new, "new": outcome * is_new, "seed_rows": ~is_new, "new_rows": is_new}
    totals = (each.sum().alias(name) for name, each in sums.items())
    return rows.group_by("user").agg(*totals, has_zero=(outcome == 0).any()).sort("user")


def _broken_split(users: pl.DataFrame, share: float) -> str | None:
    seed, new = users["seed_rows"] > 0, users["new_rows"] > 0
    if len(both := users["user"].filter(seed & new)):
        return (
            f"{len(both):,} of the {len(users):,} users are in both arms, such as {one_line(both[0], 40)!r}. "
            "Keep each user in one arm or, if their lists were interleaved, pass --interleaved."
        )
    if is_skewed(in_new := int(new.sum()), len(users) - in_new, share):
        return (
            f"The split is skewed: {in_new:,} of the {len(users):,} users ({in_new / len(users):.1%}) are in the new "
            f"arm, and {share:.1%} were planned. Log every assigned user, even after a failed request or with no "
            "outcome. If you planned another split, pass --share."
        )
    return None


def _broken_draft(users: pl.DataFrame) -> str | None:
    if not users["has_zero"].any():  # only clicks were logged, whose counts are the result itself
        return None
    seed, new = users["seed_rows"], users["new_rows"]
    if not ((seed > 0) & (new > 0)).any():
        return "No user was shown items of both arms, so the lists were not interleaved. Read it as an A/B test."
    if is_skewed(more := int((new > seed).sum()), fewer := int((new < seed).sum()), 0.5):
        return (
            f"The interleaving is skewed: {more:,} users were shown more of the new prompt's items, and {fewer:,} more "
            "of the seed's. Toss a fair coin for who picks first, and log one row for each item shown."
        )
    return None


def _decide(result: OnlineResult, difference: Difference) -> None:
    if not difference.error:
        result.more_users = _planned_users(result)
        result.notes.append("The outcomes do not differ yet, so there is nothing to compare.")
        return
    result.difference = estimate = difference.estimate
    if estimate.low > 0 or estimate.high < 0:
        result.decision = "better" if estimate.low > 0 else "worse"
        return
    # The forecast's relative gain, as far as the log bears it out.
    seen, error, plan = abs(difference.mean), difference.error, result.plan
    expected = abs(plan.gain / plan.seed * result.seed) if plan and plan.seed and result.seed else max(seen, error)
    result.assumed = float(np.clip(expected, seen - error, seen + error))
    result.more_users = max(1, users_to_decide(result.assumed, error**2 * result.users) - result.users)


def _planned_users(result: OnlineResult) -> int | None:
    """Those still to come by the plan, while the log has no variance to go by."""
    planned = (plan.interleaved_users if result.interleaved else plan.ab_users) if (plan := result.plan) else 0
    return planned - result.users if planned > result.users else None
