"""The settings of a search, and the parts that they name."""

from typing import Literal

from pydantic import Field

from evorec._settings import Settings

AlgorithmName = Literal["nsga2", "moead", "ibea"]
ProtocolName = Literal["robust", "paper"]


class SearchSettings(Settings):
    """Search"""

    population: int = Field(10, ge=2, le=200, description="prompts in the population, and the most on the front")
    budget: int = Field(2100, ge=1, le=10**8, description="rankings that search and selection may spend")
    neighbours: int = Field(3, ge=2, description="size of MOEA/D's neighbourhoods")
    max_prompt_length: int = Field(1200, ge=50, le=20000, description="most characters in a new prompt")
