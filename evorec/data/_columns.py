"""Recognising what each column of a table holds."""

import re
from collections.abc import Iterable, Sequence
from typing import Literal

from evorec.errors import InputError
from evorec.text import one_line, words

# Likeliest first, in the form that `plain_name` gives.
_FIRST_NAMES = {
    "user": "userid user customerid customer reviewerid clientid memberid visitorid accountid buyerid "
    "shopperid customerno customernumber customercode uid username client member buyer customeremail email "
    "sessionid session customername",
    "item": "itemid parentasin asin productid movieid stockcode sku productsku lineitemsku articleid "
    "itemcode productcode itemno itemnumber bookid isbn artistid trackid songid gameid videoid businessid "
    "iid item product article movie",
    "title": "title itemtitle producttitle movietitle booktitle itemname productname lineitemname prodname "
    "moviename trackname artistname gamename name productdescription itemdescription description",
    "categories": "categories category genres genre productcategory itemcategory categoryname "
    "productcategoryname producttype class department maincategory maincat",
    "time": "timestamp unixreviewtime datetime invoicedate orderdate purchasedate transactiondate "
    "eventtime eventtimestamp ordertime purchasetime createdat orderedat purchasedat ratedat eventdate "
    "reviewdate tdat date time ts created",
    "rating": "rating overall stars starrating userrating bookrating reviewscore score",
    "quantity": "quantity qty lineitemquantity",
    "review": "reviewtext review reviewbody text",
}
# Kept apart, because a run of the first release must resume on the columns that it began with.
_LATER_NAMES = {
    "item": "newsid",
    "title": "headline",
    "categories": "producttypename productgroupname productgroup departmentname categorycode categorypath",
    "time": "orderpurchasetimestamp ordertimestamp impressiontime requesttime shownat",
    "clicked": "clicked isclicked isclick wasclicked click",
    "order": "orderid invoiceno invoiceid invoicenumber invoice orderno ordernumber ordercode orderref "
    "orderreference transactionid basketid basket receiptid receiptno receiptnumber billno order",
    "request": "requestid impressionid slateid searchid srchid listid queryid displayid pageviewid request "
    "impression slate",
    "position": "position displayposition pos slot rank",
    "event": "eventtype event eventname actiontype action behaviortype behaviourtype behavior behaviour "
    "interactiontype interaction activitytype activity",
    "sequence": "",
    "propensity": "propensity propensityscore",
    "price": "unitprice lineitemprice itemprice saleprice price",
    "spent": "linetotal lineamount itemrevenue totalprice salesvalue spent revenue sales total amount",
    "status": "orderstatus financialstatus status",
}
# Roles in tables that come with a command, and never in the data.
_SIDE_NAMES = {
    "score": "score prediction predictedscore similarity relevance",
    "recommender": "recommender model system algorithm method",
    "persona": "persona profile description bio",
    "friend": "friend friendid friend2 user2 userb followee followeeid",
    "arm": "arm variant group treatment bucket",
    "outcome": "outcome value",
}
_ROLES = tuple(_FIRST_NAMES | _LATER_NAMES)
_ATTRIBUTE_ROLES = ("item_attribute", "user_attribute")
_ITEM_ROLES = ("item", "title", "categories")
_RECBOLE_TYPE = re.compile(r":(token|float)(_seq)?$", re.IGNORECASE)

Roles = dict[str, str]  # the column that plays each role
# A shop's database keeps who placed each order apart from the order's lines.
Kind = Literal["interactions", "items", "users", "orders", "lines"] | tuple[tuple[str, ...], tuple[str, ...]]


def plain_name(name: str) -> str:
    """The name without case, spacing, punctuation or a RecBole type."""
    return "".join(words(_RECBOLE_TYPE.sub("", name.strip())))


