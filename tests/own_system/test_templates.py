import asyncio
import json
import re
import shlex
import shutil
from dataclasses import replace
from pathlib import Path

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import evorec
from evorec.prompts import Prompt, PromptRules, PromptVariation, built_in_request, filled
from evorec.recommenders import Display
from tests.runs import CLI

FEW = {"objectives": "accuracy", "test_users": 3}


@pytest.mark.slow
def test_the_manuals_page_gives_a_better_template_its_evidence_and_a_gate(shop, server, cli):
    page, seed = (CLI.parent / "docs" / "own-system.md").read_text(), Path("ranker.txt").read_text()
    assert f"```text\n{seed}```" in page
    printed = []
    for line in "".join(re.findall(r"```sh\n(.*?)```", page, re.DOTALL)).splitlines():
        program, *words = shlex.split(line.replace("openai:NAME", f"openai:scripted --base-url {server.url()}"))
        if program == "cp":
            shutil.copy(*words)
            continue
        before = len(server.requests)
        printed.append(cli(*words))
        assert printed[-1].code == 0, (line, printed[-1])

    frozen = [re.escape(each) for each in re.split(r"<evolve>.*</evolve>|\{\w+\}", seed.split("</system>\n")[1])]
    for asked in (each for each in server.requests if not each.kind):
        assert asked.system == seed.splitlines()[1] and "response_format" not in asked.body
        assert re.fullmatch("([^{}<>]*)".join(frozen), asked.user)[1] in ("UK", "France", "Germany")
    assert all("On offer:" in each.system for each in server.requests[2:] if each.kind == "PromptAnswer")
    evolved = Path("ranker.txt").read_text()
    assert re.sub("<evolve>.*<", "", evolved) == re.sub("<evolve>.*<", "", seed)
    assert "Match what they bought." in evolved and "Only what is in stock." in evolved
    assert "gains value:price" in printed[1].stdout and "country: France" in printed[1].stdout
    assert "country: France" in Path("run/report.html").read_text()
    assert "is better" in printed[4].stdout and "is better than the seed" in Path("run/report.html").read_text()
    assert json.loads(Path("run/export.json").read_text())["plan"]["serving"]["tokens"] > 0
    assert "Chosen in an online test" in cli("memory", "--changes", agents="learned", user="C2").stdout
    assert "The gate is passed" in Path("check/summary.md").read_text()
    assert len(server.requests) - before == evorec.resume("check").test_users

    split, scored = evorec.load_data(config=None, **shop_data()), server.requests[-1]
    asked_about = []
    for user in split.test.tolist():
        query = split.case(user, "given").query
        if all(f"{item.id} | " in scored.user for item in (*query.history, *query.candidates)):
            shown = sorted(query.candidates, key=lambda item: scored.user.rindex(f"\n{item.id} | "))
            evorec.load_export("run").rank(query.history, shown, user_attributes=query.user_attributes)
            asked_about.append(server.requests[-1].body)
    assert scored.body in asked_about
    names = {"evorec": evorec, "history": query.history, "candidates": query.candidates}
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], names)
    assert len(names["gifts"]) == 4
    assert ("Match what they bought." in server.requests[-1].user) == (names["arm"] == "new")
    with pytest.warns(UserWarning, match="blanks for price, in_stock, country"):
        evorec.load_export("run").rank([], [evorec.Item("A1", "A mug"), evorec.Item("B2", "A vase")])


def shop_data():
    return {"data": "orders.csv", "items": "products.csv", "users": "customers.csv", "impressions": "impressions.csv"}


