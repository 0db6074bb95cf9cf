"""Every model call's request and answer, and every attempt's charge."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from pydantic import BaseModel
from sqlite_utils import Database

from evorec.runs._database import create_database
from evorec.runs._requests import Request, Requests
from evorec.runs._schema import migrations

UNUSABLE = "unusable"  # accompanies whichever fault left nothing to use
CHECK = "check"  # the phase of the calls that try a run's settings before it begins
# Only confirmed charges are summed, but any that has no price makes the cost unknown.
_LINES = """
SELECT role, phase, sum(is_call) AS calls, sum(confirmed * input_tokens) AS input_tokens,
    sum(confirmed * output_tokens) AS output_tokens, sum(confirmed * cached_tokens) AS cached_tokens,
    iif(count(*) = count(cost), round(total(confirmed * cost), 10), NULL) AS cost
FROM (SELECT role, phase, 0 AS is_call, confirmed, input_tokens, output_tokens, cached_tokens, cost FROM attempts
    UNION ALL SELECT role, phase, 1, 1, 0, 0, 0, 0 FROM calls)
GROUP BY role, phase HAVING max(confirmed) ORDER BY role, phase
"""


class Call(NamedTuple):
    key: str
    subject: str  # the user whom the call is about, if any
    role: str
    phase: str
    text: str
    finish: str
    faults: str  # separated by spaces
    input_tokens: int = 0  # as billed; 0 where the host did not say
    output_tokens: int = 0
    model: str = ""  # as it was asked for
    served_by: str = ""  # as the reply named it; empty where that is unknown
    request: Request | None = None  # only where it was asked for


class Attempt(NamedTuple):
    """A charge. Until the provider confirms its usage, it is the attempt's worst case."""

    id: str
    role: str
    phase: str
    model: str
    confirmed: bool
    input_tokens: int
    output_tokens: int
    cached_tokens: int
    cost: float | None  # None for a model with no known price

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens


class UsageLine(BaseModel):
    """What one role spent in one phase. `cost` is in US dollars, and null for an unpriced model."""

    role: str
    phase: str
    calls: int
    input_tokens: int
    output_tokens: int
    cached_tokens: int
    cost: float | None


class UsageReport(BaseModel):
    """What a run spent. Attempts whose usage never arrived count at their worst case, as unconfirmed.

    By role, `faults` counts every fault of every answer. `unusable` and `flawed` count each answer once, by its cause.
    """

    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = 0.0
    unconfirmed_tokens: int = 0
    unconfirmed_cost: float | None = 0.0
    lines: list[UsageLine] = []
    faults: dict[str, dict[str, int]] = {}
    unusable: dict[str, dict[str, int]] = {}
    flawed: dict[str, dict[str, int]] = {}


