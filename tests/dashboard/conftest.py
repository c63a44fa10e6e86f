from contextlib import closing

import pytest
from playwright.sync_api import expect, sync_playwright

from pondcast.domain.auth import Role
from testkit.browser import CHROMIUM, DESKTOP, BrowserTab, DashboardServer


# Not session-scoped: while Playwright runs, no other test can start an event loop on this thread.
@pytest.fixture(scope="module")
def browser():
    if not CHROMIUM:
        pytest.skip("no chromium-headless-shell or chromium on the PATH, and PONDCAST_TEST_CHROMIUM is unset")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=["--disable-gpu"])


@pytest.fixture
def server(harness):
    with closing(DashboardServer(harness, allow_private_channels=True)) as server:
        yield server


@pytest.fixture
def create_tab(browser, server):
    """Each tab has its own context, in a time zone other than the farm's. A console error fails the test."""
    tabs = []

    def create_isolated_tab(viewport=DESKTOP, **options):
        context = browser.new_context(viewport=viewport, timezone_id="America/Lima", **options)
        context.clock.install()
        tabs.append(BrowserTab(context.new_page()))
        return tabs[-1]

    yield create_isolated_tab
    errors = [error for tab in tabs for error in tab.list_unexpected_errors()]
    for tab in tabs:
        tab.page.context.close()
    assert not errors


@pytest.fixture
def open_dashboard(create_tab, server):
    """Opens a sign-in URL in a new tab, then navigates to `fragment`."""

    def open_tab(fragment=None, role=Role.ADMIN, name="Lin", **options):
        tab = create_tab(**options)
        tab.page.goto(server.create_sign_in_url(role, name))
        expect(tab.page.get_by_role("heading", level=1)).to_be_visible()
        if fragment:
            tab.navigate_to(fragment)
        return tab

    return open_tab
