"""Measures the dashboard's first load, its polling traffic, and the rendering of one pond's year.

python -m benchmarks.dashboard [--runs 7] [--every 10]

Requires Chromium. The server is `pondcast serve --only api` on SQLite, in its own process.
"""

import argparse
import statistics
import tempfile
import time
from collections.abc import Iterable, Sequence
from pathlib import Path

from playwright.sync_api import Browser, Page, Request, sync_playwright

from benchmarks.scale.workloads import WATER_CYCLES, WEATHER_CYCLES, write_cycle_csv
from pondcast.domain.times import DAY, MINUTE
from testkit.browser import CHROMIUM, DESKTOP
from testkit.stack import Stack

POND_COUNT = 60
SLOW_NETWORK = {"offline": False, "latency": 400, "downloadThroughput": 50_000, "uploadThroughput": 50_000}
WAIT_FOR_TILES_SCRIPT = """() => new Promise((resolve) => {
    const poll = () => document.querySelector(".tile") ? resolve() : requestAnimationFrame(poll);
    poll();
})"""
# From the click until the frame after the one that renders the year's charts.
RENDER_YEAR_SCRIPT = """() => new Promise((resolve) => {
    const panel = document.querySelector(".oxygen-chart");
    const start = performance.now();
    [...panel.querySelectorAll(".segments button")].at(-1).click();
    const poll = () => panel.ariaBusy === "false" && panel.querySelector(".key-range")
        ? requestAnimationFrame(() => resolve(performance.now() - start))
        : requestAnimationFrame(poll);
    requestAnimationFrame(poll);
})"""


def import_cycles(
    stack: Stack, cycles: dict[str, tuple[float, float]], ponds: Iterable[object], timestamps: range
) -> None:
    path = write_cycle_csv(stack.directory / "readings.csv", cycles, ponds, timestamps)
    stack.run_command("import", path, "--farm", "delta")


def format_transfer_size(requests: list[Request]) -> str:
    sizes = [request.sizes() for request in list(requests)]
    total_size = sum(size["responseBodySize"] + size["responseHeadersSize"] for size in sizes)
    return f"{total_size / 1000:.1f} kB in {len(sizes)} requests"


def open_page(browser: Browser) -> tuple[Page, list[Request]]:
    page, requests = browser.new_page(viewport=DESKTOP), list[Request]()
    page.on("requestfinished", lambda request: requests.append(request))
    return page, requests


def print_transfer_sizes(browser: Browser, url: str) -> None:
    page, requests = open_page(browser)
    page.goto(url, wait_until="networkidle")
    page.wait_for_selector(".tile")
    print(f"First load, a farm of {POND_COUNT} ponds: {format_transfer_size(requests)}")
    page.evaluate("location.hash = '#/pond/1'")
    page.wait_for_selector(".plot canvas")
    print(f"With a pond's page as well: {format_transfer_size(requests)}")
    page.evaluate("location.hash = '#/'")
    page.wait_for_timeout(1000)
    requests.clear()
    page.wait_for_timeout(60_000)
    print(f"A minute on the farm's page without changes: {format_transfer_size(requests)}")
    page.close()


def measure_slow_network_loads(browser: Browser, url: str) -> list[float]:
    """Returns the load times in seconds of the first visit, which signs in, and of a cached one."""
    page, seconds = browser.new_page(viewport=DESKTOP), []
    devtools = page.context.new_cdp_session(page)
    devtools.send("Network.enable")
    devtools.send("Network.emulateNetworkConditions", SLOW_NETWORK)
    for address in (url, url.partition("#")[0]):
        page.goto("about:blank")
        start = time.perf_counter()
        page.goto(address, wait_until="commit")
        page.evaluate(WAIT_FOR_TILES_SCRIPT)
        seconds.append(time.perf_counter() - start)
    page.close()
    return seconds


def measure_year_rendering(browser: Browser, url: str) -> float:
    page = browser.new_page(viewport=DESKTOP)
    page.goto(url)
    page.get_by_role("link", name="Pond 1", exact=True).click()
    page.wait_for_selector(".plot canvas")
    seconds: float = page.evaluate(RENDER_YEAR_SCRIPT) / 1000
    page.close()
    return seconds


def format_durations(seconds: Sequence[float]) -> str:
    return f"median {statistics.median(seconds):.2f} s ({min(seconds):.2f} to {max(seconds):.2f})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=7)
    parser.add_argument("--every", type=int, default=10, help="minutes between readings")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory, sync_playwright() as playwright:
        stack, now, step = Stack(Path(directory)), int(time.time()), options.every * MINUTE
        try:
            year = range(now - 365 * DAY, now, step)
            import_cycles(stack, WATER_CYCLES, ["1"], year)
            import_cycles(stack, WEATHER_CYCLES, [""], year)
            import_cycles(stack, WATER_CYCLES, range(2, POND_COUNT + 1), range(now - DAY // 4, now, step))
            url = f"{stack.start_server('api').wait_until_healthy().url}/#token={stack.token}"
            browser, runs = playwright.chromium.launch(executable_path=CHROMIUM), range(options.runs)
            render_seconds = [measure_year_rendering(browser, url) for _ in runs]
            print(f"A year of {len(year):,} readings: {format_durations(render_seconds)}")
            first_seconds, cached_seconds = zip(
                *(measure_slow_network_loads(browser, url) for _ in runs), strict=True
            )
            print(f"First visit on a slow network: {format_durations(first_seconds)}")
            print(f"Cached visit on a slow network: {format_durations(cached_seconds)}")
            print_transfer_sizes(browser, url)
        finally:
            stack.close()


if __name__ == "__main__":
    main()
