"""Every setting, and reading them from flags, keywords and TOML. It imports nothing heavy, so `--help` is instant."""

from evorec.settings._base import PYTHON_ONLY, Settings
from evorec.settings._commands import (
    CHANGEABLE,
    RUN_SETTINGS,
    AskSettings,
    AudienceName,
    AuditSettings,
    BenchSettings,
    CallsSettings,
    EnvironmentSettings,
    EvolveSettings,
    ExamplesSettings,
    ExportSettings,
    FidelitySettings,
    MemorySettings,
    OnlineSettings,
    Probe,
    ProbeSettings,
    RunSettings,
    SimulateSettings,
    TrainSettings,
)
from evorec.settings._data import DataSettings, DateOrder
from evorec.settings._endpoints import NO_KEY, VENDOR_HOSTS, Endpoint, ModelSpec, is_at, is_vendors, usual_key_variable
from evorec.settings._files import FOR_TEMPLATES, config_text, read_config, read_text, with_files
from evorec.settings._models import DEFAULT_ENCODER, ENDPOINT_SETTINGS, ROLES, Answering, ModelSettings, Role
from evorec.settings._named_keys import refuse_unnamed_keys, refuse_untrusted, remember_keys
from evorec.settings._parsing import flag, parse, refuse_unknown, suggestion
from evorec.settings._releases import upgraded
from evorec.settings._request_options import OMIT, RequestOptions
from evorec.settings._search import AlgorithmName, ChoiceSettings, ProtocolName, SearchSettings
from evorec.settings._simulation import AgentSettings, AnswerKind, RankingSettings, RoundSettings, SessionSettings
