import math

import pytest

from evorec.runs import PromptRow, read_run
from tests.reports.conftest import HostileRecommender, near, restate, stored_result

pytestmark = pytest.mark.browser

RUNS = ("evolve", "one objective", "six objectives", "simulate", "train", "fidelity", "audit", "bench", "gate")
PHONE = 390
# Accuracy and engagement as they crowd in a default run, where 38 hides behind the seed.
CROWD = {
    0: (0.835, 0.269),
    28: (0.925, 0.298),
    11: (0.89, 0.281),
    38: (0.84, 0.268),
    10: (0.815, 0.257),
    24: (0.755, 0.236),
    220: (0.83, 0.229),
    31: (0.565, 0.171),
    121: (0.265, 0.083),
}


@pytest.fixture
def crowded(copy):
    """A run with five measures, whose front is CROWD."""
    result = stored_result(folder := copy("evolve"))
    model = next(each for each in result.front if each.id)

    def scores(accuracy, engagement):
        rest = {"ild": 1 - accuracy, "fairness": 1 - engagement, "diversity": accuracy / 2}
        return {name: near(mean) for name, mean in {"engagement": engagement, **rest, "accuracy": accuracy}.items()}

    result.seed.test, result.objectives, result.baselines = scores(*CROWD[0]), ["engagement", "fairness"], []
    changes = {"difference": scores(0, 0), "gains": ["ild"], "price": ["accuracy"], "losses": []}
    result.front = [
        model.model_copy(update={"id": number, "prompt": f"Text {number}. " * number, "test": scores(*at), **changes})
        for number, at in CROWD.items()
        if number
    ]
    # The plan of an online test reads the recommended prompt's stored scores, so that one keeps a scored text.
    result.recommended.id, result.front[0].prompt = 28, model.prompt
    with read_run(folder) as run:
        run.add_prompts(PromptRow(each.id, each.prompt, 1, "mutation", (0,)) for each in result.front)
    restate(folder, result)
    return folder


@pytest.fixture
def visit(runs, crowded):
    """Opens a run's report, and fails the test on any console message, dialog or request."""
    from benchmarks.front_picture import chromium

    # Made first, because their server cannot start inside Playwright's event loop.
    folders, trouble = {name: runs(name) for name in RUNS} | {"crowded": crowded}, []

    def opened(name, width=1280, fragment=""):
        address = (folders[name] / "report.html").as_uri()
        page = browser.new_page(viewport={"width": width, "height": 800}, has_touch=width <= PHONE)
        page.set_default_timeout(120_000)  # a page of rounds draws twenty charts
        for event in ("console", "pageerror", "dialog"):
            page.on(event, trouble.append)
        page.on("request", lambda request: request.url == address or trouble.append(request.url))
        page.goto(address + fragment)
        if page.locator(".chart").count():
            drawn(page)
        return page

    with chromium() as browser:
        yield opened
    assert not trouble


def drawn(page):
    page.wait_for_selector("body[data-drawn]")


def chosen(page):
    return page.locator("#chosen h3:visible").evaluate("(heading) => heading.firstChild.textContent.trim()")


def centre_of(page, label):
    """Where a point of the front is on the screen."""
    drawn(page)
    chart = page.locator("#front .chart")
    chart.scroll_into_view_if_needed()
    box = chart.evaluate(
        """(chart, label) => [...chart.querySelectorAll(".scatterlayer .point")]
            .find((point) => point.__data__.htx?.startsWith(`<b>${label}`)).getBoundingClientRect().toJSON()""",
        label,
    )
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def point_at(page, label):
    page.mouse.move(*(centre := centre_of(page, label)))
    page.locator("#front .hovertext", has_text=label.rstrip("<")).wait_for()
    return centre


@pytest.mark.parametrize("name", RUNS)
def test_every_chart_is_drawn_and_the_page_fits(visit, name):
    for width in (1280, 375):
        page = visit(name, width)
        assert all(chart.locator(".point").count() for chart in page.locator(".chart").all())
        assert page.evaluate("document.documentElement.scrollWidth") == width
        assert page.evaluate("window.pwned") is None
        assert not page.locator("main img, main a").count()


