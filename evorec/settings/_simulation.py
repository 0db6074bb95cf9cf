"""How users are served and judged."""

from typing import Literal

from pydantic import Field

from evorec.settings._base import PYTHON_ONLY, Settings

AnswerKind = Literal["ids", "numbers", "titles"]


class RankingSettings(Settings):
    """Ranking"""

    test_users: int = Field(200, ge=2, description="most test users to score")
    candidates: int = Field(20, ge=2, le=200, description="candidates that are ranked for each user")
    negatives: Literal["retrieved", "uniform", "matched", "given"] | None = Field(
        None, description="how candidates are drawn (default: as the data gives them, or else retrieved)"
    )
    default_negatives: Literal["retrieved", "uniform"] = Field("retrieved", json_schema_extra=PYTHON_ONLY)
    top_k: int = Field(10, ge=1, description="length of the list that is scored")
    show: Literal["cards", "titles"] = Field("cards", description="cards add categories and a popularity tier")
    history_length: int = Field(20, ge=0, le=200, description="most past items that a recommender is shown")
    strategy: Literal["plain", "recency", "in_context"] = Field(
        "plain", description="how a language model is shown the history"
    )
    shuffles: int = Field(1, ge=1, le=20, description="merge the rankings of this many shuffles; each costs one")
    item_format: str | None = Field(
        None, max_length=2000, description="an item's line in a template, as in '{id}: {title} ({price})'"
    )
    answer: AnswerKind | None = Field(None, description="how the answer to a template names items (default: ids)")
    answer_key: str | None = Field(
        None, min_length=1, description="the key of the ranking in a template's JSON answer (default: from the schema)"
    )
    answer_schema: str | None = Field(None, description="a file with the JSON schema that a template's answer keeps to")


class AgentSettings(Settings):
    """Agents"""

    agents: str | None = Field(None, description="reuse the agents in this agents.db or run folder")
    snapshot: int | None = Field(None, ge=1, description="which of its snapshots (default: the latest)")
    train_users: int | None = Field(
        None, ge=1, description="how many user agents learn (default: 2000 embedded, otherwise 50)"
    )
    train_steps: int | None = Field(
        None, ge=0, le=1000, description="recent interactions that each learns from (default: 30 embedded, otherwise 5)"
    )
    persona_rate: float = Field(
        0.1, gt=0, lt=1, description="with no log, assumed share of all items that a user takes"
    )
    persona_focus: float = Field(
        1.5, ge=0, le=10, description="with no log, assumed log odds that a standard deviation of fit adds to a click"
    )


class SessionSettings(Settings):
    """Browsing sessions"""

    pages: int = Field(5, ge=1, le=50, description="most pages in a visit")
    page_size: int = Field(4, ge=1, le=50, description="items on a page")
    visits: int = Field(1, ge=1, le=50, description="visits by each agent")
    pool: int = Field(100, ge=100, le=2000, description="items that a visit's pages are filled from")
    launch_slots: int = Field(10, ge=0, le=100, description="assumed places of a pool that are kept for --launch")
    remarks: bool = Field(False, description="let users say between pages what they want more or less of")
    remark_chance: float = Field(0.5, ge=0, le=1, description="assumed chance that a user speaks up after a page")


class RoundSettings(Settings):
    """Many rounds"""

    rounds: int | None = Field(None, ge=1, le=500, description="follow the audience over this many rounds of visits")
    worlds: int | None = Field(
        None, ge=1, le=100, description="repeats with other seeds, for the intervals (default: 3, or as many as saved)"
    )
    churn: float = Field(0.1, ge=0, le=1, description="assumed chance that a wholly unsatisfied user never returns")
    contentment: float | None = Field(
        None,
        gt=0,
        le=1,
        description="assumed satisfaction at which a user always returns (default: 0.1; chat agents 0.5)",
    )
    boredom: float = Field(0.3, ge=0, le=1, description="assumed share of satisfaction lost if all items are alike")
    reflections: int = Field(3, ge=0, le=100, description="best clicks of a visit on which user and item reflect")
    friends: str | None = Field(None, description="a table of user and friend, who pass on what they liked")
    word_of_mouth: bool = Field(False, description="without --friends, users pass it on to people like them")
    tip_chance: float = Field(0.3, ge=0, le=1, description="assumed chance of telling each friend a visit's best click")
    tip_weight: float = Field(
        0.25, ge=0, le=1, description="assumed share of like-minded people that a friend's word is worth"
    )
