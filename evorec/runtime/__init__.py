"""A run's life: starting and resuming it, its estimate, its budget, its models and where its work is done."""

from evorec.runtime._agent_source import AgentSource, save_snapshot, with_snapshot_pinned
from evorec.runtime._cluster import connect
from evorec.runtime._experiment import REVERSED, Experiment, RunContext, load_split
from evorec.runtime._forecast import ANY_MODEL, Calls, agent_calls, rankings
from evorec.runtime._local_executor import LocalExecutor
from evorec.runtime._model_factory import ModelFactory, answering
from evorec.runtime._plugins import PREFIX, TABLES, Plugins, plugged
from evorec.runtime._preflight import check_roles, preflight
