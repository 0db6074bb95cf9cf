"""Launches, personas, remarks and friends against real logs.

python -m benchmarks.audience films ML_LATEST_SMALL_FOLDER
python -m benchmarks.audience friends HETREC_LASTFM_FOLDER
python -m benchmarks.audience off CHECKOUT
"""

import json
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import polars as pl
from scipy import sparse

import evorec
from benchmarks._shared import ROOT, paired, scratch, timed_command
from evorec.agents import labels, subjects, with_notes
from evorec.arrays import Marks, Numbers, Values
from evorec.data import name, read_friends
from evorec.keyed import keyed_rng, keyed_uniform
from evorec.metrics import mean_estimate
from evorec.prompts import default_prompt
from evorec.settings import DataSettings
from evorec.text import listed, words

STEPS = 5  # of training, for each user
FEWEST_FANS = 5


def auc(scores: Values, liked: Marks) -> float:
    """How often a like is scored above another item; ties count half."""
    return (np.sign(scores[liked][:, None] - scores[~liked]).mean() + 1) / 2


def compare(title: str, scores: dict[str, Values], liked: Marks, first: str) -> None:
    """Row by row, over the rows that hold both kinds."""
    rows = [row for row, its in enumerate(liked) if its.any() and not its.all()]
    found = {judge: [auc(its[row], liked[row]) for row in rows] for judge, its in scores.items()}
    print(f"\n{title} (AUC over {len(rows)}; chance is 0.5)", flush=True)
    for judge, its in found.items():
        print(f"  {judge:32} {mean_estimate(its)}  {first} less this: {paired(found[first], its)}", flush=True)


def chances(env: evorec.Environment, users: Numbers, items: Numbers, memories: dict | None = None) -> Values:
    audience = env._batch.audience.with_memories(memories or {})
    return env._opened.run(lambda: audience.respond(users, items)).engagement


def launches(env: evorec.Environment, ratings: pl.DataFrame) -> None:
    split = env._batch.audience.split
    users, new = np.arange(split.user_count), split.dataset.launch
    liked = np.zeros((split.user_count, split.item_count), bool)
    for user, item in ratings.filter(pl.col("rating").cast(float) >= 4)["userId", "movieId"].iter_rows():
        if user in split.user_numbers and item in split.item_numbers:
            liked[split.user_numbers[user], split.item_numbers[item]] = True
    new = new[liked[:, new].sum(axis=0) >= FEWEST_FANS]

    terms, items = {}, split.items(range(split.item_count))
    described = [{*words(each.title), *each.categories, each.title[-5:-2]} for each in items]
    pairs = np.array([(row, terms.setdefault(term, len(terms))) for row, its in enumerate(described) for term in its])
    content = sparse.csr_array((np.log(len(items) / np.bincount(pairs[:, 1]))[pairs[:, 1]], pairs.T))
    content = (content / np.sqrt((content * content).sum(axis=1))[:, None]).tocsr()
    rows, chosen = split.training_pairs(users)
    total = sparse.csr_array((np.ones(len(rows)), (rows, chosen)), liked.shape) @ (content @ content[new].T).toarray()

    lists, activity = np.tile(new, (len(users), 1)), split.training_lengths[:, None].clip(1)
    scores = {
        "agents": chances(env, users, lists),
        "agents, nothing borrowed": chances(env, users, lists, {("item", items[n].id): name(items[n]) for n in new}),
        "content": total / activity,
        "content times activity": total,
        "activity": np.tile(activity, len(new)),
    }
    compare("Who likes a hidden film", {judge: its.T for judge, its in scores.items()}, liked[:, new].T, "agents")
    compare("Which hidden films a user likes", scores, liked[:, new], "agents")


def persona(history: tuple[evorec.Item, ...]) -> str:
    genres = [genre for genre, _ in Counter(genre for each in history for genre in each.categories).most_common(3)]
    titles = listed(each.title.partition(" (")[0] for each in history[-3:])
    return f"Enjoys {listed(genres)} films. Lately loved {titles}."


def personas(env: evorec.Environment, films: pl.DataFrame) -> None:
    split = env._batch.audience.split
    users = np.flatnonzero(split.training_lengths)
    table = pl.DataFrame({"user": map(split.user_id, users), "persona": [persona(split.history(u)) for u in users]})
    with evorec.Environment(personas=table, items=films) as rehearsal:
        other = rehearsal._batch.audience.split
        theirs = np.array([other.user_numbers[user] for user in table["user"]])
        numbers = np.array([other.item_numbers.get(item, -1) for item in split.dataset.item_ids])
        for negatives in ("matched", "uniform"):
            lists = split.sampled(users, negatives, 20)
            scores = {
                "persona": chances(rehearsal, theirs, numbers[lists]),
                "trained agent": chances(env, users, lists),
                "another user's persona": chances(rehearsal, np.roll(theirs, 1), numbers[lists]),
            }
            compare(
                f"The next like among 19 {negatives} films", scores, lists == split.targets(users)[:, None], "persona"
            )


