"""The train command."""

from typing import cast

from evorec.results import TrainResult
from evorec.runtime import AgentSource, Experiment, Plugins, RunContext
from evorec.settings import TrainSettings


class Train(Experiment[TrainSettings]):
    result_type = TrainResult
    needs_log = False

    def __init__(self, settings: TrainSettings, plugins: Plugins) -> None:
        super().__init__(settings, plugins)
        self._agents = self.planned(AgentSource(settings, settings.training, self.split, fold_in=True))
        self.warnings += self._agents.warnings

    async def run(self, context: RunContext) -> TrainResult:
        number, _ = await self._agents.snapshot(context.run, context.factory, context.progress)
        steps = [step for steps in self._agents.plan.choices for step in steps]
        return TrainResult(
            notes=self._agents.notes,
            agents=str(context.folder / "agents.db"),
            snapshot=cast(int, number),
            users=len({step.user for step in steps}),
            interactions=len(steps),
            first_choice=context.run.fact("first_choice"),
        )
