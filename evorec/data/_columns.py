"""Which columns could play each role, by their names."""

import re
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

from evorec.errors import InputError
from evorec.text import one_line, words

_ID = "(id|key|code|no|number)"
PERSON = "(user|customer|reviewer|client|member|visitor|buyer|shopper)"
THING = "(item|product|article|movie|film|book|track|song|game|video|business|news|content)"
VAGUE = ("title", "name", "description")  # these may as well be about a person or an order
_ACT = "(event|order|invoice|purchase|transaction|impression|request|interaction)"
_LIST = f"({THING}?(s|ids|list|idlist))?"
# Patterns over plain names. A later pattern counts only where no column fits an earlier one, and `{own}` is what the
# item's column calls an item: "place" for place_id.
_TITLES = ("{own}(name|title)", f"({THING}|lineitem|prod)(name|title)", "title|headline", "artistname", "name")
_OTHER_TITLE = f"(?!{PERSON}|first|last|file|image|event).+(name|title)|{{own}}"  # if it tells items apart
_DESCRIPTIONS = (f"{THING}description", "description")
_NAMES: dict[str, tuple[str, ...]] = {
    "user": (
        f"{PERSON}(unique|pseudo)?{_ID}",
        f"{PERSON}|username|uid|(account|household){_ID}",
        "(customer|user)?email(address)?",
        "(anonymous|distinct)id",
        "session(id)?",
        "customername",
    ),
    "shown": (f"{_LIST}(inview|shown|displayed|impressions?|candidates?|recommended|slate){_LIST}",),
    "history": (f"(click|user)?history{_LIST}",),
    "item": (
        "parentasin",
        f"{THING}{_ID}|stockcode|(product|lineitem)?sku(id)?|asin|isbn",
        f"artistid|iid|{THING}",
        *_TITLES[1:],
        *_DESCRIPTIONS,
    ),
    "categories": (
        f"{THING}?(categor(y|ies)|genres?)(names?)?",
        "product(type|line)(name)?",
        "class|category(code|path)",
        "productgroup(name)?",
        "department(name)?",
        "maincat(egory)?",
    ),
    "title": (*_TITLES, _OTHER_TITLE, *_DESCRIPTIONS, "product|item"),
    "time": (
        f"{_ACT}{{0,2}}(unix)?(timestamp|datetime|date|time|ts)(ms|millis|micros|us|ns|utc)?|unixreviewtime|tdat"
        "|(ordered|purchased|rated|shown|viewed|clicked|played|watched|occurred)at"
        "|(review|rating|sales?|view|visit|click)(date|timestamp)",
        "created(at)?",
    ),
    "order": (
        f"(sales)?orderid|(invoice|basket|receipt|bill){_ID}",
        f"(sales)?order({_ID}|ref|reference)",
        "transactionid",
        "invoice|basket|order",
    ),
    "sequence": (),
    "request": (
        "(request|impression|slate|search|srch|list|query|display)id",
        "pageviewid|request|impression|slate",
    ),
    "position": ("(display)?position|rank", "pos|slot"),
    "clicked": (
        "(is|was)?click(ed)?",
        f"{_LIST}click(ed|s)?({_LIST}|{THING}(id)?)",
        "labels?|target|(is)?(purchased?|bought|converted)",
    ),
    "propensity": ("propensity(score)?",),
    "event": ("event(type|name)?", "(action|behaviou?r|interaction|activity)(type)?"),
    "rating": ("(user|star)rating", f"({THING}|{{own}})?ratings?|overall|stars|reviewscore", "score"),
    "review": ("review(text|body)", "review", "text"),
    "quantity": ("(lineitem|order|item)?(quantity|qty)(ordered)?",),
    "price": ("(unit|lineitem|item|sale|product)price|priceeach", "price"),
    "spent": ("line(total|amount)|itemrevenue|totalprice|salesvalue|spent", "revenue|sales", "total", "amount"),
    "status": ("orderstatus", "financialstatus", "status"),
}
_ATTRIBUTE_ROLES = ("item_attribute", "user_attribute")
# Roles in tables that come with a command, and never in the data.
_SIDE_NAMES = {
    "score": ("(predicted)?score|prediction|similarity|relevance",),
    "recommender": ("recommender", "model|system|algorithm|method"),
    "persona": ("persona", "profile|description|bio"),
    "friend": ("(friend|followee)(id)?|user(2|b)",),
    "arm": ("arm|variant|treatment", "group|bucket"),
    "outcome": ("outcome", "value|clicks?|clicked|converted|conversions?|revenue"),
}
_SYNONYMS = {"category": "categories", "timestamp": "time", "date": "time", "invoice": "order", "rank": "position"}
# A RecBole type, or the object that a flattened event keeps its product in.
_WRAPPING = re.compile(r":(token|float)(_seq)?$|^((line_?)?items|products|properties|ecommerce)\.", re.IGNORECASE)

