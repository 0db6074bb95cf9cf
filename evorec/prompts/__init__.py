"""Prompts and templates, the answers to them, their variation, and their export format."""

from evorec.prompts._chat_variation import ChatVariation
from evorec.prompts._default import default_prompt
from evorec.prompts._export_format import (
    EXPORT_NAME,
    PLAIN_VERSION,
    VERSION,
    Evidence,
    ExportedRequest,
    ExportFile,
    Header,
    RankerSettings,
)
from evorec.prompts._item_format import ItemFormat, as_the_data_spells_it
from evorec.prompts._listed_answer import STRAY, ListReader
from evorec.prompts._local_variation import LocalVariation
from evorec.prompts._prompt import MOST_EXAMPLES, Prompt, changeable_text, parse_prompts
from evorec.prompts._rules import DEFAULT_PROMPT, PromptRules
from evorec.prompts._template import LISTS, Template, is_template, parse_template, placeholders
from evorec.prompts._variation import PromptVariation, context_of, written

__all__ = [
    "DEFAULT_PROMPT",
    "EXPORT_NAME",
    "LISTS",
    "MOST_EXAMPLES",
    "PLAIN_VERSION",
    "STRAY",
    "VERSION",
    "ChatVariation",
    "Evidence",
    "ExportFile",
    "ExportedRequest",
    "Header",
    "ItemFormat",
    "ListReader",
    "LocalVariation",
    "Prompt",
    "PromptRules",
    "PromptVariation",
    "RankerSettings",
    "Template",
    "as_the_data_spells_it",
    "changeable_text",
    "context_of",
    "default_prompt",
    "is_template",
    "parse_prompts",
    "parse_template",
    "placeholders",
    "written",
]
