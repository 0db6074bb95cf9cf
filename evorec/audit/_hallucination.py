"""Counting what is wrong with answers in titles."""

from collections.abc import Mapping, Sequence
from typing import get_args

import numpy as np

from evorec.audit._results import Hallucinations, Variant
from evorec.audit._titles import Entry, Fault
from evorec.metrics import Estimate, mean_estimate
from evorec.text import one_line

_EXAMPLES = 5
_EXAMPLE_LENGTH = 160


def tally(
    answers: Sequence[Sequence[Entry]], wanted: Sequence[int], grounding: Mapping[str, Variant | None]
) -> Hallucinations:
    """Each user was asked for `wanted` titles. An empty answer was unusable; at least one must not be."""
    usable = [entries for entries in answers if entries]
    asked = [count for count, entries in zip(wanted, answers, strict=True) if entries]
    written = [len(entries) for entries in usable]
    faulty: dict[str, list[list[str]]] = {
        fault: [[entry.text for entry in entries if entry.fault == fault] for entries in usable]
        for fault in get_args(Fault)
    }
    counts = {fault: list(map(len, texts)) for fault, texts in faulty.items()}
    counts["left_out"] = [
        max(0, count - sum(entry.fault is None for entry in entries))
        for count, entries in zip(asked, usable, strict=True)
    ]
    return Hallucinations(
        answers=len(usable),
        titles=sum(written),
        unusable=mean_estimate([not entries for entries in answers], (0, 1)),
        faults={fault: pooled_share(each, asked if fault == "left_out" else written) for fault, each in counts.items()},
        counts={fault: sum(each) for fault, each in counts.items()},
        examples={
            fault: list(dict.fromkeys(one_line(each[0], _EXAMPLE_LENGTH) for each in texts if each))[:_EXAMPLES]
            for fault, texts in faulty.items()
        },
        grounding=dict(grounding),
    )


def pooled_share(counts: Sequence[int], totals: Sequence[int]) -> Estimate:
    """All the users' counts over all their totals, with Korn and Graubard's (1998) interval.

    Faults cluster in answers, so the titles are worth fewer independent trials than their number: as
    few as there are answers, where nothing shows how they cluster.
    """
    from scipy.special import betaincinv

    users, total = len(counts), sum(totals)
    share = sum(counts) / total
    trials = float(users)
    if 0 < share < 1 and users > 1:
        variance = users * np.var(np.array(counts) - share * np.array(totals), ddof=1) / total**2
        trials = share * (1 - share) / max(float(variance), share * (1 - share) / total)
    found, missed = share * trials, (1 - share) * trials
    return Estimate(
        mean=share,
        low=betaincinv(found, missed + 1, 0.025) if found else 0.0,
        high=betaincinv(found + 1, missed, 0.975) if missed else 1.0,
    )