def test_a_template_is_sent_byte_for_byte_and_data_is_never_expanded(shop, server, out):
    products = Path("products.csv")
    products.write_text(products.read_text().replace(" Mug,", " {history} {price} <evolve>,"))
    Path("own.txt").write_bytes(
        b'\xef\xbb\xbf  {"a": {}} {typo}\r\nOn offer:\r\n{candidates}\r\n<EVOLVE> Go. </EVOLVE>\r\n\r\n'
    )
    schema = {"type": "object", "properties": {"skus": {"type": "array", "items": {"type": "string"}}}}
    Path("schema.json").write_text(json.dumps({"name": "x", "schema": schema}))
    result = evorec.simulate(template="own.txt", answer_schema="schema.json", out=out(), **shop, **FEW)
    for asked in server.requests:
        [message] = asked.body["messages"]
        head, tail = '  {"a": {}} {typo}\r\nOn offer:\r\n', "\r\n Go. \r\n\r\n"
        assert message["content"].startswith(head) and message["content"].endswith(tail)
        assert len(message["content"][len(head) : -len(tail)].split("\n")) == 12
        assert asked.body["response_format"]["json_schema"]["schema"] == schema
    assert any("{history} {price} <evolve> | " in asked.user for asked in server.requests)
    assert any("{typo} is sent as it stands" in warning for warning in result.warnings)
    Path("own.txt").unlink()
    again = evorec.simulate(config=Path(result.out, "config.toml"), out=out())
    assert again.results[0].prompt == result.results[0].prompt


FROZEN = ("<system>Rules {\n", "\n</system>{history}<", "}{candidates}\r\n")
NASTY = [
    "<evolve>",
    "</evolve>",
    "</EVOLVE>",
    "</system>",
    "<system>",
    "{history}",
    "{country}",
    "history}",
    "{",
    " \n",
]


@given(
    st.lists(st.lists(st.sampled_from(NASTY) | st.text(max_size=3), max_size=4).map("".join), min_size=1, max_size=4)
)
def test_no_answer_of_an_operator_can_change_frozen_text(answers):
    class Operator:
        def child(self, parents, feedback, draw):
            return answers[int(draw)]

    source = f"{FROZEN[0]}<evolve>One.</evolve>{FROZEN[1]}<evolve>In {{country}}.</evolve>{FROZEN[2]}"
    seed = parent = Prompt(source, is_template=True)
    variation, rules = PromptVariation(seed, [Operator()] * 2), PromptRules(1000, [], [seed])
    for draw in range(len(answers)):
        [child] = asyncio.run(variation.brood((parent, seed), None, str(draw), 1))
        if rules.flaw(child) is None:
            parent = child
            values = {"history": "\0H", "candidates": "\0C", "country": "\0U"}
            system, user = (filled(form, values) for form in child.template.messages(["country"]))
            assert system.startswith("Rules {\n") and user.startswith("\0H<") and user.endswith("}\0C\r\n")
            assert [(system + user).count(mark) for mark in ("\0H", "\0C", "\0U")] == [1, 1, 1]
            assert "evolve>" not in (system + user).lower()
    assert rules.flaw(seed.with_regions(["Two.", "Abroad, in {country}."])) is None
    assert rules.flaw(seed.with_regions(["Two.", "Abroad."])) == "changes_placeholders"


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"prompt": "Given {history}, rank."}, "--template"),
        ({"template": "absent.txt"}, "absent.txt cannot be read"),
        ({"template": "{history} alone"}, "has no {candidates}"),
        ({"template": "{candidates} <evolve>Go."}, "do not pair up"),
        ({"template": "<system>Hello {candidates}"}, "never ends"),
        ({"template": "{candidates}"}, "nothing that may change"),
        ({"template": "ranker.txt", "item_format": "{id} {cost}"}, "no column 'cost'"),
        ({"template": "ranker.txt", "item_format": "{title}", "answer": "ids"}, "Add {id}"),
        ({"template": "ranker.txt", "item_format": "{id} {title:.2f}"}, "cannot format"),
        ({"template": "ranker.txt", "item_format": "{{id}} {{ price | round }}"}, "fills in only names"),
        ({"template": "{% if x %}{{ candidates }}<evolve>Go.</evolve>"}, "fills in only names"),
        ({"template": "ranker.txt", "answer_schema": '{"type": "object"}', "answer_key": "skus"}, "has no 'skus'"),
        ({"template": "ranker.txt", "answer_schema": "{oops"}, "not valid JSON"),
        ({"template": "ranker.txt", "segment": "tier"}, "no column 'tier'"),
        ({"template": "ranker.txt", "objectives": "value:in_store"}, "no column 'in_store'"),
        ({"item_format": "{id}"}, "--item-format describes a request of your own"),
    ],
)
def test_what_cannot_work_is_refused_before_any_call(shop, server, cli, settings, said):
    printed = cli("evolve", **shop, **settings)
    assert printed.code == 2 and said in printed.stderr and not server.requests


