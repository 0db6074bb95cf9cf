"""Training the agents, browsing sessions and objectives."""

from evorec.simulations._built_in import POSITION_BIAS, UNUSABLE_SHARE, built_in
from evorec.simulations._calibration import CALIBRATION_PAGE
from evorec.simulations._controls import MOST_CONTROLS, Forecasts, control_forecasts
from evorec.simulations._environment import Visitors
from evorec.simulations._evaluation import TRANSCRIBED_USERS, Evaluator, PromptProblem, ScoreTable
from evorec.simulations._fidelity import (
    ODDS,
    Agents,
    Agreement,
    RankingProbe,
    Reversed,
    gains,
    ndcg_estimates,
    target_rank,
    taste,
    taste_scores,
    unbeaten_controls,
)
from evorec.simulations._goals import goal, is_goal
from evorec.simulations._long_run import ROUND_MEASURES, Curves, Round
from evorec.simulations._objective import Need, Objective, measured, needs_agents, needs_of, scaled, unscaled
from evorec.simulations._records import Impression, Outcome, Page, Session, Step
from evorec.simulations._response_fidelity import (
    JUDGED_PAGE,
    ByForecast,
    RealEngagement,
    ResponseScores,
    Served,
    judge_page,
    known_lists,
    losses_to_controls,
    real_engagement,
    response_scores,
    serve_known,
)
from evorec.simulations._rounds import Rounds, Trajectory, forked, remember
from evorec.simulations._simulator import Done, Executor, Job, Models, Simulator, singly
from evorec.simulations._training import CHOICE_ATTEMPTS, Ablation, completed, train
from evorec.simulations._training_plan import TrainingPlan, plan_training
from evorec.simulations._trial import Trial, moved
from evorec.simulations._visit_measures import (
    VISIT_MEASURES,
    assumptions,
    chance_of_leaving,
    genre_entropy,
    less_boredom,
    most_entropy,
    visit_measures,
)
from evorec.simulations._visits import BatchEnvironment, Visits, run_visits
from evorec.simulations._world import Contender, World

__all__ = [
    "CALIBRATION_PAGE",
    "CHOICE_ATTEMPTS",
    "JUDGED_PAGE",
    "MOST_CONTROLS",
    "ODDS",
    "POSITION_BIAS",
    "ROUND_MEASURES",
    "TRANSCRIBED_USERS",
    "UNUSABLE_SHARE",
    "VISIT_MEASURES",
    "Ablation",
    "Agents",
    "Agreement",
    "BatchEnvironment",
    "ByForecast",
    "Contender",
    "Curves",
    "Done",
    "Evaluator",
    "Executor",
    "Forecasts",
    "Impression",
    "Job",
    "Models",
    "Need",
    "Objective",
    "Outcome",
    "Page",
    "PromptProblem",
    "RankingProbe",
    "RealEngagement",
    "ResponseScores",
    "Reversed",
    "Round",
    "Rounds",
    "ScoreTable",
    "Served",
    "Session",
    "Simulator",
    "Step",
    "TrainingPlan",
    "Trajectory",
    "Trial",
    "Visitors",
    "Visits",
    "World",
    "assumptions",
    "built_in",
    "chance_of_leaving",
    "completed",
    "control_forecasts",
    "forked",
    "gains",
    "genre_entropy",
    "goal",
    "is_goal",
    "judge_page",
    "known_lists",
    "less_boredom",
    "losses_to_controls",
    "measured",
    "most_entropy",
    "moved",
    "ndcg_estimates",
    "needs_agents",
    "needs_of",
    "plan_training",
    "real_engagement",
    "remember",
    "response_scores",
    "run_visits",
    "scaled",
    "serve_known",
    "singly",
    "target_rank",
    "taste",
    "taste_scores",
    "train",
    "unbeaten_controls",
    "unscaled",
    "visit_measures",
]
