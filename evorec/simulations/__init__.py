"""Training the agents, browsing sessions and objectives."""

from evorec.simulations._built_in import POSITION_BIAS, UNUSABLE_SHARE, built_in
from evorec.simulations._environment import BaseEnvironment
from evorec.simulations._evaluation import TRANSCRIBED_USERS, Evaluator, PromptProblem, ScoreTable
from evorec.simulations._fidelity import (
    ODDS,
    Agents,
    Agreement,
    RankingProbe,
    Reversed,
    gains,
    ndcg_estimates,
    rank_correlation,
    target_rank,
    taste,
    taste_scores,
    unbeaten_controls,
)
from evorec.simulations._objective import Need, Objective, needs_agents, needs_of, scaled, unscaled
from evorec.simulations._records import Outcome, Page, Session, Step
from evorec.simulations._simulator import Done, Executor, Job, Models, Simulator
from evorec.simulations._training import ROUNDS, Ablation, TrainingStep, plan_steps, train, trainees
from evorec.simulations._trial import Trial, moved
from evorec.simulations._world import Contender, World

__all__ = [
    "ODDS",
    "POSITION_BIAS",
    "ROUNDS",
    "TRANSCRIBED_USERS",
    "UNUSABLE_SHARE",
    "Ablation",
    "Agents",
    "Agreement",
    "BaseEnvironment",
    "Contender",
    "Done",
    "Evaluator",
    "Executor",
    "Job",
    "Models",
    "Need",
    "Objective",
    "Outcome",
    "Page",
    "PromptProblem",
    "RankingProbe",
    "Reversed",
    "ScoreTable",
    "Session",
    "Simulator",
    "Step",
    "TrainingStep",
    "Trial",
    "World",
    "built_in",
    "gains",
    "moved",
    "ndcg_estimates",
    "needs_agents",
    "needs_of",
    "plan_steps",
    "rank_correlation",
    "scaled",
    "target_rank",
    "taste",
    "taste_scores",
    "train",
    "trainees",
    "unbeaten_controls",
    "unscaled",
]
