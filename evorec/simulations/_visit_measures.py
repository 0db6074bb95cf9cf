"""What a visit is measured by, and who returns for another. The latter is assumed: no log says why anyone left."""

import math
from collections.abc import Callable, Collection, Sequence

import numpy as np
from scipy import sparse

from evorec.arrays import Numbers, Values, summed_overlaps
from evorec.data import Split
from evorec.errors import InputError
from evorec.settings import RoundSettings, SessionSettings
from evorec.simulations._visits import Visits

_CONTENTMENT = 0.1  # as a share of the possible stars, it is about one click in a visit
_OF_ONE_VISIT: dict[str, Callable[[Visits], Values]] = {
    "click_rate": lambda visits: _share(visits, (visits.stars > 0).sum(axis=(1, 2))),
    "satisfaction": lambda visits: visits.satisfaction,
    "pages_seen": lambda visits: visits.depth.astype(float),
    "tail_exposure": lambda visits: _share(
        visits, ((visits.items >= 0) & ~visits.split.head_at(visits.users, visits.items)).sum(axis=1)
    ),
}
VISIT_MEASURES = (*_OF_ONE_VISIT, "genre_entropy", "retention")


def visit_measures(
    visits: Sequence[Visits], assumed: RoundSettings, names: Collection[str] = VISIT_MEASURES
) -> dict[str, Values]:
    """Those of the names that visits decide, for each user over their successive visits. NaN if unanswered."""
    found = {name: np.mean([*map(of, visits)], axis=0) for name, of in _OF_ONE_VISIT.items() if name in names}
    if "genre_entropy" in names:
        found["genre_entropy"] = genre_entropy(visits[0].split, np.hstack([each.shown for each in visits]))
    if "heeding" in names:
        gains, counts = np.sum([*map(_heeding, visits)], axis=0)
        found["heeding"] = gains / np.maximum(counts, 1)
    if "retention" in names:
        before, found["retention"] = visits[0].items[:, :0], np.ones(len(visits[0]))
        for each in visits:
            felt = less_boredom(each.satisfaction, each.split, np.hstack([before, each.items]), assumed)
            before, found["retention"] = each.items, found["retention"] * (1 - chance_of_leaving(felt, assumed))
    return {name: np.where(visits[-1].unanswered, np.nan, values) for name, values in found.items()}


def _heeding(visits: Visits) -> tuple[Values, Values]:
    """How far each page after a remark moved from its candidates towards the wish, summed, and how many there were."""
    gains, counts = np.zeros((2, len(visits)))
    for row, page in np.argwhere((visits.wishes[:, :-1] != 0) & (visits.shown[:, 1:, 0] >= 0)).tolist():
        wish, shown, pool = visits.wishes[row, page], visits.shown[row, page + 1], visits.pool[row]
        left = pool[(pool >= 0) & ~np.isin(pool, visits.shown[row, : page + 1])]
        name, labelled = visits.split.category_names[abs(wish) - 1], visits.split.dataset.categories
        on_page, offered = (np.mean([name in labelled[item] for item in its]) for its in (shown[shown >= 0], left))
        gains[row] += np.sign(wish) * (on_page - offered)
        counts[row] += 1
    return gains, counts


def genre_entropy(split: Split, shown: Numbers) -> Values:
    """Of the categories on a page, in nats. It is a mean over pages, or a longer visit would seem a more varied one."""
    seen = shown[..., 0] >= 0
    (page, place), items = np.nonzero(shown[seen] >= 0), shown[seen]
    pages = sparse.csr_array((np.ones(len(page)), (page, items[page, place])), (len(items), split.item_count))
    counts = (pages @ split.category_matrix).sorted_indices().tocoo()
    shares = counts.data / np.bincount(counts.row, counts.data)[counts.row]
    totals = np.bincount(seen.nonzero()[0][counts.row], -shares * np.log(shares), len(shown))
    return np.asarray(totals / np.maximum(seen.sum(axis=1), 1))


def most_entropy(split: Split) -> float:
    return math.log(1 + max(1, len(split.category_names)))


def less_boredom(satisfaction: Values, split: Split, shown: Numbers, assumed: RoundSettings) -> Values:
    """Boredom is the mean overlap of categories between two items `shown`. One without any is like itself alone."""
    labelled, counts = split.category_matrix, (shown >= 0).sum(axis=1)
    unlabelled = sparse.diags_array((np.diff(labelled.indptr) == 0).astype(float), format="csr")
    unlabelled.eliminate_zeros()
    totals = summed_overlaps(sparse.hstack([labelled, unlabelled], format="csr"), shown)
    return np.asarray(satisfaction * (1 - assumed.boredom * totals / np.maximum(counts * (counts - 1) / 2, 1)))


def chance_of_leaving(satisfaction: Values, assumed: RoundSettings) -> Values:
    return assumed.churn * np.maximum(0.0, 1 - satisfaction / (assumed.contentment or _CONTENTMENT))


def assumptions(settings: RoundSettings) -> str:
    return (
        f"Who returns is assumed, not measured. Sameness takes up to {settings.boredom:.0%} off satisfaction "
        f"(--boredom). Below a satisfaction of {settings.contentment or _CONTENTMENT:g} (--contentment), "
        f"the chance of leaving for good rises in a line to {settings.churn:.0%} a visit (--churn). Satisfaction and "
        "retention rest on this, and so does every figure that counts those who stayed."
    )


def remarks_note(settings: SessionSettings, split: Split) -> list[str]:
    """What remarks assume, if there are any. Refuses data that leaves users nothing to say."""
    if settings.remarks and not split.dataset.has_categories:
        raise InputError("Remarks name categories, and this data has none. Name them with --columns categories=NAME.")
    assumed = (
        f"A user who stays is assumed to make a remark after {settings.remark_chance:.0%} of pages (--remark-chance)."
    )
    return [f"{assumed} All figures of visits rest on this."] * settings.remarks


def _share(visits: Visits, counts: Numbers) -> Values:
    """Of the places on the pages seen."""
    return np.asarray(counts / (visits.page_size * np.maximum(visits.depth, 1)))
