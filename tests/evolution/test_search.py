"""The robust protocol, on scripted recommenders."""

import pytest

from evorec.errors import RunStopped
from evorec.evolution import DRAWS, NSGA2, PROTOCOLS
from evorec.keyed import keyed_uniform
from tests.evolution.scripted import START, Planted, Shuffler, search

SMALL = {"budget": 500, "population": 5}


class Recorded(Planted):
    def __post_init__(self):
        self.trials, self.asked = [], []
        self.initial = Shuffler().initial

    def child(self, parents, feedback, draw):
        self.asked.append((parents, feedback, draw))
        return Shuffler().child(parents, feedback, draw)

    async def evaluate(self, trials, group):
        self.trials += [(prompt, group, user) for prompt, user in trials]
        return await super().evaluate(trials, group)


class Unlucky(Recorded):
    def hit(self, text, user):
        """The first six users hate the word."""
        return float(self.word not in text) if user in {f"search {n}" for n in range(6)} else super().hit(text, user)


def test_a_family_that_starts_unluckily_is_shipped_as_one_sentence_and_named_to_the_operator():
    made, front, choice = search(problem := Unlucky(0), operator=problem, budget=1200)
    [change] = made.archive[choice].changes
    assert "cheap" in change.text
    assert made.archive[choice].genome.text == f"{START} {change.text}"
    assert [each for each in front if "cheap" in made.archive[each].genome.text] == [choice]
    assert "cheap" in problem.asked[-1][1].helped[0]


def test_the_budget_bounds_the_calls_and_a_raised_one_repeats_them():
    less, more = Recorded(1), Recorded(1)
    made, *_ = search(less, operator=less, **SMALL)
    search(more, operator=more, budget=800, population=5)
    assert len(set(less.trials)) == len(less.trials) == made.archive.spent <= 500
    assert len(less.asked) <= DRAWS * 5 * (PROTOCOLS["robust"].generations(500, 5) - 1)
    searched = [group for _, group, _ in less.trials].index("selection")
    assert (more.trials[:searched], more.asked[: len(less.asked)]) == (less.trials[:searched], less.asked)
    assert made.written > sum(each.origin in ("initial", "child") for each in made.archive.individuals)


def test_no_child_is_screened_out_while_scoring_one_takes_few_users():
    made, *_ = search(Planted(1), budget=300, population=5)
    assert made.written <= 5 * (1 + max(each.generation for each in made.archive.individuals))


class Conservative(NSGA2):
    def tell(self, children, fitness):
        super().tell([] if self.population else children, fitness)


def test_the_algorithm_decides_who_meets_more_users():
    made, *_ = search(Planted(2), Conservative(5), guided=False, **SMALL)
    searched = [each for each in made.archive.individuals if each.origin in ("initial", "child")]
    met = {
        first: [len(each.seen("search")) for each in searched if (each.generation == 0) == first] for first in (0, 1)
    }
    assert max(met[False]) <= 4 < min(met[True])


class Failing(Planted):
    share = 0.6

    async def evaluate(self, trials, group):
        """No request of some prompts is answered, the seed's among them."""
        found = await super().evaluate(trials, group)
        fails = [prompt.text == START or keyed_uniform(prompt.text) < self.share for prompt, _ in trials]
        return [None if failed else each for failed, each in zip(fails, found, strict=True)]


@pytest.mark.parametrize(("algorithm", "protocol"), [("nsga2", "robust"), ("moead", "robust"), ("ibea", "paper")])
def test_a_genome_with_no_result_never_reaches_the_front(algorithm, protocol):
    made, front, _ = search(Failing(3), algorithm, protocol=protocol, **SMALL)
    assert front
    assert all(made.archive[each].observations for each in front)


def test_a_search_with_no_result_at_all_says_so():
    problem = Failing(3)
    problem.share = 1
    with pytest.raises(RunStopped, match="No request of the search was answered"):
        search(problem, **SMALL)