def test_choosing_a_point_shows_its_prompt(visit, runs):
    page, result = visit("six objectives"), stored_result(runs("six objectives"))
    page.select_option("[data-axis=y]", "prompt_length")
    drawn(page)
    assert page.locator("#front .ytitle").text_content() == "prompt_length (lower is better)"
    # Of points that overlap, the one drawn last is on top.
    evolved = next(each for each in reversed(result.front) if each.id not in (0, result.recommended.id))
    for label, prompt in ((f"Prompt {evolved.id}<", evolved.prompt), ("Seed", result.seed.prompt)):
        page.mouse.click(*point_at(page, label))
        page.wait_for_function(
            "(text) => document.querySelector('#chosen > :not([hidden]) .prompt')?.textContent === text", arg=prompt
        )


def test_the_keyboard_chooses_a_prompt_and_its_ancestry(visit, runs):
    page = visit("evolve")
    for each in stored_result(runs("evolve")).front:
        if each.id:
            page.locator(".choices button", has_text=f"Prompt {each.id}").first.press("Enter")
            assert page.locator("#chosen .prompt:visible").text_content() == each.prompt
            page.locator("#ancestry summary:visible", has_text="Its ancestry").click()
            assert "from seed" in page.locator("#ancestry .steps .cause:visible").first.inner_text()
            assert f"Prompt {each.id}," in page.locator("#ancestry .steps .cause:visible").last.inner_text()


def test_the_chart_librarys_markup_stays_text(visit):
    page, name = visit("evolve"), f"python:{HostileRecommender.name}"
    page.select_option("[data-axis=x]", "<b>first</b>")
    drawn(page)
    assert page.locator("#front .xtitle").text_content() == "<b>first</b> (higher is better)"
    assert name in page.locator("#front .annotation-text").all_text_contents()
    point_at(page, "python:")
    assert "<b>first</b>: " in page.locator("#front .hovertext").text_content()
    assert name in visit("simulate").locator(".ytick").all_text_contents()
    assert name in visit("audit").locator(".legendtext").all_text_contents()


def test_each_tap_in_turn_chooses_its_own_point(visit):
    page = visit("crowded", PHONE, "#x=accuracy&y=engagement")
    for number in (121, 31, 24, 11, 220, 10, 28, 121, 24):
        page.touchscreen.tap(*centre_of(page, f"Prompt {number}<"))
        drawn(page)
        page.wait_for_timeout(50)  # for any second event of the same tap
        assert chosen(page) == f"Prompt {number}"
        assert page.locator("#chosen code:visible").text_content().endswith(f"--prompt-id {number}")


def test_a_hidden_point_is_chosen_by_its_label_and_a_swipe_only_scrolls(visit):
    page = visit("crowded", PHONE, "#x=accuracy&y=engagement")
    x, y = centre_of(page, "Prompt 24<")
    top, touch = page.evaluate("scrollY"), page.context.new_cdp_session(page)
    for kind, up in (("touchStart", 0), ("touchMove", 30), ("touchMove", 60), ("touchMove", 61)):
        touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [{"x": x, "y": y - up}]})
        page.wait_for_timeout(150)
    touch.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
    assert page.evaluate("scrollY") > top and chosen(page) == "Prompt 28"
    page.locator("#front .annotation-text", has_text="38").tap(force=True)
    assert chosen(page) == "Prompt 38"


HIDDEN_CELLS = """(cells) => cells.filter((cell) => {
    const [box, table] = [cell, cell.closest(".table")].map((each) => each.getBoundingClientRect());
    const text = document.createRange();
    text.selectNodeContents(cell.firstChild ?? cell);
    const isBroken = /^[+-]?[0-9.]+ ?$/.test(cell.firstChild?.data ?? "") && text.getClientRects().length > 1;
    cell.scrollIntoView({ block: "center" });
    const { x, y, width, height } = cell.getBoundingClientRect();
    const isCovered = !cell.contains(document.elementFromPoint(x + width / 2, y + height / 2));
    return isBroken || isCovered || box.right > table.right + 1 || cell.scrollWidth > cell.clientWidth + 1;
}).map((cell) => cell.innerText)"""


@pytest.mark.parametrize("name", ["crowded", *RUNS])
def test_every_cell_can_be_seen_at_any_width_and_in_print(visit, name):
    page = visit(name)
    for width, media in ((PHONE, "screen"), (768, "screen"), (1280, "screen"), (1920, "screen"), (680, "print")):
        page.emulate_media(media=media)
        page.set_viewport_size({"width": width, "height": 800})
        assert not page.locator("tbody :is(th, td):visible").evaluate_all(HIDDEN_CELLS), width
    # A stacked row has no heading above it, so each cell must name its own column.
    assert not page.locator("tbody td:not([data-column])").count()


