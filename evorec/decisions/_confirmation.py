"""A front's scores on the test users, as the result of an evolve run."""

from collections.abc import Mapping, Sequence
from typing import get_args

import numpy as np
from numpy.typing import NDArray

from evorec.decisions._comparison import no_reranking
from evorec.decisions._criteria import Criteria, Shortlist
from evorec.decisions._segments import Group, segments
from evorec.decisions._wording import carry_over, no_reranking_line, segment_losses, summary
from evorec.evaluation import ScoreTable
from evorec.evolution import SEED, Archive
from evorec.metrics import Estimate, Verdict, hypervolume, judge, margin_of
from evorec.prompts import Prompt
from evorec.results import EvolveResult, FrontPrompt, Hypervolumes, RealCheck, ScoredPrompt


def confirm(
    criteria: Criteria,
    archive: Archive[Prompt],
    shortlist: Shortlist,
    table: ScoreTable,
    on_search: Mapping[int, dict[str, float]],
    baselines: Sequence[str],
    real: RealCheck | None,
    groups: Sequence[Group],
) -> EvolveResult:
    """The table's rows are the seed, the front and the baselines. Its first measures are those that were searched."""
    measures, ids, margin = table.measures, list(shortlist.front), criteria.settings.margin
    rows = {name: row for row, name in enumerate(baselines, len(ids) + 1)}
    searched = measures[: len(archive.problem.objectives)]
    seed = ScoredPrompt(prompt=str(archive[SEED].genome), test=table.estimates(0))
    margins = {o.name: margin_of(margin, o.bounds, seed.test[o.name].mean) for o in measures}
    spans = np.array([o.bounds[1] - o.bounds[0] for o in measures])
    values = table.scaled(measures)
    judgement = judge(
        values[1 : len(ids) + 1],
        values[0],
        len(searched),
        np.array(list(margins.values())) / spans,
        ids.index(shortlist.chosen) if shortlist.chosen else None,
        [each.heavy_tailed for each in measures],
    )

    def scored(place: int, each: int) -> FrontPrompt:
        by_group, verdict = segments(table, place + 1, groups) if each != SEED else [], judgement.of(place)
        prompt = FrontPrompt(
            segments=by_group,
            id=each,
            prompt=str(archive[each].genome),
            test=table.estimates(place + 1),
            search=on_search[each],
            difference={o.name: difference(place, at) for at, o in enumerate(measures)},
            verdict="trade_off" if verdict == "improved" and segment_losses(by_group) else verdict,
            gains=named(judgement.gains[place]),
            price=named(judgement.risks[place]),
            losses=named(judgement.losses[place]),
        )
        # The seed is known to equal itself, however few users say so.
        same = {"difference": dict.fromkeys(margins, Estimate(mean=0, low=0, high=0)), "price": []}
        return prompt.model_copy(update=same) if each == SEED else prompt

    def difference(place: int, at: int) -> Estimate:
        """The interval that decided, in the measure's own units."""
        unit = spans[at] if measures[at].maximise else -spans[at]
        mean = float((table.values[place + 1, :, at] - table.values[0, :, at]).mean())
        ends = (mean, judgement.low[place, at] * unit, judgement.high[place, at] * unit)
        return Estimate(mean=mean, low=min(ends), high=max(ends))

    def named(flags: NDArray[np.bool_]) -> list[str]:
        return [o.name for o, flag in zip(measures, flags, strict=True) if flag]

    front = [scored(place, each) for place, each in enumerate(ids)]
    over_shuffle = table.differences(0, rows["random"]) if "random" in rows else {}
    blind = [o.name for o in searched if o.is_simulated and over_shuffle[o.name].low <= 0 <= over_shuffle[o.name].high]
    recommended = criteria.confirm(shortlist.chosen, front, seed, margins, real, blind)
    shipped = ids.index(recommended.id) + 1 if recommended.id else 0
    objectives = [o.name for o in searched]
    unranked = (
        no_reranking(table, rows["retriever"], (0, shipped), shipped, objectives) if "retriever" in rows else None
    )
    rivals = f"the seed and prompt {recommended.id}" if recommended.id else "the seed"
    means = values[..., : len(searched)].mean(axis=1)
    return EvolveResult(
        verdict=front[ids.index(recommended.id)].verdict
        if recommended.id
        else min((each.verdict for each in front), key=get_args(Verdict).index),
        summary=no_reranking_line(unranked, rivals) + summary(front, recommended),
        no_reranking=unranked,
        recommended=recommended,
        choice=shortlist.chosen,
        front=front,
        seed=seed,
        baselines=[ScoredPrompt(prompt=name, test=table.estimates(row)) for name, row in rows.items()],
        objectives=objectives,
        minimised=table.minimised,
        knee=shortlist.knee,
        hypervolume=Hypervolumes(
            search=hypervolume([archive[each].mean() for each in ids]),
            test=hypervolume(means[1 : len(ids) + 1]),
            seed=hypervolume(means[:1]),
        ),
        margin=margin,
        margins=margins,
        real_engagement=real,
        detectable_gain=dict(zip(margins, (judgement.detectable * spans).tolist(), strict=True)),
        carry_over=carry_over(front, next((o.name for o in searched if o.is_simulated), None)),
        test_users=values.shape[1],
    )
