"""The prompt as a genome: its rules, its variation by language models, and its export format."""

from evorec.prompts._chat_variation import ChatVariation
from evorec.prompts._export_format import EXPORT_NAME, VERSION, Evidence, ExportFile, Header, RankerSettings, Template
from evorec.prompts._local_variation import LocalVariation
from evorec.prompts._rules import DEFAULT_PROMPT, PromptRules

__all__ = [
    "DEFAULT_PROMPT",
    "EXPORT_NAME",
    "VERSION",
    "ChatVariation",
    "Evidence",
    "ExportFile",
    "Header",
    "LocalVariation",
    "PromptRules",
    "RankerSettings",
    "Template",
]
