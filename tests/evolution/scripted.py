"""Searches over scripted recommenders whose truth is known. The benchmark of sentences runs them too."""

import asyncio
import itertools
import random
from dataclasses import dataclass

from evorec.evolution import PROTOCOLS, Archive, Floor, Method, Observation, Search, contenders, make_algorithm
from evorec.keyed import keyed_uniform
from evorec.prompts import Prompt, PromptEdits, PromptVariation
from evorec.text import sentences

START = "Rank the candidates."
MOST_SENTENCES = 8
_KINDS = itertools.product(
    ["recent", "classic", "short", "long", "cheap", "costly", "local", "foreign", "serious", "playful"],
    ["items", "titles", "series", "authors", "topics", "brands"],
)
_VERBS = itertools.cycle(["Prefer", "Favour", "Promote", "Choose", "Highlight", "Suggest", "Pick"])
SIXTY = [f"{verb} {quality} {noun}." for (quality, noun), verb in zip(_KINDS, _VERBS, strict=False)]
# As evolve sets them by default: the seed's accuracy less the margin, and nine tenths of it.
GUARDS = [Floor(0, -0.03, 1, advisory=True, weight=3), Floor(0, 0, 0.9, advisory=True, weight=3)]


class Shuffler:
    """An operator that crosses, adds and drops sentences at random. It reads no feedback."""

    def initial(self, draw):
        rng = random.Random(draw)
        return " ".join([START, *sorted(rng.sample(SIXTY, rng.randint(1, MOST_SENTENCES)))])

    def child(self, parents, feedback, draw):
        rng, (ours, theirs) = random.Random(draw), (set(sentences(each)[1:]) for each in parents)
        kept = [each for each in sorted(ours | theirs) if each in ours & theirs or rng.random() < 0.5]
        if kept and rng.random() < 0.3:
            kept.remove(rng.choice(kept))
        kept = sorted({*kept, *rng.sample(SIXTY, rng.randint(1, 2))})
        return " ".join([START, *sorted(rng.sample(kept, min(MOST_SENTENCES, len(kept))))])


@dataclass
class Sixty:
    """Three sentences add 0.12 to the hit rate, two add 0.15 together and nothing apart, and eight take 0.12 away.

    A user is as hard for every prompt, except that three trials in ten are drawn afresh.
    """

    seed: int
    objectives = ("accuracy",)
    start = START

    def __post_init__(self):
        drawn = random.Random(self.seed).sample(SIXTY, 13)
        self.alone, self.pair, self.harmful = set(drawn[:3]), set(drawn[3:5]), set(drawn[5:])

    def truth(self, text):
        said = set(sentences(text))
        rate = 0.35 + 0.12 * (len(said & self.alone) - len(said & self.harmful)) + 0.15 * (self.pair <= said)
        return min(1, max(0, rate))

    def hit(self, text, user):
        is_fresh = keyed_uniform(self.seed, "fresh", text, user) < 0.3
        return float(keyed_uniform(self.seed, "hit", text * is_fresh, user) < self.truth(text))

    def user_count(self, group):
        return 300 if group == "search" else 130

    async def evaluate(self, trials, group):
        hits = [(self.hit(prompt.text, f"{group} {user}"),) for prompt, user in trials]
        return [Observation(hit, hit, hit) for hit in hits]


class Planted(Sixty):
    """Any prompt with the word hits the same 80% of users, and any other the same 60%."""

    word = "cheap"

    def truth(self, text):
        return 0.8 if self.word in text.lower() else 0.6

    def hit(self, text, user):
        return float(keyed_uniform(self.seed, str(self.truth(text)), user) < self.truth(text))


def search(problem, algorithm="nsga2", budget=2100, population=10, operator=None, protocol="robust", **options):
    """The finished search, its front, and its choice."""
    start, method = Prompt(problem.start), Method(algorithm, protocol)
    made = Search(
        make_algorithm(method, population, len(problem.objectives)),
        PromptVariation(start, [operator or Shuffler()]),
        Archive(problem, PromptEdits(start, lambda prompt: None if prompt.text else "empty"), GUARDS),
        start,
        budget,
        problem.seed,
        **{"feedback": True, "guided": protocol == "robust", "chooses_mates": isinstance(algorithm, str)} | options,
    )
    front = asyncio.run(PROTOCOLS[protocol].run(made))
    return made, front, [*contenders(made.archive, list(front), GUARDS, on_balance=True), 0][0]
