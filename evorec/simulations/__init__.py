"""Training the agents, browsing sessions and objectives."""

from evorec.simulations._calibration import CALIBRATION_PAGE
from evorec.simulations._controls import TRIVIAL_CONTROLS, Forecasts, control_forecasts
from evorec.simulations._environment import BaseEnvironment
from evorec.simulations._long_run import ROUND_MEASURES, Curves, Round
from evorec.simulations._records import Impression, Page, Session, Step
from evorec.simulations._rounds import Rounds, Trajectory, forked, remember
from evorec.simulations._simulator import Done, Executor, Job, Models, Simulator
from evorec.simulations._spread import spread_figures, spread_over
from evorec.simulations._training import CHOICE_ATTEMPTS, Ablation, completed, train
from evorec.simulations._training_plan import TrainingPlan, plan_training
from evorec.simulations._visit_measures import VISIT_MEASURES, assumptions, most_entropy, remarks_note, visit_measures
from evorec.simulations._visits import BatchEnvironment, Visits, run_visits
from evorec.simulations._word_of_mouth import Tip, WordOfMouth
from evorec.simulations._world import Contender, World
