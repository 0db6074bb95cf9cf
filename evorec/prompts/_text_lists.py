"""The lists in a text: numbered, bulleted or bare lines, a table, or a run of names on one line."""

import itertools
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from evorec.prompts._entries import BARE_VALUE, FRACTION, LABELLED_VALUE, Candidates, Entry, named

RANKING = re.compile(
    r"(?i)rank|recommend|(?<![a-z])top|best|pick|result|order|sorted|answer|output|select|suggest|final"
)
SCORE = re.compile(r"(?i)score|relevance|rating|confidence|probab|likelihood|similarity|^(fit|match|stars)$")
MARKER = re.compile(
    r"(?i)[\s*#]{0,12}?(?:(?:rank |place )?#?\(?(?P<place>\d{1,4})(?:st|nd|rd|th)?\**"
    r"(?P<sign>\.(?!\d)|\)|:| [-–—=] |(?<=#\d) |(?<=#\d\d) )|[-*•+] )\s*"
)
_RANK_FIELD = re.compile(r"(?i)(final.?|new.?)?(rank(s|ing)?|position|place|order|priority|#)")
_NAME_FIELD = re.compile(
    r"(?i)(?<![a-z])(id|sku|asin|code|number|index|candidate|doc|item|product|title|name)|(?-i:Id)"
)
_SEPARATOR = re.compile(r"(-?>+|→|[,;](?: and | then )?| and | then | (?=\d+[.)] ))")
_MARKUP = re.compile(r"```\w*|<(\w+)>(?=\s*\n|<)|</?\w+>")
_HEADING = re.compile(
    r"(?i):\W{0,9}$|^\s*(#|\*\*)|^\W*(\w+ ){0,2}(rankings?|recommendations|picks|results|answer|notes)\W*$"
)
_PROSE = re.compile(r"(?i)[.!?]\W{0,9}$|^\s*(reason\w*|why|note|explanation|because|category|genres?|price): ")
_WORDS = re.compile(r"[^(]*[^\W\d]{2}")  # outside brackets
_MOST_PARTS = 8  # of a title that holds separators


class Listing(NamedTuple):
    label: str  # its key, or the line above it
    entries: list[Entry]
    is_ordered: bool = True  # a map is not


def text_lists(text: str, candidates: Candidates) -> Iterator[Listing]:
    """Lines of one style form a list until a heading, or until their numbers start again."""
    blocks: list[tuple[str, list[str]]] = []
    growing: dict[str, list[str]] = {}
    label, last = "", [""]
    lines = _MARKUP.sub(lambda tag: f"\n{tag[1]}:\n" if tag[1] else "\n", text).splitlines()
    for delimiter, (line, *rows) in _tables([line for line in lines if re.search(r"[^\s|:=_*-]", line)], candidates):
        if delimiter:
            header = _cells(line, delimiter)
            yield records(label, [dict(zip(header, _cells(row, delimiter), strict=False)) for row in rows], candidates)
        elif inline := _inline(line, label, candidates):
            yield inline
        elif (style := _style(line, candidates)) == "figure":
            last[-1] += f" | {line}"
        elif style in ("heading", "prose"):
            label = line
            growing = {each: block for each, block in growing.items() if each == "numbered" or style == "prose"}
        else:
            if style not in growing or (style == "numbered" and _places([*growing[style][:2], line]) == [1, 2, 1]):
                blocks.append((label, []))
                growing[style] = blocks[-1][1]
            (last := growing[style]).append(line)
    yield from (block_of(label, lines, candidates) for label, lines in blocks)


def _style(line: str, candidates: Candidates) -> str:
    """A "figure" is a line that gives the score or rank of the entry above it."""
    marker = MARKER.match(line)
    if marker and marker["place"]:
        return "numbered"
    entry = candidates.entry(line[marker.end() :] if marker else line)
    if not entry.positions and (LABELLED_VALUE.match(line.lstrip(" -*")) or FRACTION.match(line.strip())):
        return "figure"
    if not marker and not entry.positions and _HEADING.search(line):
        return "heading"
    if not marker and (re.match(r"\s+[a-z]", entry.note) if entry.positions else _PROSE.search(line)):
        return "prose"
    return "indented " * line[:2].isspace() + ("bullet" if marker else "bare")


def _places(lines: Sequence[str]) -> list[int | None]:
    return [int(each["place"]) if each and each["place"] else None for each in map(MARKER.match, lines)]


def _cells(row: str, delimiter: str) -> list[str]:
    return [cell.strip(' *"') for cell in row.strip(" |").split(delimiter)]


def _tables(lines: Sequence[str], candidates: Candidates) -> list[tuple[str, list[str]]]:
    """Each table's delimiter and rows, from a header that names no candidate. Any other line stands alone."""
    groups: list[tuple[str, list[str]]] = [("", [])]
    for line in lines:
        if (delimiter := groups[-1][0]) and delimiter in line:
            groups[-1][1].append(line)
            continue
        cells = _cells(line, delimiter := next((each for each in "|\t" if each in line), ","))
        is_field = (field.fullmatch(cell) for cell in cells for field in (_RANK_FIELD, _NAME_FIELD, SCORE))
        is_header = line.startswith("|") or (len(cells) > 1 and any(is_field))
        is_header = is_header and not named(list(map(candidates.entry, cells)))
        groups.append((delimiter, [line]) if is_header else ("", [line.strip("|").rstrip()]))
    return groups[1:]


