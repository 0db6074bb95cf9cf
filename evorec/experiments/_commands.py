"""The commands that make a run. Each experiment is named rather than imported, to keep `--help` instant."""

from typing import NamedTuple

from evorec.experiments._audit_settings import AuditSettings
from evorec.experiments._settings import (
    BenchSettings,
    EvolveSettings,
    FidelitySettings,
    RunSettings,
    SimulateSettings,
    TrainSettings,
)


class Command(NamedTuple):
    settings: type[RunSettings]
    experiment: str


COMMANDS = {
    "evolve": Command(EvolveSettings, "evorec.experiments._evolve:Evolve"),
    "simulate": Command(SimulateSettings, "evorec.experiments._simulate:Simulate"),
    "train": Command(TrainSettings, "evorec.experiments._train:Train"),
    "fidelity": Command(FidelitySettings, "evorec.experiments._fidelity:Fidelity"),
    "audit": Command(AuditSettings, "evorec.experiments._audit:Audit"),
    "bench": Command(BenchSettings, "evorec.experiments._bench:Bench"),
}
