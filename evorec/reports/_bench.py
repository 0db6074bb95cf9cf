"""Whether evolution beat the controls."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from statistics import fmean

from evorec.metrics import Estimate, paired_estimate, signed
from evorec.reports._bench_tables import HEADINGS, cells
from evorec.reports._document import Document, Section, Table, Tone, capitalised, clauses, describe
from evorec.results import BenchResult
from evorec.text import listed

Volumes = Mapping[str, Mapping[int, float]]  # each method's validation hypervolume by seed
BENCH_CONTROLS = {
    "random search": "random search",
    "seed prompt": "the seed prompt",
    "shuffle": "a shuffle",
    "MostPop": "MostPop",
}


@describe.register
def _bench(result: BenchResult) -> Document:
    """A method wins an instance only if it significantly beats every control, which one seed cannot show."""
    instances: dict[int, dict[str, dict[int, float]]] = defaultdict(lambda: defaultdict(dict))
    for run in result.runs:
        instances[run.instance][run.method][run.seed] = run.validation_hypervolume
    one_seed = len({run.seed for run in result.runs}) == 1
    unbeaten: dict[str, list[int]] = defaultdict(list)
    won, details = list[int](), []
    for instance, volumes in instances.items():
        means = {method: fmean(by_seed.values()) for method, by_seed in volumes.items()}
        controls = sorted((name for name in means if name in BENCH_CONTROLS), key=means.__getitem__, reverse=True)
        methods = [name for name in means if name not in BENCH_CONTROLS]
        if not methods:
            continue
        best = max(methods, key=means.__getitem__)
        ahead = [name for name in controls if means[name] >= means[best]]
        leads = {name: _lead(volumes, best, name, len(methods)) for name in controls}
        unclear = [name for name in controls if leads[name].low <= 0]
        for name in ahead:
            unbeaten[name].append(instance)
        shown = {name: f"{BENCH_CONTROLS[name]} ({means[name]:.3f})" for name in controls}
        leader = f"{best} ({means[best]:.3f})"
        if ahead:
            said = f"the methods reached {means[best]:.3f}, no more than {listed(map(shown.__getitem__, ahead))}"
        elif one_seed:
            said = f"the methods reached {means[best]:.3f}, against {listed(shown.values())}"
        else:
            gaps = listed(f"{BENCH_CONTROLS[name]} by {signed(leads[name])}" for name in unclear or controls)
            said = f"{leader} has the highest mean, {'but does not clearly beat' if unclear else 'and beats'} {gaps}"
            won += [] if unclear else [instance]
        details.append(f"Instance {instance}, in validation hypervolume: {said}.")

    def where(some: Sequence[int]) -> str:
        return "" if len(instances) == 1 else f" on {len(some)} of {len(instances)} instances"

    claims = []
    if won:
        claims.append(f"evolution beats every control{where(won)}")
    if unbeaten:
        control = "random search" if "random search" in unbeaten else max(unbeaten, key=lambda n: len(unbeaten[n]))
        claims.append(f"{BENCH_CONTROLS[control]} matched or beat every method{where(unbeaten[control])}")
    if one_seed:
        claims.append("one seed cannot name a winner")
        details.append("Another seed may reverse any of these gaps. Run several, as with --seeds 0,1,2,3,4.")
    headline = clauses(claims) or "no method clearly beats every control"
    tone: Tone = "good" if len(won) == len(instances) else "mixed" if won else "bad" if unbeaten else "neutral"
    details.append(
        "Hypervolume (HV) is one number for a set of trade-offs, from 0 to 1: the larger, the better the set. "
        "Validation HV comes from sessions that no search saw."
    )
    return Document(capitalised(headline), tone, details, list(_sections(result)))


def _lead(volumes: Volumes, method: str, control: str, methods: int) -> Estimate:
    """Paired over seeds, with Bonferroni's correction because the method was picked as the best."""
    seeds = volumes[method]
    return paired_estimate(list(seeds.values()), [volumes[control][seed] for seed in seeds], tail=0.025 / methods)


def _sections(result: BenchResult) -> Iterator[Section]:
    spread = "Each is the mean ± the standard deviation over seeds." * (len(result.runs) > len(result.rows))
    for instance, its in groupby(sorted(result.rows, key=lambda row: row.instance), lambda row: row.instance):
        rows = list(its)
        table = Table((row.method, dict(zip(HEADINGS[2:], cells(row)[2:], strict=True))) for row in rows)
        yield Section(
            f"instance-{instance}",
            f"Instance {instance} {rows[0].data}, for {listed(rows[0].objectives)}",
            [table, spread],
        )
