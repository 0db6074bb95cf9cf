"""The prompt as a genome: its rules, its variation by language models, and its export format."""

from evorec.prompts._brood import written
from evorec.prompts._chat_variation import ChatVariation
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
from evorec.prompts._region_variation import RegionVariation, TemplateRules, context_of
from evorec.prompts._rules import DEFAULT_PROMPT, PromptRules
from evorec.prompts._shape import MOST_EXAMPLES, Shape, has_shape, read_shape
from evorec.prompts._shape_variation import ShapeVariation, shaped_flaw
from evorec.prompts._template import LISTS, Template, changeable_text, is_template, parse_template, placeholders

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
    "PromptRules",
    "RankerSettings",
    "RegionVariation",
    "Shape",
    "ShapeVariation",
    "Template",
    "TemplateRules",
    "as_the_data_spells_it",
    "changeable_text",
    "context_of",
    "has_shape",
    "is_template",
    "parse_template",
    "placeholders",
    "read_shape",
    "shaped_flaw",
    "written",
]
