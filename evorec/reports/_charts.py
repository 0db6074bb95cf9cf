"""What each chart shows, as plain data. templates/charts.js turns it into Plotly's traces."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from evorec.audit import Findings
from evorec.evaluation import ResponseScores
from evorec.metrics import Estimate
from evorec.reports._bench import BENCH_CONTROLS
from evorec.reports._front import Entry
from evorec.results import BenchResult, EvolveResult, ScoredPrompt
from evorec.runs import GenerationRow
from evorec.text import one_line

Chart = dict[str, Any]
Series = Mapping[str, Mapping[Any, Estimate]]  # each label's estimates along the x axis

_LABEL_LENGTH = 32


def front(result: EvolveResult, entries: Sequence[Entry]) -> Chart:
    """Any two measures against each other, or a row for each entry if there is only one."""
    measures = list(result.seed.test)
    points = [_point(entry, entry.test) for entry in entries]
    titles = {name: f"{name} ({'lower' if name in result.minimised else 'higher'} is better)" for name in measures}
    if len(measures) == 1:
        return {"kind": "rows", "points": points, "x": measures[0], "titles": titles}
    axes = {"measures": measures, "x": measures[0], "y": measures[1], "titles": titles}
    return {"kind": "scatter", "points": points, **axes}


def search_against_test(objective: str, entries: Sequence[Entry]) -> Chart:
    points = [
        _point(entry, {"search": _exact(entry.on_front.search[objective]), "test": entry.test[objective]})
        for entry in entries
        if entry.on_front
    ]
    titles = {"search": "on search users", "test": "on test users"}
    return {"kind": "scatter", "points": points, "x": "search", "y": "test", "titles": titles, "diagonal": True}


def rows(title: str, estimates: Iterable[tuple[str, Estimate | None]], *stressed: str) -> Chart:
    """A dot and its interval for each label. If some are `stressed`, the rest are drawn as their controls."""
    points = [
        {
            "label": one_line(label, _LABEL_LENGTH),
            "role": "front" if label in stressed or not stressed else "baseline",
            "values": {title: estimate.model_dump()},
        }
        for label, estimate in estimates
        if estimate
    ]
    return {"kind": "rows", "points": points, "x": title, "titles": {title: title}}


def measure(name: str, scored: Iterable[tuple[str, ScoredPrompt]]) -> Chart:
    return rows(name, ((label, each.test[name]) for label, each in scored))


def progress(generations: Sequence[GenerationRow]) -> Chart:
    """The estimate has no unit that a reader knows, so it is drawn as a multiple of its first value."""
    first = next((row.hypervolume for row in generations if row.hypervolume), 1.0)
    volumes = {row.rankings: _exact(row.hypervolume / first) for row in generations}
    return _curves("rankings spent", "times the first generation's", {"best prompts so far": volumes})


def history(audited: Mapping[str, Findings]) -> Chart:
    series = {
        label: {point.length: point.hr for point in each.history} for label, each in audited.items() if each.history
    }
    return _curves("most past items shown", "hit rate", series)


def position(audited: Mapping[str, Findings]) -> Chart:
    series = {
        label: {point.position: point.hr for point in each.position.curve}
        for label, each in audited.items()
        if each.position
    }
    return _curves("the real item's position among the candidates", "hit rate", series)


def by_round(name: str, followed: Iterable[tuple[str, ScoredPrompt]]) -> Chart:
    series = {
        label: {each.round: estimate for each in entry.rounds if (estimate := getattr(each, name))}
        for label, entry in followed
        if entry.rounds
    }
    return _curves("round", name, series)


def calibration(scores: Mapping[str, ResponseScores]) -> Chart:
    series = {
        name: {round(each.forecast, 3): each.observed for each in its.calibration} for name, its in scores.items()
    }
    ideal = {end: _exact(end) for end in (0.0, 1.0)}
    shown = {name: series[name] for name in ("agents", "linear") if series.get(name)}
    return _curves("chance of a like", "share really liked", {**shown, "perfect": ideal})


def bench(result: BenchResult, instance: int) -> Chart:
    """Each method's mean, with the range of its seeds."""
    estimates = []
    for row in result.rows:
        if row.instance == instance:
            runs = [run for run in result.runs if (run.instance, run.method) == (instance, row.method)]
            volumes = [run.validation_hypervolume for run in runs]
            spread = Estimate(mean=row.validation_hypervolume.mean, low=min(volumes), high=max(volumes))
            estimates.append((row.method, spread))
    return rows("validation hypervolume", estimates, *(name for name, _ in estimates if name not in BENCH_CONTROLS))


def _curves(x_title: str, y_title: str, series: Series) -> Chart:
    lines = [
        {"label": one_line(label, _LABEL_LENGTH), "x": list(line), "y": [each.model_dump() for each in line.values()]}
        for label, line in series.items()
    ]
    return {"kind": "curves", "lines": lines, "titles": {"x": x_title, "y": y_title}}


def _point(entry: Entry, values: Mapping[str, Estimate]) -> dict[str, Any]:
    return {
        "key": entry.key,
        "label": one_line(entry.label, _LABEL_LENGTH),
        "short": one_line(entry.short_label, _LABEL_LENGTH),
        "role": "recommended" if entry.recommended else entry.role,
        "values": {name: estimate.model_dump() for name, estimate in values.items()},
    }


def _exact(value: float) -> Estimate:
    return Estimate(mean=value, low=value, high=value)
