"""How prompts are searched for, and how one is chosen."""

from typing import Literal

from pydantic import Field

from evorec.settings._base import Settings

AlgorithmName = Literal["nsga2", "moead", "ibea"]
ProtocolName = Literal["robust", "paper"]


class SearchSettings(Settings):
    """Search"""

    population: int = Field(10, ge=2, le=200, description="prompts in the population, and the most on the front")
    budget: int = Field(2100, ge=1, le=10**8, description="rankings that search and selection may spend")
    neighbours: int = Field(3, ge=2, description="size of MOEA/D's neighbourhoods")
    max_prompt_length: int = Field(1200, ge=50, le=20000, description="most characters in a new prompt")
    vary: tuple[Literal["history", "cards", "explanation", "examples"], ...] = Field(
        (), description="what else of a request to search: history, cards, explanation or examples"
    )
    misses: int = Field(0, ge=0, le=10, description="show the operator this many search users whose item was missed")
    brood: int = Field(1, ge=1, le=10, description="prompts that one call to the operator writes")


class ChoiceSettings(Settings):
    """Limits and the recommendation"""

    require: tuple[str, ...] = Field((), description="limits on the search and its choice, as in accuracy>=seed")
    margin: float = Field(
        0.03, ge=0, le=1, description="share of a measure's range that may be lost; at most a tenth of the seed's mean"
    )
    recommend: Literal["safe", "knee"] = Field(
        "safe", description="safe keeps every objective and ndcg; knee weighs all objectives alike, at any cost"
    )
    steer: bool | None = Field(
        None, description="keep the search to prompts that could be recommended (default: when robust)"
    )
    max_position_bias: float | None = Field(
        None, ge=0, le=1, description="most that listing the true item first may add to accuracy; doubles rankings"
    )
    max_unusable: float | None = Field(None, ge=0, le=1, description="largest share of unusable rankings")
