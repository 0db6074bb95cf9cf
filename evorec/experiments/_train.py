"""The train command."""

from evorec.experiments._agents import AgentSource
from evorec.experiments._experiment import Experiment, Lab
from evorec.experiments._forecast import Calls
from evorec.experiments._plugins import Plugins
from evorec.experiments._settings import TrainSettings
from evorec.reports._results import TrainResult


class Train(Experiment[TrainSettings]):
    result_type = TrainResult

    def __init__(self, settings: TrainSettings, plugins: Plugins, revision: int) -> None:
        super().__init__(settings, plugins, revision)
        self._agents = AgentSource(settings, self.split, fold_in=True)
        self.warnings += self._agents.warnings

    def calls(self) -> list[Calls]:
        return self._agents.calls()

    async def run(self, lab: Lab) -> TrainResult:
        number, _ = await self._agents.snapshot(lab)
        steps = [step for steps in self._agents.rounds for step in steps]
        return TrainResult(
            agents=str(lab.folder / "agents.db"),
            snapshot=number,
            users=len({step.user for step in steps}),
            interactions=len(steps),
            first_choice=lab.run.fact("first_choice"),
        )
