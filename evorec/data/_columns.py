"""Recognising what each column of a table holds."""

import re
from collections.abc import Iterable, Sequence

from evorec.errors import InputError
from evorec.text import one_line, words

# Likeliest first, in the form that `plain_name` gives.
_USUAL_NAMES = {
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
    "clicked": "clicked isclicked isclick wasclicked click",
    "quantity": "quantity qty lineitemquantity",
    "review": "reviewtext review reviewbody text",
}
_ALIASES = {role: names.split() for role, names in _USUAL_NAMES.items()}
_ITEM_ROLES = ("item", "title", "categories")
_RECBOLE_TYPE = re.compile(r":(token|float)(_seq)?$", re.IGNORECASE)

Roles = dict[str, str]  # the column that plays each role


def plain_name(name: str) -> str:
    """The name without case, spacing, punctuation or a RecBole type."""
    return "".join(words(_RECBOLE_TYPE.sub("", name.strip())))


class Columns:
    """The usual names, overruled by `--columns`. A role may be named once for each table."""

    def __init__(self, mappings: Sequence[str] = ()) -> None:
        self._given: dict[str, list[str]] = {}
        for mapping in mappings:
            role, equals, name = (part.strip() for part in mapping.partition("="))
            role = {"category": "categories", "timestamp": "time", "date": "time"}.get(role, role)
            if not equals or role not in _ALIASES:
                raise InputError(
                    f"Cannot read {one_line(mapping, 60)!r} in --columns. Write ROLE=COLUMN, "
                    f"where ROLE is one of {', '.join(_ALIASES)}."
                )
            self._given.setdefault(role, []).append(name)
        given = [name for names in self._given.values() for name in names if name]
        self._taken = set(map(plain_name, given))
        self._parents = {plain_name(name.partition(".")[0]) for name in given}
        self._unseen = dict.fromkeys(given)
        self._item_names: list[str] = []  # as the tables so far call their item column

    @property
    def by_position(self) -> bool:
        """Whether columns are named by number, which means that the file has no header."""
        return any(name.isdecimal() for name in self._given.get("user", []))

    def may_use(self, name: str) -> bool:
        plain = plain_name(name)
        known = any(plain in aliases for aliases in _ALIASES.values())
        return known or plain in self._taken | self._parents | {"id"}

    def of_interactions(self, names: Sequence[str]) -> Roles | None:
        """The roles in a table of interactions, or None if it is not one."""
        roles = self._match(names, _ALIASES)
        plain = {plain_name(name): name for name in names}
        if plain_name(roles.get("item", "")) in ("asin", "parentasin") and "title" not in self._given:
            roles.pop("title", None)  # in Amazon's files it is the review's title
        if "item" not in roles and "title" in roles and "item" not in self._given:
            roles["item"] = roles["title"]
        if plain_name(roles.get("time", "")).endswith("date"):
            clock = plain_name(roles["time"]).removesuffix("date") + "time"
            roles |= {"clock": plain[clock]} if clock in plain else {}
        return roles if {"user", "item"} <= roles.keys() else None

    def of_items(self, names: Sequence[str]) -> Roles | None:
        """The roles in a table of items, or None if it is not one."""
        aliases = {role: _ALIASES[role] for role in _ITEM_ROLES}
        roles = self._match(names, aliases | {"item": [*self._item_names, *_ALIASES["item"], "id"]})
        return roles if "item" in roles and len(roles) > 1 else None

    def mark_seen(self, names: Iterable[str], roles: Roles) -> None:
        self._item_names.append(plain_name(roles["item"]))
        plain = set(map(plain_name, names))
        self._unseen = {name: None for name in self._unseen if plain_name(name) not in plain}

    def check_all_seen(self) -> None:
        if name := next(iter(self._unseen), None):
            raise InputError(f"No table has a column called {one_line(name, 60)!r}. Check --columns.")

    def _match(self, names: Sequence[str], aliases: dict[str, list[str]]) -> Roles:
        by_plain = {plain_name(name): name for name in reversed(names)}
        roles = {}
        for role, usual in aliases.items():
            given = self._given.get(role, [])
            if "" in given:
                continue
            found = [name if name in names else by_plain.get(plain_name(name)) for name in given]
            found += [by_plain.get(alias) for alias in usual if alias not in self._taken]
            if name := next(filter(None, found), None):
                roles[role] = name
        return roles


def missing_columns(table: str, names: Sequence[str], *, of_items: bool) -> InputError:
    needed, example = ("an item id and a title", "item=NAME,title=NAME")
    if not of_items:
        needed, example = ("a user and an item", "user=NAME,item=NAME (user=1,item=2 if there is no header)")
    shown = one_line(", ".join(names), 200) or "none"
    return InputError(f"{table} needs {needed} column, but its columns are: {shown}. Pass --columns {example}.")
