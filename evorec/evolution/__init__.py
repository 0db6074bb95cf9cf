"""Multi-objective search over any genome."""

from evorec.evolution._archive import SEED, Archive
from evorec.evolution._checked import refuse_incomplete
from evorec.evolution._choice import contenders, costly_gains
from evorec.evolution._final import by_credit, without_twins
from evorec.evolution._ibea import IBEA
from evorec.evolution._interfaces import (
    Algorithm,
    BroodVariation,
    Change,
    Edits,
    Feedback,
    Fitness,
    Floor,
    Group,
    Observation,
    Variation,
)
from evorec.evolution._methods import PROTOCOLS, Method, make_algorithm
from evorec.evolution._moead import MOEAD
from evorec.evolution._nsga2 import NSGA2
from evorec.evolution._optimise import Solution, optimise
from evorec.evolution._search import DRAWS, Monitor, Search
