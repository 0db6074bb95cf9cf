"""Prompts, the requests that carry them, the answers to those, and their variation."""

from evorec.prompts._answers import STRAY, list_key, read_answer
from evorec.prompts._chat_variation import ChatVariation
from evorec.prompts._default import default_prompt
from evorec.prompts._edits import PromptEdits, with_rewordings
from evorec.prompts._item_format import ItemFormat, as_the_data_spells_it
from evorec.prompts._local_variation import LocalVariation
from evorec.prompts._placeholders import PLACEHOLDER, escaped, fields, filled, refuse_expressions
from evorec.prompts._prompt import MOST_EXAMPLES, Prompt, changeable_text, parse_prompts
from evorec.prompts._request import Phrases, Request, TitlesAnswer, built_in_request, own_request
from evorec.prompts._rules import DEFAULT_PROMPT, PromptRules
from evorec.prompts._template import LISTS, message_parts, parse_template
from evorec.prompts._titles import TitleIndex
from evorec.prompts._variation import PromptVariation, context_of
