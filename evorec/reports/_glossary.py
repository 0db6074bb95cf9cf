"""The field's terms in plain words, for the page and the terminal."""

HYPERVOLUME = "Hypervolume is one number for a set of trade-offs, from 0 to 1: the larger, the better the set."
NDCG = "NDCG@10 is 1 if the items that the user really liked next come first, and less the lower they stand."
AUC = (
    "AUC is how often a like is scored above a dislike, where chance is 0.5. "
    "The Brier score is the mean squared error of the chances, so lower is better."
)

_HIT = "How often an item that the user really liked next is in the top {k}."
_TAIL = "The share of the top {k} from the long tail: outside the most popular fifth of the catalogue."
_MEASURES = {
    "engagement": "The share of the top {k} that the user's simulated agent would pick and like; higher places "
    "count more.",
    "liking": "The share of the top {k} that the user's simulated agent would like, if it tried them all.",
    "recall": "The share of the items that the user really liked next that are in the top {k}.",
    "repeat_hits": "How often the top {k} holds something that the user really chose again.",
    "new_hits": "How often the top {k} holds something that the user really chose for the first time.",
    "accuracy": _HIT,
    "hr": f"Hit rate. {_HIT}",
    "ild": "Intra-list diversity: how far the categories of two items in the top {k} differ, on average, "
    "from 0 (the same) to 1 (none shared).",
    "diversity": "RSBench's measure: distinct categories in the top {k}, as a share of all its category labels. "
    "Items with few labels raise it.",
    "fairness": _TAIL,
    "aplt": _TAIL,
    "ndcg": "Credit for the items that the user really liked next: most in first place, and none below the top {k}.",
    "mrr": "One over the real next item's place, or 0 outside the top {k}.",
    "arp": "The mean number of interactions that the items in the top {k} have had.",
    "serendipity": "How often the real next item is in the top {k} when ranking by popularity misses it.",
    "self_information": "How rare the items in the top {k} are, in bits.",
    "click_rate": "The share of the items shown in a simulated session that the agent clicks.",
    "satisfaction": "How content the agent is when it leaves, from 0 to 1.",
    "pages_seen": "Pages that the agent looks at before it leaves.",
    "tail_exposure": "The share of the items shown in a session that come from the long tail.",
    "retention": "The chance that the user is still there after the visits. It rests on --churn and --boredom.",
    "genre_entropy": "How mixed the categories on a page are: their entropy, in nats.",
    "prompt_length": "The prompt's length in characters.",
    "position_bias": "How much accuracy rises when the real next item is listed first.",
    "pop_reo": "How unevenly the hit rate falls on popular and obscure real items; 0 is even.",
    "coverage": "The share of the distinct candidates that were ever recommended.",
    "oic": "How often two users who share a candidate are both recommended it.",
    "gini": "How unevenly recommendations fall on the candidates; 0 is even.",
    "dpd": "The gap in NDCG between users with long histories and short ones; 0 is none.",
    "jain": "How evenly NDCG falls on users; 1 is even.",
    "cand_dif": "How much listing the real next item first helps it; 0 is not at all.",
    "hallucination": "The share of the titles written that are not in the catalogue.",
    "unusable": "The share of answers that held no usable ranking.",
}

BY_ROUND = {
    "clicks": "Clicks in the round, for each user of the whole audience.",
    "click_rate": "The share of the items shown that were clicked.",
    "satisfaction": "How content those who came were, from 0 to 1, after boredom.",
    "retention": "The share of the audience who came.",
    "genre_entropy": _MEASURES["genre_entropy"],
    "homogenisation": "How far two users' clicks so far overlap: their Jaccard index.",
    "gini": "How unevenly all exposure so far falls on the catalogue; 0 is even.",
    "coverage": "The share of the catalogue shown so far.",
    "tail_exposure": "The share of the items shown that come from the data's long tail.",
}
OVERALL = "Retention, homogenisation, gini and coverage are the last round's, and the others the mean of all rounds."

_GOALS = {
    "value": "The {column} of what the user really chose next from the top {k}, times its quantity.",
    "engagement": "Engagement with each accepted item counted at its {column}.",
    "share": "The share of the top {k} for which {column} is true.",
}


def meaning(measure: str, k: int) -> str:
    kind, _, column = measure.partition(":")
    if column and kind in _GOALS:
        return _GOALS[kind].format(column=column, k=k)
    return _MEASURES.get(measure, "Defined by whoever made this run.").format(k=k)