class Columns:
    """The usual names, overruled by `--columns`. A role may be named once for each table."""

    def __init__(
        self, mappings: Sequence[str] = (), item_mappings: Sequence[str] = (), *, first_release: bool = False
    ) -> None:
        self.first_release = first_release
        later = {} if first_release else _LATER_NAMES
        self._aliases = {role: f"{_FIRST_NAMES.get(role, '')} {later.get(role, '')}".split() for role in _ROLES}
        self._given = _parse(mappings, "--columns", (*_ROLES, *_ATTRIBUTE_ROLES, *_SIDE_NAMES))
        self._given_for_items = _parse(item_mappings, "--item-columns", _ITEM_ROLES)
        given = [name for each in (self._given, self._given_for_items) for names in each.values() for name in names]
        self._unseen = dict.fromkeys(filter(None, given))
        self._known = {plain_name(part) for name in self._unseen for part in (name, name.partition(".")[0])}
        self._known |= {alias for names in _SIDE_NAMES.values() for alias in names.split()}
        self._known |= {"id", *(alias for aliases in self._aliases.values() for alias in aliases)}
        self._id_names: dict[str, list[str]] = {"user": [], "item": []}  # as the tables so far call them

    def given(self, role: str) -> list[str]:
        return self._given.get(role, [])

    def by_position(self, kind: Kind) -> bool:
        """Whether columns are named by number, which means that the file has no header."""
        names = {"interactions": self.given("user"), "items": self._given_for_items.get("item", [])}
        return isinstance(kind, str) and any(name.isdecimal() for name in names.get(kind, []))

    def may_use(self, name: str) -> bool:
        """Whether the column might play a role."""
        return plain_name(name) in self._known

    def roles(self, names: Sequence[str], kind: Kind) -> Roles | None:
        """The roles in a table of that kind, or None if it is not one."""
        if isinstance(kind, tuple):
            usual = self._aliases | {role: each.split() for role, each in _SIDE_NAMES.items()}
            wanted = {role: [*self._id_names.get(role, []), *usual[role]] for role in (*kind[0], *kind[1])}
            roles = _match(names, wanted, self._given)
            return roles if roles.keys() >= set(kind[0]) else None
        if kind == "items":
            ids = [*self._id_names["item"], *self._aliases["item"], "id"]
            aliases = {role: self._aliases[role] for role in _ITEM_ROLES} | {"item": ids}
            roles = _match(names, aliases, self._given | self._given_for_items)
            return roles if "item" in roles and len(names) > 1 else None
        if kind == "users":
            roles = _match(names, {"user": [*self._id_names["user"], *self._aliases["user"], "id"]}, self._given)
            return roles if roles and len(names) > 1 else None
        roles = self._of_log(names, kind)
        needed = {"interactions": {"user", "item"}, "orders": {"order", "user"}, "lines": {"order", "item"}}[kind]
        return roles if roles.keys() & {"user", "item", *needed} == needed else None

    def shared_id(self, log: Sequence[str], table: Sequence[str]) -> str | None:
        """The one id that a log with no known item column shares with a table of titles."""
        ours, theirs = (_match(names, self._aliases, self._given) for names in (log, table))
        if "user" not in ours or "user" in theirs or "title" not in theirs:
            return None
        shared = {plain_name(name) for name in log if name not in ours.values()} & set(map(plain_name, table))
        ids = [name for name in shared if name.endswith(("id", "code", "key"))]
        return ids[0] if len(ids) == 1 else None

    def learn_item_name(self, plain: str) -> None:
        self._aliases["item"].append(plain)

    def mark_seen(self, names: Iterable[str], roles: Roles) -> None:
        for side in self._id_names.keys() & roles.keys():
            self._id_names[side].append(plain_name(roles[side]))
        plain = set(map(plain_name, names))
        self._unseen = {name: None for name in self._unseen if plain_name(name) not in plain}

    def check_all_seen(self) -> None:
        elsewhere = [name for role in (*_SIDE_NAMES, "position") for name in self.given(role)]
        if name := next((name for name in self._unseen if name not in elsewhere), None):
            flag = "--item-columns" if any(name in names for names in self._given_for_items.values()) else "--columns"
            raise InputError(f"No table has a column called {one_line(name, 60)!r}. Check {flag}.")

    def _of_log(self, names: Sequence[str], kind: Kind) -> Roles:
        plain = {plain_name(name): name for name in names}
        aliases = dict(self._aliases)
        if kind == "orders":
            aliases |= {"order": [*aliases["order"], "id"], "title": []}
        if not self.first_release and any(name.startswith("lineitem") for name in plain):
            # In Shopify's export, Name is the order's.
            aliases |= {"order": ["name"], "title": ["lineitemname"]}
        if "orderid" in plain and not self.first_release:
            aliases["sequence"] = ["ordernumber"]  # as Instacart counts each user's orders
        if plain.keys() & {*aliases["request"], *map(plain_name, self.given("request"))}:
            aliases["clicked"] = [*aliases["clicked"], "clicks", "label"]
        roles = _match(names, aliases, self._given)
        if plain_name(roles.get("item", "")) in ("asin", "parentasin") and "title" not in self._given:
            roles.pop("title", None)  # in Amazon's files it is the review's title
        if "item" not in roles and "title" in roles and "item" not in self._given:
            roles["item"] = roles["title"]
        elif "item" in roles and "title" not in self._given and not self.first_release:
            titles = [plain[alias] for alias in aliases["title"] if alias in plain]
            if titles[:1] == [roles["item"]]:
                roles["title"] = roles["item"]
        if plain_name(roles.get("time", "")).endswith("date"):
            clock = plain_name(roles["time"]).removesuffix("date") + "time"
            roles |= {"clock": plain[clock]} if clock in plain else {}
        unused = ["sequence"] if "time" in roles else []
        if "request" not in roles or not roles.keys() & {"clicked", "event"}:
            unused += ["request", "position", "propensity"]
        return {role: name for role, name in roles.items() if role not in unused or role in self._given}


