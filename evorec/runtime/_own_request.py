"""What a run's prompts are sent in: evorec's request, the user's template, or their pipeline."""

import json
from collections.abc import Iterator
from statistics import fmean

from pydantic_core import from_json

from evorec.data import Split
from evorec.errors import InputError
from evorec.prompts import (
    LISTS,
    PLACEHOLDER,
    ItemFormat,
    as_the_data_spells_it,
    fields,
    parse_template,
    refuse_expressions,
)
from evorec.runtime._forecast import OwnRequest
from evorec.settings import FOR_TEMPLATES, RankingSettings, flag
from evorec.text import one_line

_SAMPLED_ITEMS = 2000


def refuse_placeholders(prompts: tuple[str, ...]) -> None:
    for prompt in prompts:
        if held := [each[0] for each in PLACEHOLDER.finditer(prompt) if each["name"] in LISTS]:
            raise InputError(
                f"The prompt holds {held[0]}, which would be sent as it stands, inside evorec's own request. If it "
                "is your whole request, put it in a file, mark what may change with <evolve>, and use --template FILE."
            )


def settled(templates: tuple[str, ...], ranking: RankingSettings, split: Split) -> dict[str, str]:
    """Refuses what cannot work, and gives the settings that must change to suit the data."""
    if not templates:
        if given := [name for name in FOR_TEMPLATES if getattr(ranking, name) is not None]:
            raise InputError(f"{flag(given[0])} describes a request of your own. Give that with --template FILE.")
        return {}
    for source in templates:
        parse_template(source)
        refuse_expressions(source, "The template")
    changes = {"answer_schema": _schema(ranking.answer_schema, ranking.answer_key)} if ranking.answer_schema else {}
    if ranking.item_format is not None:
        items = split.dataset.item_attributes
        changes["item_format"] = as_the_data_spells_it(ranking.item_format, ranking.answer, items)
    return changes


def template_warnings(templates: tuple[str, ...], ranking: RankingSettings, split: Split) -> Iterator[str]:
    columns = split.dataset.user_attributes.names
    for template in map(parse_template, templates):
        filled = fields("".join(template.messages(columns)))
        if "history" not in filled:
            yield "A template has no {history}, so the model will know nothing of the user's past."
        for each in PLACEHOLDER.finditer(template.source):
            if each["name"] not in filled:
                yield (
                    f"{each[0]} is sent as it stands. A template may name history, candidates, remarks and the users' "
                    f"columns ({one_line(', '.join(columns), 100) or 'none'}), in the braces that candidates has."
                )
    if templates and (ranking.show, ranking.strategy) != ("cards", "plain"):
        yield "--show and --strategy do not change a template. Use --item-format."


def reads_attributes(templates: tuple[str, ...], ranking: RankingSettings) -> bool:
    named = {each["name"] for source in templates for each in PLACEHOLDER.finditer(source)}
    return bool(named.difference(LISTS) or ItemFormat.of(ranking.item_format, ranking.answer).columns)


def measure(templates: tuple[str, ...], ranking: RankingSettings, split: Split) -> OwnRequest | None:
    if not templates:
        return None
    items = split.items(range(0, split.item_count, 1 + split.item_count // _SAMPLED_ITEMS))
    lines = [len(line.encode()) + 1 for line in ItemFormat.of(ranking.item_format, ranking.answer).candidates(items)]
    size = max(len(source.encode()) for source in templates) + len(ranking.answer_schema or "")
    return OwnRequest(size, fmean(lines), max(lines))


def _schema(text: str, key: str | None) -> str:
    """The schema itself, also where the file wraps it as OpenAI's response_format does."""
    try:
        schema = from_json(text)
    except ValueError as error:
        raise InputError(f"--answer-schema is not valid JSON ({one_line(str(error), 80)}). Correct it.") from None
    for wrapper in ("json_schema", "schema"):
        schema = schema.get(wrapper, schema) if isinstance(schema, dict) else schema
    if not isinstance(schema, dict) or not schema.keys() & {"type", "properties", "$ref", "anyOf"}:
        raise InputError('--answer-schema holds no JSON schema. Give one such as {"type": "object", ...}.')
    if key and json.dumps(key.rpartition(".")[2]).lower() not in json.dumps(schema).lower():
        raise InputError(f"--answer-schema has no {one_line(key, 40)!r}. Correct --answer-key, or leave it out.")
    return json.dumps(schema)
