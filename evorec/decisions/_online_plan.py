"""How large an online test of a prompt must be, from a run's stored scores."""

import numpy as np

from evorec.metrics import users_to_decide
from evorec.results import EvolveResult, OnlinePlan, Serving
from evorec.runs import Run, measure_column
from evorec.simulations import Contender

_CHANCES = ("engagement", "liking")  # of a click, around which the real clicks vary
_OUTCOMES = (*_CHANCES, "accuracy", "hr", "click_rate")


def online_plan(run: Run, result: EvolveResult, prompt_id: int) -> OnlinePlan | None:
    """For the first measure that users could show online, preferably one that gains. The seed has no plan."""
    prompt = next((each for each in result.front if each.id and each.id == prompt_id), None)
    if prompt is None:
        return None
    names = [name for name in (*result.objectives, *prompt.test) if name in _OUTCOMES or name.startswith("value:")]
    if not names:
        return None
    name = min(names, key=lambda name: prompt.difference[name].low <= 0)
    forecast = prompt.difference[name]
    gain = forecast.mean if forecast.mean > 0 else result.margins.get(name, 0)
    arms = [run.scores("prompt", each.prompt, "test", ()) for each in (result.seed, prompt)]
    if any(measure_column(name) not in each for each in arms):  # with no stored scores there is no variance to plan by
        return None
    scores = np.concatenate([each[measure_column(name)].drop_nulls().to_numpy() for each in arms])
    if name in _CHANCES:  # clicks are counted as Poisson, with each place looked at as often as NDCG weighs it
        noise = scores.mean() / (1 / np.log2(np.arange(run.fact("settings")["top_k"]) + 2)).sum()
        between, within = scores.var() + noise, noise
    else:
        between, within = scores.var(), (scores**2).mean()
    if not (gain and between):
        return None
    attempts = [each for each in run.journal.attempts() if each.role == "recommender" and each.phase == "test"]
    # Release 0.1 did not record which prompt a charge was for.
    own = [each for each in attempts if each.id.startswith(Contender("prompt", prompt.prompt).account)] or attempts
    return OnlinePlan(
        prompt_id=prompt_id,
        measure=name,
        seed=result.seed.test[name].mean,
        forecast=forecast,
        gain=gain,
        ab_users=users_to_decide(gain, 4 * between),
        interleaved_users=users_to_decide(gain / 2, within),  # each prompt fills half of the list
        serving=Serving.of(own, run.fact("settings")["shuffles"]),
    )