def test_the_embedded_model_reads_the_regions_and_says_so(shop, cli, out):
    Path("own.txt").write_text(
        "Strongly prefer niche items.\n{history}{candidates}<evolve>Prefer popular items.</evolve>"
    )
    printed = cli("simulate", config="shop.toml", prompt="Prefer popular items.", template="own.txt", json=True, **FEW)
    first, second, *_ = printed.json["results"]
    assert first["test"] == second["test"] and "reads only the <evolve> regions" in printed.stderr


class Shop:
    def __init__(self, fail_after=None):
        self.asked, self.fail_after = [], fail_after

    def rank(self, query, prompt):
        if len(self.asked) == self.fail_after:
            raise ConnectionError
        self.asked.append((prompt, query.user))
        order = sorted(range(len(query.candidates)), key=lambda at: query.candidates[at].popularity)
        return evorec.Ranked(order[:: 1 if "niche" in prompt else -1], evorec.Usage(100, 10))


def test_a_pipeline_is_evolved_resumed_without_repeats_and_exported(out):
    search = {"data": "synthetic:60", "objectives": "fairness", "population": 3, "budget": 120, "recommend": "knee"}
    first, second, folder = Shop(fail_after=40), Shop(), out()
    with pytest.raises(evorec.RunStopped):
        evorec.evolve(recommender=first, prompt="Rank {candidates} well.", retries=0, out=folder, **search)
    result = evorec.resume(folder, recommender=second)
    assert len(first.asked) == 40 and not set(first.asked) & set(second.asked)
    assert "niche" in result.recommended.prompt and any("cannot see" in each for each in result.warnings)
    assert all("{candidates}" in each.prompt for each in result.front) and result.rejected["changes_placeholders"]
    assert result.usage.input_tokens == 100 * len(first.asked + second.asked)
    evorec.export(folder)
    items = [evorec.Item("a", "A", popularity=9), evorec.Item("b", "B", popularity=1)]
    assert evorec.load_export(folder, recommender=second).rank([], items) == items[::-1]
    audit = evorec.audit_recommender(from_run=folder, recommender=second, probes="none", out=out())
    assert audit.subject == result.recommended.prompt


@pytest.mark.cluster
def test_templates_and_models_give_the_same_on_a_cluster(shop, out):
    settings = {**shop, **FEW, "template": "ranker.txt", "model": ["embedded", shop["model"]]}
    alone, spread = (evorec.simulate(cluster=cluster, out=out(), **settings) for cluster in (None, "local:1"))
    assert alone.results == spread.results and spread.usage.calls == 3


USER = evorec.Query(
    "u",
    (evorec.Item("A", "Mug", attributes={"price": "3"}),) * 2,
    (evorec.Item("B", "Vase", attributes={"price": "1234.5"}), evorec.Item("C", "Rug")),
    user_attributes={"Who": "Ann", "age": "41.0"},
)


def sent(template, item_format="{id}", query=USER):
    display = Display(item_format=item_format, user_columns=("Who", "age"))
    return display.messages(display.request(Prompt(template, is_template=True), "list"), "", query)[1]


