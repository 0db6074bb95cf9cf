import pytest

from tests.reports.conftest import HostileRecommender
from tests.reports.test_page import stored_result

pytestmark = pytest.mark.browser

RUNS = ("evolve", "one objective", "six objectives", "simulate", "train", "fidelity", "audit")


@pytest.fixture
def visit(runs):
    """Opens a run's report, and fails the test on any console message, dialog or request."""
    from benchmarks.front_picture import chromium

    # Made first, because their server cannot start inside Playwright's event loop.
    folders, trouble = {name: runs(name) for name in RUNS}, []

    def opened(name, width=1280):
        address = (folders[name] / "report.html").as_uri()
        page = browser.new_page(viewport={"width": width, "height": 900})
        for event in ("console", "pageerror", "dialog"):
            page.on(event, trouble.append)
        page.on("request", lambda request: request.url == address or trouble.append(request.url))
        page.goto(address)
        if page.locator(".chart").count():
            page.wait_for_selector("body[data-drawn]")
        return page

    with chromium() as browser:
        yield opened
    assert not trouble


def point_at(page, label):
    """Moves the mouse to a point of the front, and returns where that is."""
    chart = page.locator("#front .chart")
    chart.scroll_into_view_if_needed()
    box = chart.evaluate(
        """(chart, label) => [...chart.querySelectorAll(".scatterlayer .point")]
            .find((point) => point.__data__.htx?.startsWith(`<b>${label}`)).getBoundingClientRect().toJSON()""",
        label,
    )
    centre = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
    page.mouse.move(*centre)
    # Plotly gives a click to the point that it last saw hovered.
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
            page.locator("#ancestry summary:visible").click()
            assert "from seed" in page.locator("#ancestry .cause:visible").first.inner_text()
            assert f"Prompt {each.id}," in page.locator("#ancestry .cause:visible").last.inner_text()


def test_the_chart_librarys_markup_stays_text(visit):
    page, name = visit("evolve"), f"python:{HostileRecommender.name}"
    page.select_option("[data-axis=x]", "<b>first</b>")
    assert page.locator("#front .xtitle").text_content() == "<b>first</b> (higher is better)"
    assert name in page.locator("#front .textpoint").all_text_contents()
    point_at(page, "python:")
    assert "<b>first</b>: " in page.locator("#front .hovertext").text_content()
    assert name in visit("simulate").locator(".ytick").all_text_contents()
    assert name in visit("audit").locator(".legendtext").all_text_contents()
