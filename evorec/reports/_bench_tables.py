"""RSBench's tables, as rows of text, CSV and LaTeX."""

import csv
import io
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from statistics import fmean, stdev

from evorec.results import BenchRow, BenchRun, Spread
from evorec.runs import Run

HEADINGS = ("Instance", "Method", "Training HV", "Validation HV", "Seconds", "Tokens", "Variety")


def bench_rows(runs: Sequence[BenchRun], instances: Mapping[int, tuple[str, Sequence[str]]]) -> list[BenchRow]:
    groups: dict[tuple[int, str], list[BenchRun]] = defaultdict(list)
    for run in runs:
        groups[run.instance, run.method].append(run)
    rows = []
    for (instance, method), group in groups.items():
        trained = [run.train_hypervolume for run in group if run.train_hypervolume is not None]
        varieties = [run.variety for run in group if run.variety is not None]
        rows.append(
            BenchRow(
                instance=instance,
                data=instances[instance][0],
                objectives=list(instances[instance][1]),
                method=method,
                train_hypervolume=_spread(trained) if trained else None,
                validation_hypervolume=_spread([run.validation_hypervolume for run in group]),
                seconds=fmean(run.seconds for run in group),
                tokens=fmean(run.tokens for run in group),
                variety=fmean(varieties) if varieties else None,
            )
        )
    return rows


def cells(row: BenchRow) -> list[str]:
    """The row under `HEADINGS`."""
    return [
        f"{row.instance} {row.data}",
        row.method,
        _shown(row.train_hypervolume),
        _shown(row.validation_hypervolume),
        f"{row.seconds:.1f}",
        f"{row.tokens:,.0f}",
        "-" if row.variety is None else f"{row.variety:.2f}",
    ]


def write_tables(rows: Sequence[BenchRow], run: Run) -> None:
    writer = csv.writer(table := io.StringIO())
    volumes = ("train_hv", "train_sd", "validation_hv", "validation_sd")
    writer.writerow(["instance", "data", "objectives", "method", *volumes, "seconds", "tokens", "variety"])
    for row in rows:
        spreads = (row.train_hypervolume, row.validation_hypervolume)
        figures = [figure for each in spreads for figure in ((each.mean, each.sd) if each else (None, None))]
        subject = (row.instance, row.data, " ".join(row.objectives), row.method)
        writer.writerow([*subject, *figures, row.seconds, row.tokens, row.variety])
    run.write_file("bench.csv", table.getvalue())

    def latex(row: Sequence[str]) -> str:
        return (
            " & ".join(re.sub(r"[_&%$#{}]", r"\\\g<0>", re.sub(r"[\\^~]", " ", each)) for each in row).replace(
                "±", r"$\pm$"
            )
            + r" \\"
        )

    lines = [r"\begin{tabular}{llrrrrr}", r"\hline", latex(HEADINGS), r"\hline"]
    lines += [*(latex(cells(row)) for row in rows), r"\hline", r"\end{tabular}"]
    run.write_file("bench.tex", "\n".join(lines) + "\n")


def _spread(values: Sequence[float]) -> Spread:
    return Spread(mean=fmean(values), sd=stdev(values) if len(values) > 1 else None)


def _shown(spread: Spread | None) -> str:
    if spread is None:
        return "-"
    return f"{spread.mean:.4f}" + ("" if spread.sd is None else f" ± {spread.sd:.4f}")