Roles = dict[str, str]  # the column that plays each role
# From a role, its candidates with the likeliest tier first, and the roles so far, to the column that plays it.
Choose = Callable[[str, list[list[str]], Roles], str | None]


class Kind(NamedTuple):
    """The roles that a table must have and may have. `also` gives a role one last pattern in this kind of table."""

    needed: tuple[str, ...]
    optional: tuple[str, ...] = ()
    also: tuple[tuple[str, str], ...] = ()


LOG = Kind(("user", "item"), tuple(_NAMES))
# A shop's database keeps who placed each order apart from the order's lines.
LINES = Kind(("order", "item"), tuple(_NAMES))
ORDERS = Kind(("order", "user"), ("time", "sequence", "status"), (("order", "id"),))
ITEMS = Kind(("item",), ("title", "categories", "price"))
USERS = Kind(("user",), (), (("user", "id"),))


@lru_cache(4096)
def plain_name(name: str) -> str:
    """The name without case, spacing or punctuation."""
    return "".join(words(_WRAPPING.sub("", name.strip())))


def noun(column: str) -> str:
    """What a column of ids identifies: "place" for Place_Id."""
    return re.sub(f"{_ID}$", "", plain_name(column))


def first_candidate(_role: str, tiers: list[list[str]], _roles: Roles) -> str:
    return tiers[0][0]


class Columns:
    """The usual names, overruled by `--columns`. A role may be named once for each table."""

    def __init__(self, mappings: Sequence[str] = (), item_mappings: Sequence[str] = ()) -> None:
        self._given = _parse(mappings, "--columns", (*_NAMES, *_ATTRIBUTE_ROLES, *_SIDE_NAMES))
        self._given_for_items = _parse(item_mappings, "--item-columns", ("item", "title", "categories"))
        self._named = [pair for each in (self._given, self._given_for_items) for pair in each.items()]
        self._used: set[tuple[str, str]] = set()
        self.id_names: dict[str, str] = {}  # what the interactions call users and items, as plain names
        known = [pattern for tiers in (_NAMES | _SIDE_NAMES).values() for pattern in tiers if pattern != _OTHER_TITLE]
        known += [re.escape(plain_name(name)) for _, names in self._named for name in names if name]
        self._known = re.compile("|".join([*known, "id|.+(ids|items|list)"]).replace("{own}", ""))

    def given(self, role: str, kind: Kind = LOG) -> list[str]:
        return (kind == ITEMS and self._given_for_items.get(role)) or self._given.get(role, [])

    def is_given(self, role: str, column: str, kind: Kind = LOG) -> bool:
        return plain_name(column) in map(plain_name, self.given(role, kind))

    def by_position(self, kind: Kind) -> bool:
        """Whether columns are named by number, which means that the file has no header."""
        if kind == ITEMS:
            return any(map(str.isdecimal, self._given_for_items.get("item", [])))
        roles = ["user"] if kind == LOG else {*kind.needed, *kind.optional} & {*_SIDE_NAMES, "position"}
        return any(name.isdecimal() for role in roles for name in self.given(role))

    def is_known(self, name: str) -> bool:
        """Whether the column might play a role."""
        return bool(self._known.fullmatch(plain_name(name)))

    def roles(self, names: Sequence[str], kind: Kind, choose: Choose = first_candidate) -> Roles:
        """A column that was named for a role plays it. Any other plays one role at most, or is both item and title."""
        wanted = [role for role in _NAMES | _SIDE_NAMES if role in kind.needed or role in kind.optional]
        roles = {role: name for role in wanted if (name := _find(self.given(role, kind), names))}
        taken = {name for role in self._given if (name := _find(self.given(role, kind), names))} | {*roles.values()}
        for role in wanted:
            rival = {"item": "shown", "shown": "item"}.get(role)
            if role in roles or rival in roles or "" in self.given(role, kind):
                continue
            free = [name for name in names if name not in taken or (role == "title" and name == roles.get("item"))]
            if (tiers := self._tiers(role, free, kind, roles, names)) and (name := choose(role, tiers, roles)):
                roles[role] = name
                taken.add(name)
        unused = ["sequence"] if "time" in roles else []
        if kind in (LOG, LINES) and "shown" not in roles:
            is_listed = "request" in roles and roles.keys() & {"clicked", "event"}
            unused += ["history"] if is_listed else ["history", "request", "position", "propensity"]
        return {role: roles[role] for role in wanted if role in roles and (role not in unused or self.given(role))}

    def _tiers(self, role: str, free: Sequence[str], kind: Kind, roles: Roles, names: Sequence[str]) -> list[list[str]]:
        plain = set(map(plain_name, names))
        patterns = [*(_NAMES | _SIDE_NAMES)[role], *(pattern for each, pattern in kind.also if each == role)]
        if role == "item" and kind == ITEMS:
            by_id = [f"{THING}id", "id"] if self.id_names.get(role, "").endswith("id") else []
            patterns = [patterns[0], *by_id, *patterns[1:3], "id", *patterns[3:]]
        elif role == "title" and kind != ITEMS and plain_name(roles.get("item", "")).endswith("asin"):
            patterns = patterns[:2]  # Amazon's "title" is the review's
        elif role == "sequence" and "orderid" in plain:
            patterns = ["ordernumber"]  # as Instacart counts each user's orders
        if "lineitemname" in plain and role == "order":
            patterns = ["name"]  # in Shopify's export
        if role in self.id_names:
            known = re.escape(self.id_names[role])
            # A table of customers may hold a second id that says which of them are one person.
            is_open = kind == USERS and re.fullmatch(patterns[0], known)
            patterns.insert(0, f"{known}|{patterns[0]}" if is_open else known)
        if role == "title":
            free = [
                name
                for name in free
                if name != roles.get("item") or re.search("name|title|descr|headl", plain_name(name))
            ]
        own = re.escape(noun(roles.get("item", "")) or "item")
        firsts = (self.id_names.get(role), f"{role}id", "productid", "customerid")
        left = sorted(free, key=lambda name: [plain_name(name) != each for each in firsts])
        tiers = []
        for pattern in patterns:
            if tier := [name for name in left if re.fullmatch(pattern.replace("{own}", own), plain_name(name))]:
                tiers.append(tier)
                left = [name for name in left if name not in tier]
        return tiers

    def mark_used(self, names: Sequence[str], roles: Roles, kind: Kind) -> None:
        self._used |= {(role, plain_name(name)) for role, name in roles.items()}
        self._used |= {(role, plain_name(name)) for role in _ATTRIBUTE_ROLES for name in names}
        if kind in (LOG, LINES, ORDERS):
            self.id_names = {
                side: plain_name(roles[side]) for side in ("user", "item") if side in roles
            } | self.id_names

    def unused(self) -> dict[str, str]:
        """The roles that were given a column, and have it in no table so far."""
        later = {*_SIDE_NAMES} | (set() if any(role == "request" for role, _ in self._used) else {"position"})
        unused = {}
        for role, names in self._named:
            lacking = [name for name in names if name and (role, plain_name(name)) not in self._used]
            if lacking and role not in later and (len(lacking) == len(names) or role in _ATTRIBUTE_ROLES):
                unused[role] = lacking[0]
        return unused


