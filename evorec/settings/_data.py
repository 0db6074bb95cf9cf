"""Which data to read, and how to prepare it."""

from typing import Literal

from pydantic import Field

from evorec.settings._base import Settings

DateOrder = Literal["dmy", "mdy", "ymd"]


class DataSettings(Settings):
    """Data"""

    data: str | None = Field(
        None,
        description="A file, folder or zip; ml-latest-small, ml-100k, ml-1m or lastfm (downloaded); or "
        "synthetic[:USERS]. By default, the MovieLens ratings of the demo extra.",
    )
    test_data: str | None = Field(None, description="A file, folder or zip that holds the test users.")
    items: str | None = Field(None, description="A separate table of item ids, titles and categories.")
    columns: tuple[str, ...] = Field(
        (),
        description="Name the columns that are not recognised, as in user=Kunde,item=SKU. Roles: user, item, "
        "title, categories, time, rating, clicked, quantity, review. Use numbers (user=1) if there is no header.",
    )
    date_order: DateOrder | None = Field(
        None, description="How to read dates such as 01/02/2024: day, month or year first."
    )
    encoding: str | None = Field(None, description="The files' encoding if not UTF-8, such as cp1252.")
    min_rating: float | None = Field(None, description="Count only ratings of this value and up as choices.")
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