class Journal:
    """Writes are idempotent, so that entries may arrive twice from a cluster."""

    def __init__(self, db: Database | None = None) -> None:
        self._db = create_database(None, migrations) if db is None else db
        self.requests = Requests(self._db)

    def find(self, key: str) -> Call | None:
        row = self._db.execute("SELECT * FROM calls WHERE key = ?", [key]).fetchone()
        return None if row is None else Call(*row)

    def write(self, calls: Iterable[Call] = (), attempts: Iterable[Attempt] = (), void: Iterable[str] = ()) -> None:
        """In one transaction: adds answers, adds or corrects charges, and drops the charges in `void`."""
        connection = self._db.conn
        with self._db.atomic():
            for call in calls:
                connection.execute("INSERT OR IGNORE INTO calls VALUES (?,?,?,?,?,?,?,?,?,?,?)", call[:-1])
                if call.request:
                    self.requests.add(call.key, call.request)
            connection.executemany("INSERT OR REPLACE INTO attempts VALUES (?,?,?,?,?,?,?,?,?)", attempts)
            connection.executemany("DELETE FROM attempts WHERE id = ?", [(name,) for name in void])

    def calls(self, subjects: Sequence[str] | None = None) -> list[Call]:
        if subjects is None:
            return [Call(*row) for row in self._db.execute("SELECT * FROM calls ORDER BY rowid")]
        about = "SELECT * FROM calls WHERE subject IN (SELECT value FROM json_each(?))"
        return [Call(*row) for row in self._db.execute(about, [json.dumps(list(subjects))])]

    def first_of_each_kind(self) -> list[Call]:
        """Of a chat model's calls, by their role and faults."""
        firsts = "SELECT min(rowid) FROM calls WHERE role != 'encoder' AND phase != ? GROUP BY role, faults"
        return [Call(*row) for row in self._db.execute(f"SELECT * FROM calls WHERE rowid IN ({firsts})", [CHECK])]

    def with_request(self, call: Call) -> Call:
        return call._replace(request=self.requests.find(call.key))

    def spent(self) -> tuple[int, int, float | None]:
        """Calls, tokens and dollars so far, more quickly than `usage` gives them."""
        sums = "total(input_tokens + output_tokens), iif(count(*) = count(cost), total(cost), NULL)"
        tokens, cost = self._db.execute(f"SELECT {sums} FROM attempts WHERE confirmed").fetchone()
        return self._db.table("calls").count, int(tokens), cost

    def attempts(self) -> list[Attempt]:
        return [Attempt(*row) for row in self._db.execute("SELECT * FROM attempts")]

    def answered_roles(self) -> set[str]:
        """Those to which a model has written something, in the run proper."""
        written = "SELECT DISTINCT role FROM calls WHERE finish IN ('stop', 'length') AND phase != ?"
        return {role for (role,) in self._db.execute(written, [CHECK])}

    def served_models(self) -> list[tuple[str, str, str]]:
        """Each role, with the model that was asked for and the one that answered."""
        return self._db.execute(
            "SELECT role, model, served_by FROM calls WHERE served_by != '' GROUP BY 1, 2, 3 ORDER BY min(rowid)"
        ).fetchall()

    def unanswered(self) -> list[tuple[str, str, int, str]]:
        """Requests that were refused or given up: the role, the finish, their number and one of their causes."""
        return self._db.execute(
            "SELECT role, finish, count(*), max(text) FROM calls WHERE finish NOT IN ('stop', 'length') "
            "GROUP BY 1, 2 ORDER BY 1, 2"
        ).fetchall()

    def usage(self) -> UsageReport:
        faults: dict[str, Counter[str]] = defaultdict(Counter)
        causes: dict[bool, dict[str, Counter[str]]] = {True: defaultdict(Counter), False: defaultdict(Counter)}
        for role, names, count in self._db.execute("SELECT role, faults, count(*) FROM calls GROUP BY 1, 2"):
            faults[role].update(dict.fromkeys(names.split(), count))
            if found := names.split():
                # Faults are listed as they were met, so the last one is what spoiled the answer.
                cause = [UNUSABLE, *(name for name in found if name != UNUSABLE)][-1]
                causes[UNUSABLE in found][role][cause] += count

        lines = [UsageLine(**row) for row in self._db.query(_LINES)]
        unconfirmed = [Attempt(*row) for row in self._db.execute("SELECT * FROM attempts WHERE NOT confirmed")]
        unconfirmed_cost = total_cost(attempt.cost for attempt in unconfirmed)
        return UsageReport(
            calls=sum(line.calls for line in lines),
            input_tokens=sum(line.input_tokens for line in lines),
            output_tokens=sum(line.output_tokens for line in lines),
            cost=None if unconfirmed_cost is None else total_cost(line.cost for line in lines),
            unconfirmed_tokens=sum(attempt.tokens for attempt in unconfirmed),
            unconfirmed_cost=unconfirmed_cost,
            lines=lines,
            faults={role: dict(sorted(counts.items())) for role, counts in faults.items() if counts},
            unusable={role: dict(counts.most_common()) for role, counts in causes[True].items()},
            flawed={role: dict(counts.most_common()) for role, counts in causes[False].items()},
        )


def total_cost(costs: Iterable[float | None]) -> float | None:
    """The sum, whatever the order; unknown if any part is."""
    parts = list(costs)
    known = sorted(cost for cost in parts if cost is not None)
    return round(sum(known), 10) if len(known) == len(parts) else None
