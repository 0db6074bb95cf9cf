"""What a run has seen of its models: which one answered, how well, and what it billed."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from evorec.errors import ModelChanged, RunStopped
from evorec.models._advice import unusable_fix
from evorec.models._chat import WRITTEN
from evorec.runs import CHECK, UNUSABLE, Call, Journal
from evorec.settings import ModelSettings
from evorec.text import listed, one_line

_FEWEST_ANSWERS_TO_JUDGE = 12


class Experience:
    def __init__(self, settings: ModelSettings, journal: Journal) -> None:
        self.answered_roles = journal.answered_roles()
        self.skipped: dict[str, tuple[str, str]] = {}  # by key: the role and the cause
        self.longest: dict[str, int] = {}  # the most output that each model has billed for one call
        self.dearest: dict[str, float] = {}  # and the most that it has cost for one token
        self.above_list: set[str] = set()  # the models that have billed more than their listed price
        self._settings = settings
        self._answers: dict[tuple[str, str], Counter[bool]] = defaultdict(Counter)
        self._served: dict[tuple[str, str], set[str]] = defaultdict(set)
        self.expect_served(journal.served_models())

    @property
    def unanswered(self) -> Counter[str]:
        """By role, the requests that this process went on without."""
        return Counter(role for role, _ in self.skipped.values())

    def expect_served(self, earlier: Iterable[tuple[str, str, str]]) -> None:
        for role, model, served_by in earlier:
            self._served[role, model].add(served_by)

    def served_models(self, role: str) -> dict[str, str]:
        """For each model that has answered in the role, what its host called it, if it said."""
        return {model: " + ".join(sorted(names)) for (its, model), names in self._served.items() if its == role}

    def note_served(self, role: str, model: str, served_by: str) -> None:
        if served_by:
            names = self._served[role, model]
            if (others := names - {served_by}) and not self._settings.allow_model_change:
                raise ModelChanged(
                    f"The model behind {model} has changed from {listed(sorted(others))} to {served_by}, so its scores "
                    "would not compare. Serve the earlier one again, start a new run, or mix their answers with "
                    "--allow-model-change."
                )
            names.add(served_by)

    def watch(self, call: Call) -> None:
        """Stops the run if a role's model changes, or its answers are unusable too often for it to be chance."""
        self.note_served(call.role, call.model, call.served_by)
        self.skipped.pop(call.key, None)
        if call.finish in WRITTEN and call.phase != CHECK:
            self.answered_roles.add(call.role)
        tally, unusable = self._answers[call.role, call.model], UNUSABLE in call.faults
        tally[unusable] += 1
        total = tally.total()
        tolerated = self._settings.stop_unusable * total + math.sqrt(total)
        if unusable and total >= _FEWEST_ANSWERS_TO_JUDGE and tally[True] > tolerated:
            raise RunStopped(
                f"{tally[True]} of the {call.role}'s {total} answers were unusable, such as this one "
                f"({call.faults.split()[0]}): {one_line(call.text, 200)!r}. {unusable_fix(call)}, or score "
                "them as misses with --stop-unusable 1, a flag of resume too."
            )

    def warnings(self) -> Iterator[str]:
        for role, cause in dict(self.skipped.values()).items():
            yield (
                f"{self.unanswered[role]:,} of the {role}'s requests kept failing ({cause}), and were left out. "
                "A resume tries them again."
            )
        for (role, model), names in sorted(self._served.items()):
            if len(names) > 1:
                yield f"The {role}'s answers mix {listed(sorted(names))}, which were all served as {model}."
        for model, tokens in sorted(self.longest.items()):
            if tokens > self._settings.answer_tokens:
                yield (
                    f"{model} billed up to {tokens:,} tokens for an answer, which is more than --answer-tokens. Set "
                    "reasoning_effort or token_limit in --request-options, so that the limit holds."
                )
        for model in sorted(self.above_list):
            yield f"{model} billed more than its listed price. The usage gives its bill; a dry run needs --price."
