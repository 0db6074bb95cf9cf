"""Whether evolution beat the controls."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from statistics import fmean, stdev

from evorec.metrics import t_quantile
from evorec.reports._finding import Finding, Tone, clauses
from evorec.results import (
    BenchResult,
)
from evorec.text import listed

Volumes = Mapping[str, Mapping[int, float]]  # each method's validation hypervolume by seed
BENCH_CONTROLS = {
    "random search": "random search",
    "seed prompt": "the seed prompt",
    "shuffle": "a shuffle",
    "MostPop": "MostPop",
}


def bench_finding(result: BenchResult) -> Finding:
    """A method wins an instance only if it surely beats every control, which one seed cannot show."""
    instances: dict[int, dict[str, dict[int, float]]] = defaultdict(lambda: defaultdict(dict))
    for run in result.runs:
        instances[run.instance][run.method][run.seed] = run.validation_hypervolume
    one_seed = len({run.seed for run in result.runs}) == 1
    unbeaten: dict[str, list[int]] = defaultdict(list)
    won, details = [], []
    for instance, volumes in instances.items():
        means = {method: fmean(by_seed.values()) for method, by_seed in volumes.items()}
        controls = sorted((name for name in means if name in BENCH_CONTROLS), key=means.__getitem__, reverse=True)
        methods = [name for name in means if name not in BENCH_CONTROLS]
        if not methods:
            continue
        best = max(methods, key=means.__getitem__)
        ahead = [name for name in controls if means[name] >= means[best]]
        unsure = [name for name in controls if not _surely_leads(volumes, best, name, len(methods))]
        for name in ahead:
            unbeaten[name].append(instance)
        shown = {name: f"{BENCH_CONTROLS[name]} ({means[name]:.3f})" for name in controls}
        leader = f"{best} ({means[best]:.3f})"
        if ahead:
            said = f"the methods reached {means[best]:.3f}, no more than {listed(map(shown.__getitem__, ahead))}"
        elif one_seed:
            said = f"the methods reached {means[best]:.3f}, against {listed(shown.values())}"
        elif unsure:
            said = f"{leader} has the highest mean, but does not surely beat "
            said += listed(map(shown.__getitem__, unsure), "or")
        else:
            said = f"{leader} has the highest mean, and surely beats {listed(shown.values())}"
            won.append(instance)
        details.append(f"Instance {instance}, in validation hypervolume: {said}.")

    def where(some: Sequence[int]) -> str:
        return "" if len(instances) == 1 else f" on {len(some)} of {len(instances)} instances"

    claims = []
    if won:
        claims.append(f"evolution surely beats every control{where(won)}")
    if unbeaten:
        control = "random search" if "random search" in unbeaten else max(unbeaten, key=lambda n: len(unbeaten[n]))
        claims.append(f"{BENCH_CONTROLS[control]} matched or beat every method{where(unbeaten[control])}")
    if one_seed:
        claims.append("one seed cannot name a winner")
        details.append("Another seed may reverse any of these gaps. Run several, as with --seeds 0,1,2,3,4.")
    headline = clauses(claims) or "no method surely beats every control"
    tone: Tone = "good" if len(won) == len(instances) else "mixed" if won else "bad" if unbeaten else "neutral"
    return Finding(headline[0].upper() + headline[1:], tone, details)


def _surely_leads(volumes: Volumes, method: str, control: str, methods: int) -> bool:
    """A paired t test over seeds, with Bonferroni's correction because the method was picked as the best."""
    gaps = [volume - volumes[control][seed] for seed, volume in volumes[method].items()]
    if len(gaps) < 2:
        return False
    return fmean(gaps) > t_quantile(1 - 0.025 / methods, len(gaps) - 1) * stdev(gaps) / math.sqrt(len(gaps))
