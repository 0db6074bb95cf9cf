"""A run's life: starting and resuming it, its estimate, its budget, its models and where its work is done."""

from evorec.runtime._agent_source import AgentSource, save_snapshot
from evorec.runtime._budget import BudgetController
from evorec.runtime._experiment import Experiment, RunContext, load_split
from evorec.runtime._forecast import ANY_MODEL, Calls, agent_calls, rankings
from evorec.runtime._lifecycle import Runner, with_snapshot_pinned
from evorec.runtime._local_executor import LocalExecutor
from evorec.runtime._model_factory import ModelFactory, answering
from evorec.runtime._objectives import choose_objectives
from evorec.runtime._plugins import PREFIX, Plugins, plugged
from evorec.runtime._response_check import ResponseCheck, lost_to_controls
from evorec.runtime._searching import check_budget, check_seed_templates, longest_prompt, make_search, operator_calls
from evorec.runtime._serving_cost import SERVING_OBJECTIVES, RequestLimits
from evorec.runtime._trial_cost import TrialCost

__all__ = [
    "ANY_MODEL",
    "PREFIX",
    "SERVING_OBJECTIVES",
    "AgentSource",
    "BudgetController",
    "Calls",
    "Experiment",
    "LocalExecutor",
    "ModelFactory",
    "Plugins",
    "RequestLimits",
    "ResponseCheck",
    "RunContext",
    "Runner",
    "TrialCost",
    "agent_calls",
    "answering",
    "check_budget",
    "check_seed_templates",
    "choose_objectives",
    "load_split",
    "longest_prompt",
    "lost_to_controls",
    "make_search",
    "operator_calls",
    "plugged",
    "rankings",
    "save_snapshot",
    "with_snapshot_pinned",
]