def block_of(label: str, lines: Sequence[str], candidates: Candidates) -> Listing:
    markers = [MARKER.match(line) for line in lines]
    bodies = [line[marker.end() :] if marker else line for line, marker in zip(lines, markers, strict=True)]
    places = _places(lines)
    entries = list(map(candidates.entry, bodies, places))
    if candidates.kind == "titles" or None in places:
        return Listing(label, entries)
    # A line's number may itself be the candidate, as in "3: 0.8". "1: 4" is a place if the lines can all be read so.
    in_turn = places == list(range(1, len(places) + 1))
    is_pairs = all(each and each["sign"] not in ".)" for each in markers) and all(map(BARE_VALUE.match, bodies))
    is_places = in_turn and named(entries) == len(entries) and not SCORE.search(label)
    if named(entries) and (is_places or not is_pairs):
        return Listing(label, entries)
    entries = [candidates.entry(f"{place}: {body}") for place, body in zip(places, bodies, strict=True)]
    is_valued = any((each.rank, each.score, each.value) != (None, None, None) for each in entries)
    return Listing(label, entries if is_valued or not in_turn else [])


def records(label: str, rows: Sequence[Mapping[str, Any]], candidates: Candidates) -> Listing:
    """By the fields' names first, since a rank or a score could pass for a candidate's number."""
    rows = [row | next((each for each in row.values() if isinstance(each, dict)), {}) for row in map(dict, rows)]
    fields = list(dict.fromkeys(field for row in rows for field in row))
    ranks, scores = list(filter(_RANK_FIELD.fullmatch, fields)), list(filter(SCORE.search, fields))
    others = [field for field in fields if field not in ranks + scores]
    scores = [each for each in scores if not re.search(r"(?i)reason|expla|original|retriev|av(era)?g", each)]
    scores = [each for each in scores if re.match(r"(?i)final|overall|total|score$", each)] or scores

    def number(row: Mapping[str, Any], among: Sequence[str]) -> float | None:
        value = row.get(among[0]) if len(among) == 1 else None
        return (
            value if isinstance(value, float) else float(found[1]) if (found := BARE_VALUE.match(str(value))) else None
        )

    def entry(row: Mapping[str, Any], field: str) -> Entry:
        note = " | ".join(str(each) for name, each in row.items() if name not in (field, *ranks))
        return candidates.entry(str(row.get(field, "")))._replace(
            note=note, rank=number(row, ranks), score=number(row, scores)
        )

    columns = [[entry(row, field) for row in rows] for field in list(filter(_NAME_FIELD.search, others)) or others]
    # A field that only counts the rows gives way to one that names candidates in another order.
    counts = [[[at] for at in range(len(rows))] == [each.positions for each in column] for column in columns]
    best = max(range(len(columns)), key=lambda at: (named(columns[at]), not counts[at]), default=None)
    return Listing(label, [] if best is None else columns[best])


def _inline(line: str, label: str, candidates: Candidates) -> Listing | None:
    """A list on one line, such as "Ranking: [4] > [2]". A sentence that only mentions candidates is none."""
    if marker := MARKER.match(line):
        entries = _parts(line, candidates) if len(re.findall(r"\b\d+[.)] ", line)) > 1 else []
        if named([each for each in entries if each.rank]) > 1:
            return Listing(label, entries)
        line = line[marker.end() :]
    leads = [
        line[: found.end()]
        for found in itertools.islice(re.finditer(r":\**\s|\b(?:is|are|be|recommend|suggest) ", line), 2)
    ]
    leads = [each for each in leads if (":" in each or RANKING.search(each)) and not candidates.entry(each).positions]
    listings = []
    for lead in filter(RANKING.search, leads) if marker else ["", *leads]:
        entries = _parts(line[len(lead) :].strip(" ."), candidates)
        found = [each for each in entries if each.positions]
        if len(found) < (1 if RANKING.search(lead) and not marker else 2) or any(
            _WORDS.match(each.note) for each in found
        ):
            continue
        begins_with_words = " " in entries[0].written and not entries[0].positions
        if not begins_with_words or (candidates.kind == "titles" and len(found) > 2):
            listings.append(Listing(lead if re.search(r"(?i):|rank|order|final", lead) else label, entries))
    return max(listings, key=lambda each: (named(each.entries), -len(each.entries)), default=None)


def _parts(text: str, candidates: Candidates) -> list[Entry]:
    """A title may hold a separator, so the longest run of parts that is one title is taken first."""
    names, pieces = re.findall(r"[^\s|\[\]=>]+", text), _SEPARATOR.split(text)
    if candidates.by_name.keys() >= set(names):
        return list(map(candidates.entry, names))
    entries, at, longest = [], 0, 2 * _MOST_PARTS if candidates.kind == "titles" else 0
    while at < len(pieces):
        for end in range(min(len(pieces), at + longest + 1), at, -2):
            part = "".join(pieces[at:end]).strip()
            marker = re.match(r"(\d{1,4})[.)] ", part)
            entry = candidates.entry(part[marker.end() :], int(marker[1])) if marker else candidates.entry(part)
            if entry.positions and not _SEPARATOR.search(entry.note):
                break
        entries += [entry] * bool(entry.written)
        at = end + 1
    return entries