def test_on_a_phone_the_searchs_scores_are_labelled_and_a_tap_there_chooses_nothing(visit):
    page = visit("crowded", PHONE)
    chart = page.locator("#generalisation .chart").first
    assert "121" in chart.locator(".annotation-text").all_text_contents()
    assert "evolved" in chart.locator(".legendtext").all_text_contents()
    chart.locator(".scatterlayer .point").first.tap(force=True)
    assert chosen(page) == "Prompt 28"


def test_the_address_keeps_the_prompt_and_the_axes(visit):
    page = visit("crowded")
    page.locator("[data-chooses='24']").click()
    page.select_option("[data-axis=x]", "accuracy")
    assert page.url.endswith("#prompt=24&x=accuracy&y=ild")
    page.reload()
    drawn(page)
    assert chosen(page) == "Prompt 24" and page.input_value("[data-axis=x]") == "accuracy"
    assert page.locator("#front .xtitle").text_content().startswith("accuracy")
    page.evaluate("location.hash = 'prompt=999&x=__proto__&y=fairness'")
    page.locator("#front .ytitle", has_text="fairness").wait_for()
    assert chosen(page) == "Prompt 28" and page.input_value("[data-axis=x]") == "engagement"


@pytest.mark.parametrize("width", [1280, PHONE])
def test_keyboard_focus_stays_in_view(visit, width):
    page = visit("crowded", width)
    page.locator(".choices button").first.focus()
    for number in list(CROWD)[1:]:
        page.keyboard.press("Tab")
        page.keyboard.press("Enter")
        page.wait_for_timeout(300)  # for any smooth scrolling
        assert chosen(page) == f"Prompt {number}"
        box = page.locator(".choices :focus").bounding_box()
        assert 0 <= box["y"] <= page.viewport_size["height"] - box["height"]


@pytest.mark.parametrize("clipboard_api", [True, False])
def test_prompts_and_commands_are_copied(visit, crowded, clipboard_api):
    page = visit("crowded", fragment="#prompt=10")
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    page.evaluate("window.clipboard = navigator.clipboard")
    if not clipboard_api:
        page.evaluate("Object.defineProperty(navigator, 'clipboard', {value: undefined})")
    texts = ("Text 10. " * 10, f"evorec export {crowded} --prompt-id 10")
    for button, text in zip(page.locator("#chosen .copy:visible").all(), texts, strict=True):
        button.click()
        button.get_by_text("Copied").wait_for()
        assert page.evaluate("clipboard.readText()") == text


@pytest.mark.parametrize("width", [1280, PHONE])
def test_each_label_is_nearest_its_own_marker_or_tied_to_it(visit, width):
    page = visit("crowded", width, "#x=accuracy&y=engagement")
    markers = {str(n or "Seed"): centre_of(page, f"Prompt {n}<" if n else "Seed") for n in CROWD}
    labels = page.locator("#front .annotation").evaluate_all(
        """(all) => all.map((label) => {
            const line = label.querySelector(".annotation-arrow-g path");
            const seen = line && getComputedStyle(line).strokeOpacity > 0;
            const end = seen && line.getPointAtLength(line.getTotalLength()).matrixTransform(line.getScreenCTM());
            const box = label.querySelector("text").getBoundingClientRect().toJSON();
            return [label.textContent, box, end && [end.x, end.y]];
        })"""
    )
    assert {text for text, _, _ in labels} == set(markers)
    for text, box, end in labels:
        gaps = {
            name: math.hypot(max(box["left"] - x, 0, x - box["right"]), max(box["top"] - y, 0, y - box["bottom"]))
            for name, (x, y) in markers.items()
        }
        assert min(gaps.values()) > 4
        if end:
            assert math.dist(end, markers[text]) < 9
        else:
            assert all(gap > gaps[text] + 4 for name, gap in gaps.items() if name != text)


def test_charts_follow_the_windows_width(visit):
    page = visit("crowded")
    page.set_viewport_size({"width": PHONE, "height": 800})
    page.wait_for_function("(width) => document.querySelector('#front .main-svg').clientWidth < width", arg=PHONE)
    page.mouse.click(*centre_of(page, "Prompt 121<"))
    assert chosen(page) == "Prompt 121"
