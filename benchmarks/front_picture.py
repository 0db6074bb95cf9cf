"""Photograph the front in an evolve run's report. Needs Playwright, and Chromium on the PATH."""

import argparse
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import Browser, sync_playwright

import evorec

# Chromium then makes no connection of its own.
_QUIET = ["--disable-quic", "--disable-background-networking", "--disable-component-update", "--disable-sync"]


@contextmanager
def chromium() -> Iterator[Browser]:
    if (program := shutil.which("chromium")) is None:
        raise SystemExit("There is no chromium on the PATH. Install it.")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=["--disable-gpu", *_QUIET])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path, help="a finished evolve run's folder; its report is written again")
    parser.add_argument("--to", type=Path, default=Path("docs/front.png"))
    parser.add_argument("--axes", nargs=2, metavar=("ACROSS", "UP"), default=(), help="the measures to show")
    arguments = parser.parse_args()
    report = Path(evorec.report(arguments.run).report)
    with chromium() as browser:
        page = browser.new_page(viewport={"width": 1180, "height": 900}, device_scale_factor=1.5)
        page.goto(report.absolute().as_uri())
        page.wait_for_selector("body[data-drawn]")
        for axis, measure in zip("xy", arguments.axes, strict=False):
            page.select_option(f"[data-axis={axis}]", measure)
        page.wait_for_selector("body[data-drawn]")
        # The note under the prompt holds the run's path.
        page.add_style_tag(content="#chosen .note, .copy, .explorer > .table, .explorer ~ * { display: none }")
        page.add_style_tag(content=".explorer { margin: -12px; padding: 12px }")
        page.locator("#front .explorer").screenshot(path=arguments.to)


if __name__ == "__main__":
    main()