def has_needed(roles: Roles, kind: Kind) -> bool:
    return all(role in roles or (role == "item" and "shown" in roles) for role in kind.needed)


def missing_columns(table: str, names: Sequence[str], roles: Roles, kind: Kind) -> InputError:
    missing = [role for role in kind.needed if role not in roles]
    numbered = {LOG: "user=1,item=2", ITEMS: "--item-columns item=1,title=2"}.get(kind)
    return InputError(
        f"{table} has no clear {' or '.join(missing)} column. Its columns are: {listing(names)}. "
        f"Pass --columns {','.join(f'{role}=NAME' for role in missing)}"
        + (f" ({numbered} if there is no header)." if numbered else ".")
    )


def listing(names: Sequence[str]) -> str:
    return one_line(", ".join(names), 400) or "none"


def _find(wanted: Sequence[str], names: Sequence[str]) -> str | None:
    for name in filter(None, wanted):
        if found := [each for each in names if plain_name(each) == plain_name(name)]:
            return name if name in found else found[0]
    return None


def _parse(mappings: Sequence[str], flag: str, roles: Sequence[str]) -> Mapping[str, list[str]]:
    given: dict[str, list[str]] = {}
    for mapping in mappings:
        role, equals, name = (part.strip() for part in mapping.partition("="))
        role = _SYNONYMS.get(role.lower(), role.lower())
        if not equals or role not in roles:
            raise InputError(
                f"Cannot read {one_line(mapping, 60)!r} in {flag}. Write ROLE=COLUMN, "
                f"where ROLE is one of {', '.join(roles)}."
            )
        given.setdefault(role, []).append(name)
    return given
