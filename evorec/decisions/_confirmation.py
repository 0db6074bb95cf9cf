"""A front's scores on the test users, as the result of an evolve run."""

from collections.abc import Sequence
from statistics import fmean
from typing import get_args

import numpy as np
from numpy.typing import NDArray

from evorec.decisions._criteria import Criteria, Shortlist
from evorec.decisions._segments import Group, segments
from evorec.decisions._wording import carry_over, segment_losses, summary
from evorec.evolution import SEED, Archive
from evorec.metrics import Estimate, Verdict, hypervolume, judge, margin_of
from evorec.prompts import Prompt
from evorec.results import EvolveResult, FrontPrompt, Hypervolumes, RealCheck, ScoredPrompt
from evorec.settings import EvolveSettings
from evorec.simulations import Evaluator, ScoreTable, needs_agents


def confirm(
    criteria: Criteria,
    archive: Archive[Prompt],
    shortlist: Shortlist,
    table: ScoreTable,
    evaluator: Evaluator,
    settings: EvolveSettings,
    real: RealCheck | None,
    groups: Sequence[Group],
) -> EvolveResult:
    """The table's rows are the seed, the front and the baselines. Its first measures are those that were searched."""
    measures, ids, split = table.objectives, list(shortlist.front), evaluator.world.split
    searched = measures[: len(archive.problem.objectives)]
    seed = ScoredPrompt(prompt=str(archive[SEED].genome), test=table.estimates(0))
    margins = {o.name: margin_of(settings.choice.margin, o.bounds, seed.test[o.name].mean) for o in measures}
    spans = np.array([o.bounds[1] - o.bounds[0] for o in measures])
    values = table.scaled(measures)
    judgement = judge(
        values[1 : len(ids) + 1],
        values[0],
        len(searched),
        np.array(list(margins.values())) / spans,
        ids.index(shortlist.chosen) if shortlist.chosen else None,
    )

    def scored(place: int, each: int) -> FrontPrompt:
        text = str(archive[each].genome)
        rows = [
            row for user in met(each) if (row := evaluator.run.score("prompt", text, "search", split.user_id(user)))
        ]
        by_group, verdict = segments(table, place + 1, groups) if each != SEED else [], judgement.of(place)
        prompt = FrontPrompt(
            segments=by_group,
            id=each,
            prompt=text,
            test=table.estimates(place + 1),
            search={o.name: fmean(row.objectives[o.name] for row in rows) for o in measures},
            difference=table.differences(place + 1, 0),
            verdict="trade_off" if verdict == "improved" and segment_losses(by_group) else verdict,
            gains=named(judgement.gains[place]),
            price=named(judgement.risks[place]),
            losses=named(judgement.losses[place]),
        )
        # The seed is known to equal itself, however few users say so.
        same = {"difference": dict.fromkeys(margins, Estimate(mean=0, low=0, high=0)), "price": []}
        return prompt.model_copy(update=same) if each == SEED else prompt

    def met(each: int) -> list[int]:
        return [split.search[user] for group, user in archive[each].observations if group == "search"]

    def named(flags: NDArray[np.bool_]) -> list[str]:
        return [o.name for o, flag in zip(measures, flags, strict=True) if flag]

    front = [scored(place, each) for place, each in enumerate(ids)]
    recommended = criteria.confirm(shortlist.chosen, front, seed, margins, real)
    means = values[..., : len(searched)].mean(axis=1)
    return EvolveResult(
        verdict=front[ids.index(recommended.id)].verdict
        if recommended.id
        else min((each.verdict for each in front), key=get_args(Verdict).index),
        summary=summary(front, recommended),
        recommended=recommended,
        choice=shortlist.chosen,
        front=front,
        seed=seed,
        baselines=[
            ScoredPrompt(prompt=name, test=table.estimates(row))
            for row, name in enumerate(settings.baselines, len(ids) + 1)
        ],
        objectives=[o.name for o in searched],
        minimised=[o.name for o in measures if not o.maximise],
        knee=shortlist.knee,
        hypervolume=Hypervolumes(
            search=hypervolume([archive[each].mean("search") for each in ids]),
            test=hypervolume(means[1 : len(ids) + 1]),
            seed=hypervolume(means[:1]),
        ),
        margin=settings.choice.margin,
        margins=margins,
        real_engagement=real,
        detectable_gain=dict(zip(margins, (judgement.detectable * spans).tolist(), strict=True)),
        carry_over=carry_over(front, next((o.name for o in searched if needs_agents([o])), None)),
        test_users=values.shape[1],
    )
