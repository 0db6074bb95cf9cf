"""The share of mutmut's mutants that the tests of the objectives, selection, pooling and verdict kill.

Needs `pip install 'mutmut>=3.10,<4'`. It works on a scratch copy, and leaves the clone alone.
"""

import argparse
import json
import os
import resource
import shutil
import subprocess
import sys
from contextlib import chdir
from pathlib import Path

import tomli_w

from benchmarks._shared import ROOT, scratch

MUTATED = (
    "evorec/evaluation/_built_in.py",
    "evorec/evaluation/_objective.py",
    "evorec/metrics/_ranking.py",
    "evorec/evolution/_selection.py",
    "evorec/evolution/_nsga2.py",
    "evorec/evolution/_moead.py",
    "evorec/evolution/_ibea.py",
    "evorec/metrics/_fronts.py",
    "evorec/evolution/_pooling.py",
    "evorec/metrics/_verdict.py",
    "evorec/metrics/_paired.py",
)
TESTS = (
    "tests/evaluation/test_measures.py",
    "tests/evolution/test_selection.py",
    "tests/evolution/test_fronts.py",
    "tests/evolution/test_pooling.py",
    "tests/evolution/test_verdict.py",
    "tests/evolution/test_paired.py",
)

# Stands in for the suite's own, which imports the command line. Shrinking a failure would only cost time,
# and a mutant that fills an endless list must not take the machine's memory.
CONFTEST = """
import resource

from hypothesis import Phase, settings

resource.setrlimit(resource.RLIMIT_DATA, (2 << 30, 2 << 30))
settings.register_profile(
    "mutants", derandomize=True, deadline=None, max_examples=60, database=None, phases=[Phase.explicit, Phase.generate]
)
settings.load_profile("mutants")
"""
FATES = {0: "survived", 1: "killed", 33: "reached by no test", -24: "timed out", 36: "timed out"}  # by exit code


def mutate(folder: Path, modules: list[str]) -> None:
    for package in ("evorec", "tests", "benchmarks"):
        shutil.copytree(ROOT / package, folder / package, ignore=shutil.ignore_patterns("__pycache__"))
    (folder / "tests" / "conftest.py").write_text(CONFTEST)
    mutmut = {
        "source_paths": ["evorec"],
        "only_mutate": modules,
        "also_copy": ["benchmarks"],
        "pytest_add_cli_args_test_selection": TESTS,
        "pytest_add_cli_args": ["--import-mode=importlib", "--assert=plain", "--tb=no", "-p", "no:cacheprovider"],
        "timeout_multiplier": 4.0,
        "use_git_change_detection": False,
    }
    tools = {"mutmut": mutmut, "pytest": {"ini_options": {"pythonpath": ["."]}}}
    (folder / "pyproject.toml").write_text(tomli_w.dumps({"tool": tools}))
    quick = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "OPENBLAS_NUM_THREADS": "1", "PYTHONPATH": ""}
    command = [sys.executable, "-m", "mutmut", "run", "--max-children", "1"]
    done = subprocess.run(command, cwd=folder, env=os.environ | quick, capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(done.stdout[-3000:] + done.stderr)


def change(mutant: str, module: str) -> str:
    from mutmut.mutation.diff_apply import get_diff_for_mutant

    lines = get_diff_for_mutant(mutant, path=module).splitlines()[2:]
    return "\n".join(f"    {line[0]} {line[1:].strip()}" for line in lines if line.startswith(("+", "-")))


def report(modules: list[str]) -> None:
    """A mutant that never finishes is killed. One that no test reaches survives."""
    counts = {}
    for module in modules:
        codes = json.loads(Path("mutants", f"{module}.meta").read_text())["exit_code_by_key"]
        fates = {mutant: FATES.get(code, f"unclear, exit code {code}") for mutant, code in codes.items()}
        for mutant, fate in fates.items():
            if fate != "killed":
                print(f"{mutant}: {fate}\n{change(mutant, module)}")
        counts[module] = sum(fate in ("killed", "timed out") for fate in fates.values()), len(fates)
    counts["all"] = tuple(map(sum, zip(*counts.values(), strict=True)))
    for name, (killed, total) in counts.items():
        print(f"{name:<40} {killed:>4} / {total:<4} {killed / total:6.1%}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="*", help="parts of the modules' paths, such as moead (default: all)")
    only = parser.parse_args().only
    chosen = [module for module in MUTATED if not only or any(part in module for part in only)]
    if not chosen:
        parser.error(f"the modules are {', '.join(MUTATED)}")
    with scratch() as copy, chdir(copy):
        mutate(copy, chosen)
        report(chosen)
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    print(f"{usage.ru_utime + usage.ru_stime:.0f} s of CPU")