@pytest.mark.parametrize(
    ("template", "right"),
    [
        ("{{who}} {{history}} {{candidates}}", "Ann A\nA B\nC"),
        ("{{ who }} {candidates} { who }", "Ann B\nC Ann"),
        ('{{ candidates }} {who} {"a": {"b": {{who}}}}', 'B\nC {who} {"a": {"b": Ann}}'),
        ('{candidates} {"a": {"b": 1}} {other}', 'B\nC {"a": {"b": 1}} {other}'),
        ('{candidates} {{"a": {{"b": "{who}"}}}}', 'B\nC {"a": {"b": "Ann"}}'),
        ("${candidates} for ${who}", "B\nC for Ann"),
        ("{candidates} ${age:.0f} {{ age:d }} {who:>4}", "B\nC $41 41  Ann"),
    ],
)
def test_a_template_is_filled_by_its_own_convention(template, right):
    assert sent(template) == right


@pytest.mark.parametrize(
    ("item_format", "right"),
    [
        ("{{id}}: {{ title }}", "B: Vase\nC: Rug"),
        ("{id} ${price:,.2f}", "B $1,234.50\nC $"),
        ('{{"id": "{id}"}}', '{"id": "B"}\n{"id": "C"}'),
        ("{number:02d} {title:.2}", "01 Va\n02 Ru"),
    ],
)
def test_an_item_s_line_takes_the_same_conventions(item_format, right):
    assert sent("{candidates}", item_format) == right


def test_a_child_keeps_a_pipeline_s_placeholders_as_they_are_written():
    rules = PromptRules(1000, [], [Prompt("Serve {{ who }} for {price:.2f}.")], filled_in=True)
    assert rules.flaw(Prompt("Delight {{ who }} for {price:.2f}.")) is None
    for child in ("For {price:.2f}.", "{who} {price:.2f}", "{{ who }} {price}", "{{ who }} {{ age }} {price:.2f}"):
        assert rules.flaw(Prompt(child)) == "changes_placeholders"


def test_a_model_whose_answers_cannot_be_read_stops_the_run_early_and_is_shown(shop, server, cli):
    server.script = lambda asked: {
        "for_her": re.findall(r"\n(\w+) \|", asked.user)[-2:],
        "for_him": re.findall(r"\n(\w+) \|", asked.user)[-4:-2],
    }
    settings = {**shop, "template": "ranker.txt", "objectives": "accuracy", "concurrency": 2}
    printed = cli("simulate", **settings)
    assert (
        printed.code == 3
        and re.search(r"ambiguous.*for_her.*for_him", printed.stderr)
        and "--answer-key" in printed.stderr
    )
    assert len(server.requests) < 20
    assert cli("simulate", answer_key="for_her", test_users=20, **settings).code == 0


def test_a_request_shows_reorders_and_no_dislikes_and_greets_a_new_user(server, out):
    rows = [
        (user, item, 5, 10**9 + 86400 * (1 + step))
        for user in range(60)
        for step, item in enumerate([user % 7, 9, user % 7, 10 + user % 20])
    ]
    rows += [(user, 40, 1, 10**9) for user in range(60)]
    log = pl.DataFrame(rows, schema=["user", "item", "rating", "timestamp"], orient="row")
    log = log.with_columns(title=pl.format("Gift {}", "item"))
    settings = {"objectives": "fairness", "negatives": "uniform", "candidates": 5, "top_k": 2, "test_users": 3}
    evorec.simulate(data=log, repeats=True, hold_out="item", out=out(), **settings, **server.settings())
    for asked in server.requests:
        first, second, third = re.findall(r"^- (.*)", asked.user, re.MULTILINE)
        assert first == third != "Gift 40" and second == "Gift 9"
    new = replace(USER, history=())
    assert "no past choices" in Display().messages(built_in_request(), "", new)[1]
    assert sent("[{history}] {candidates}", query=new) == "[] B\nC"
