"""Which of a recommended prompt's changes earned its gain: it meets the test users again, without each in turn."""

from dataclasses import replace

from evorec.commands._scoring import Scoring
from evorec.evaluation import Trial
from evorec.evolution import SEED, Archive, Change, by_credit
from evorec.metrics import gains_and_losses
from evorec.prompts import Prompt, with_rewordings
from evorec.results import Credit, EvolveResult
from evorec.runtime import RunContext
from evorec.simulations import Contender

SPARE_PLACES = 3  # before the test users, besides those that the front leaves empty
_ERROR_RATE = 0.05  # of crediting any change that earns nothing


async def credit(
    step: Scoring, context: RunContext, archive: Archive[Prompt], result: EvolveResult, places: int
) -> list[Credit]:
    """No more than `places` new prompts are scored, for the changes that the search credits most."""
    if (own := result.recommended.id) == SEED:
        return []
    changes = with_rewordings(by_credit(archive, own))
    scored = {SEED, *(each.id for each in result.front)}
    removals, variants = [each for each in changes if each.removed], {}
    for change, reworded in changes.items():  # undone alone, a rewording would get its old wording's credit too
        # A lone sentence that replaced the seed's can only be compared with those.
        is_lone = not change.removed and len(changes) == len(removals) + 1
        if (variant := archive.variant(own, [change, reworded or change])) == own and is_lone:
            variant = SEED
        if variant != own and (variant in scored or (places := places - 1) >= 0):
            variants[change] = variant
    trials = [Trial(Contender("prompt", archive[each].genome), "test") for each in (own, *variants.values())]
    table = await replace(step, trials=trials).run(context, step.world.snapshot)
    whole = next(each for each in result.front if each.id == own)
    gained = [name for name in whole.gains if name in result.objectives]
    tail = _ERROR_RATE / max(2, len(variants) * len(gained))

    def credited(row: int, change: Change) -> Credit:
        difference = whole.difference if len(changes) == 1 else table.differences(0, row, tail)
        gains = [name for name in gains_and_losses(difference, result.minimised)[0] if name in gained]
        replaces = old.text if (old := changes[change]) else None
        return Credit(text=change.text, removed=change.removed, replaces=replaces, difference=difference, gains=gains)

    return [credited(row, change) for row, change in enumerate(variants, 1)]
