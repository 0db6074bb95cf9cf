"""Which data to read, and how to prepare it."""

from datetime import date, datetime
from typing import Literal

from pydantic import Field, field_validator

from evorec.settings._base import PYTHON_ONLY, Settings

DateOrder = Literal["dmy", "mdy", "ymd"]


class DataSettings(Settings):
    """Data"""

    data: str | None = Field(
        None,
        description="A file, folder, zip or quoted pattern; ml-latest-small, ml-100k, ml-1m or lastfm (downloaded); or "
        "synthetic[:USERS]. By default, the MovieLens ratings of the demo extra.",
    )
    test_data: str | None = Field(None, description="A file, folder or zip that holds the test users.")
    items: str | None = Field(None, description="A separate table of item ids, titles, categories and attributes.")
    users: str | None = Field(None, description="A separate table of user ids and attributes, such as a country.")
    impressions: str | None = Field(
        None, description="A separate log of user, request, item and clicked, whose lists are the candidates."
    )
    retrieved: str | None = Field(
        None, description="Your retriever's lists, as the candidates: a table of user, item, and rank or score."
    )
    personas: str | None = Field(
        None, description="A table of user and persona, in words. With --items, it needs no log."
    )
    launch: str | None = Field(None, description="A table of new items, which enter at --launch-round.")
    launch_round: int = Field(2, ge=1, description="The first of the --rounds in which launched items are on offer.")
    retriever: str | None = Field(
        None, description="A baseline, such as ease, that retrieves the candidates instead of the built-in retriever."
    )
    columns: tuple[str, ...] = Field(
        (),
        description="Name the columns that are not recognised, as in user=Kunde,item=SKU. Roles: user, item, "
        "title, categories, time, order, sequence, event, request, position, clicked, propensity, rating, quantity, "
        "price, spent, status, review, shown, history, score, recommender, item_attribute, user_attribute. Use numbers "
        "(user=1) if there is no header.",
    )
    item_columns: tuple[str, ...] = Field(
        (), description="The same for the item table alone, as in item=1,title=4 if it has no header."
    )
    events: tuple[str, ...] = Field(
        (), description="The kinds of event that are choices (default: the strongest kind, such as purchases)."
    )
    row_order: bool | None = Field(None, description="Take each user's rows to be in time order as they stand.")
    date_order: DateOrder | None = Field(
        None, description="How to read dates such as 01/02/2024: day, month or year first."
    )
    decimal_mark: Literal["point", "comma"] | None = Field(
        None, description="How to read numbers such as 1.234, where nothing else in their column tells."
    )
    encoding: str | None = Field(None, description="The files' encoding if not UTF-8, such as cp1252.")
    hold_out: Literal["window", "order", "item"] | None = Field(
        None,
        description="Hold out the latest part of each history (the default), its last order, or its last item, as the "
        "papers do.",
    )
    default_hold_out: Literal["window", "order"] = Field("window", json_schema_extra=PYTHON_ONLY)
    split_date: str | None = Field(
        None, description="Learn only from before this date, such as 2024-06-01, and hold out what follows."
    )
    repeats: bool | None = Field(
        None, description="Count choosing an item again (default: in orders and events, and not in ratings)."
    )
    new_users: bool = Field(True, description="Score users who have no history before the date or their request.")
    all_items: bool | None = Field(
        None, description="Keep listed items that nobody chose (default: unless a paper's preparation is used)."
    )
    min_rating: float | None = Field(
        None, description="The least rating that is a like (default: by the scale, such as 4 of 5 or 8 of 10)."
    )
    keep_dislikes: bool | None = Field(
        None, description="Count low ratings as choices too, as papers do (default: only with their preparations)."
    )
    rejections: bool | None = Field(
        None, description="Let agents learn from low ratings and unclicked items (default: where the data has any)."
    )
    k_core: int | None = Field(
        None, ge=1, description="Keep only users and items that have at least this many interactions."
    )
    sessions_by_day: bool = Field(False, description="Treat each day of a user as a session of its own.")
    sample: Literal["dense", "sparse"] | None = Field(
        None, description="Keep a sample of users: those who share many items, or a uniform one."
    )
    sample_users: int = Field(100, ge=2, description="How many users --sample keeps.")
    seed: int = Field(0, description="Seeds every random choice.")

    @field_validator("split_date", mode="before")
    @classmethod
    def _as_iso(cls, value: object) -> str | None:
        if value is None:
            return None
        text = value.isoformat() if isinstance(value, date) else str(value).strip()
        try:
            datetime.fromisoformat(text)
        except ValueError:
            raise ValueError("write the date as 2024-06-01, or as 2024-06-01T09:30") from None
        return text