def _parse(mappings: Sequence[str], flag: str, roles: Sequence[str]) -> dict[str, list[str]]:
    given: dict[str, list[str]] = {}
    for mapping in mappings:
        role, equals, name = (part.strip() for part in mapping.partition("="))
        role = {"category": "categories", "timestamp": "time", "date": "time", "rank": "position"}.get(role, role)
        role = "order" if role == "invoice" else role
        if not equals or role not in roles:
            raise InputError(
                f"Cannot read {one_line(mapping, 60)!r} in {flag}. Write ROLE=COLUMN, "
                f"where ROLE is one of {', '.join(roles)}."
            )
        given.setdefault(role, []).append(name)
    return given


def _match(names: Sequence[str], aliases: dict[str, list[str]], given: dict[str, list[str]]) -> Roles:
    by_plain = {plain_name(name): name for name in reversed(names)}
    taken = {plain_name(name) for each in given.values() for name in each}
    roles = {}
    for role, usual in aliases.items():
        if "" in given.get(role, []):
            continue
        found = [name if name in names else by_plain.get(plain_name(name)) for name in given.get(role, [])]
        found += [by_plain.get(alias) for alias in usual if alias not in taken]
        if name := next(filter(None, found), None):
            roles[role] = name
    return roles


def missing_columns(table: str, names: Sequence[str], kind: Kind) -> InputError:
    if isinstance(kind, tuple):
        flag = ",".join(f"{role}=NAME" for role in kind[0])
        return InputError(f"The columns of {table} are: {one_line(', '.join(names), 200)}. Pass --columns {flag}.")
    needed, example = {
        "items": ("an item id and a title", "item=NAME,title=NAME (--item-columns item=1,title=2 with no header)"),
        "users": ("a user id and one other", "user=NAME"),
    }.get(kind, ("a user and an item", "user=NAME,item=NAME (user=1,item=2 if there is no header)"))
    shown = one_line(", ".join(names), 200) or "none"
    return InputError(f"{table} needs {needed} column, but its columns are: {shown}. Pass --columns {example}.")