def remarks(settings: dict, out: Path) -> None:
    seed = default_prompt("retrieved").text
    stances = ("Ignore the user's remarks.", "", "Follow the user's remarks.", "Strongly follow the user's remarks.")
    clicks = evorec.Objective("clicks", lambda each: len(each.sessions[0].clicks), bounds=(0, 20), needs=["sessions"])
    expected = evorec.Objective(
        "expected_clicks",
        lambda each: sum(sum(page.response.appeal) for page in each.sessions[0].pages),
        bounds=(0, 20),
        needs=["sessions"],
    )
    result = evorec.simulate(
        **settings,
        prompt=[f"{seed} {stance}" for stance in stances],
        objectives=[clicks, expected, "heeding"],
        remarks=True,
        test_users=1000,
        out=out,
    )
    print(f"\nRemarks, for {result.test_users} test users: the first prompt's scores, and the others' differences")
    for stance, each in zip(stances, result.results, strict=False):
        figures = each.difference or each.test
        print(
            f"  {stance or 'No word on them.':38}",
            *(f"{n} {figures[n]}" for n in ("clicks", "expected_clicks", "heeding")),
        )


def films(folder: str) -> None:
    ratings, movies = (pl.read_csv(Path(folder, f"{each}.csv"), infer_schema=False) for each in ("ratings", "movies"))
    hidden = [film for film in movies["movieId"] if keyed_uniform("hidden", film) < 0.1]
    is_hidden = pl.col("movieId").is_in(hidden)
    settings = {
        "data": ratings.filter(~is_hidden),
        "items": movies.filter(~is_hidden),
        "launch": movies.filter(is_hidden),
    }
    with scratch() as out:
        settings["agents"] = evorec.train(**settings, train_steps=STEPS, out=out / "agents").out
        with evorec.Environment(**settings) as env:
            launches(env, ratings)
            personas(env, movies.filter(~is_hidden))
        remarks(settings, out / "remarks")


def friends(folder: str) -> None:
    with evorec.Environment(data=folder, k_core=10, train_steps=0) as env:
        split = env._batch.audience.split
        pairs, _ = read_friends(Path(folder, "user_friends.dat"), DataSettings(), split.dataset)
        users, memories = np.unique(pairs[:, 0]), [*map(env.memory, split.dataset.user_ids)]
        likes, lists = [subjects(memory, labels.LIKES) for memory in memories], env._batch.source.cases(users)
        offered = [[*map(name, split.items(row))] for row in lists.queries.candidates]
        scores = {"agents, with no tips": chances(env, users, lists.queries.candidates)}
        # Strangers are other people's friends, so that they are as sociable and as many.
        for kind, sources in (("friends", pairs[:, 1]), ("strangers", keyed_rng("strangers").permutation(pairs[:, 1]))):
            counts, told = [], {}
            for user in users.tolist():
                its = [each for each in sources[pairs[:, 0] == user].tolist() if each != user]
                counts.append(Counter(artist for each in its for artist in likes[each] if artist not in likes[user]))
                tips = [f"{artist} (by user 0, share 0.25)" for artist, _ in counts[-1].most_common()]
                told["short_term", split.user_id(user)] = with_notes(memories[user], {labels.HEARD: tips})
            scores[f"{kind}' notes"] = np.array(
                [[its[a] for a in row] for its, row in zip(counts, offered, strict=True)]
            )
            scores[f"agents, with {kind}' tips"] = chances(env, users, lists.queries.candidates, told)
        for first in ("friends' notes", "agents, with friends' tips"):
            compare("Held-out artists among the retriever's 100", scores, lists.gains > 0, first)


def off(checkout: str) -> None:
    """The same visits and rounds, here and in a checkout from before these features."""
    flags = ("--data", "synthetic:300", "--audience", "all", "--test-users", 300, "--rounds", 2, "--worlds", 2)
    seconds, figures = {ROOT: [], Path(checkout): []}, []
    with scratch() as out:
        for turn, code in enumerate([*seconds] * 4):
            run = timed_command("simulate", *flags, "--train-steps", 2, "--out", out / str(turn), checkout=code)
            seconds[code] += [run.cpu_seconds] * (turn > 1)  # the first two fill caches
            figures.append([(each["test"], each["rounds"]) for each in json.loads(run.stdout)["results"]])
    print("The same figures:", all(each == figures[0] for each in figures))
    print("CPU, here over there:", mean_estimate(np.divide(*seconds.values())))


if __name__ == "__main__":
    {"films": films, "friends": friends, "off": off}[sys.argv[1]](sys.argv[2])
