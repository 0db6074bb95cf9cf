"""Browsing sessions: the recommender fills a page, the agent responds, and both carry on from there."""

from dataclasses import dataclass, replace

from evorec._keyed import keyed_rng
from evorec.agents._mind import Response, Visit
from evorec.data._records import Item, Query
from evorec.data._split import Split
from evorec.recommenders._protocol import Recommender, ranked
from evorec.simulations._stage import Stage


@dataclass(frozen=True, slots=True)
class Page:
    items: tuple[Item, ...]
    response: Response


@dataclass(frozen=True, slots=True)
class Session:
    """One visit. It has no pages if the recommender's first answer was unusable."""

    pages: tuple[Page, ...]
    satisfaction: float
    memory: str  # the agent's, afterwards
    faults: tuple[str, ...]


async def browse(stage: Stage, recommender: Recommender, user: int) -> tuple[Session, ...]:
    """All of one agent's visits. Its memory changes in a private copy, and items' memories do not change."""
    split, task = stage.world.split, stage.world.task
    persona, history = stage.audience.persona(user), split.history(user)
    clicks: tuple[Item, ...] = ()
    sessions = []
    for number in range(task.visits):
        clicked = {item.id for item in clicks}
        pool = [item for item in draw_pool(split, user, number, task.pool) if item.id not in clicked]
        visit, pages, faults = Visit(number), [], list[str]()
        while pool and visit.pages < task.pages:
            ranking = await ranked(recommender, Query(persona.id, history, tuple(pool), clicks, task.page_size))
            faults += ranking.faults
            places = ranking.order[: task.page_size]
            if not places:
                break
            items = tuple(pool[place] for place in places)
            memories = [stage.audience.item(item) for item in items]
            response = await stage.mind.browse(persona, memories, visit)
            faults += response.faults
            pages.append(Page(items, response))
            clicks += tuple(items[place] for place in response.ratings)
            liked = tuple((memories[place], stars) for place, stars in response.ratings.items())
            visit = Visit(number, visit.pages + 1, visit.shown + task.page_size, visit.liked + liked)
            pool = [item for place, item in enumerate(pool) if place not in places]
            if response.leaves:
                break
        satisfaction = 0.0
        if pages:
            farewell = await stage.mind.take_leave(persona, visit)
            faults += farewell.faults
            persona, satisfaction = replace(persona, memory=farewell.memory), farewell.satisfaction
        sessions.append(Session(tuple(pages), satisfaction, persona.memory, tuple(faults)))
    return tuple(sessions)


def draw_pool(split: Split, user: int, visit: int, size: int) -> list[Item]:
    """Items new to the user, the same for every recommender: a third by popularity, the rest uniformly."""
    rng = keyed_rng(split.seed, "pool", split.user_id(user), visit)
    known = set(split.training_items(user).tolist())
    numbers = split.draw_popular(known, size // 3, rng)
    numbers += split.draw_uniform(known.union(numbers), size - len(numbers), rng)
    return [split.item(number) for number in rng.permutation(numbers).tolist()]
