"""A real HTTP server and browser for dashboard tests, on the harness's virtual clock."""

import json
import os
import shutil
import socket
import threading
from email.utils import formatdate
from pathlib import Path

import numpy as np
import pytest
import uvicorn
from playwright.sync_api import expect

from pondcast.domain.auth import Role
from pondcast.domain.forecasts import Forecast
from pondcast.domain.times import HOUR, MINUTE
from pondcast.protocols.payloads.commands import encode_command
from pondcast.runtime.health import Health
from pondcast.services.api.app import create_app
from pondcast.services.api.state import AppState
from pondcast.store.repositories.commands import list_unconfirmed_commands
from pondcast.store.repositories.farms import PONDS
from pondcast.store.repositories.forecasts import save_forecasts
from testkit.farm import FARM_PATH

# The headless shell has no browser UI to start for each context, which halves the CPU time of these tests.
CHROMIUM = (
    os.environ.get("PONDCAST_TEST_CHROMIUM")
    or shutil.which("chromium-headless-shell")
    or shutil.which("chromium")
)
AXE = os.environ.get("PONDCAST_TEST_AXE")
needs_axe = pytest.mark.skipif(not AXE, reason="PONDCAST_TEST_AXE does not name axe-core's axe.min.js")
DESKTOP, PHONE, WALL_DISPLAY = ({"width": x, "height": y} for x, y in ((1280, 800), (360, 740), (1920, 1080)))
POLL_INTERVAL_MS = 5000
expect.set_options(timeout=60_000)


class DashboardServer:
    """Serves the API on an ephemeral port. The dashboard follows its Date header, and so the virtual clock."""

    def __init__(self, harness, allowed_origins=(), **settings):
        self.harness, self.health, self.requested_paths = harness, Health(), []
        state = AppState(database=harness.database, health=self.health, clock=harness.clock, **settings)
        app = create_app(state, allowed_origins=allowed_origins)

        async def app_with_date(scope, receive, send):
            async def send_with_date(message):
                if message["type"] == "http.response.start":
                    message["headers"] += [(b"date", formatdate(harness.clock(), usegmt=True).encode())]
                await send(message)

            self.requested_paths.append(scope["path"])
            # With a virtual Date header, the browser's cache would treat a static file as expired.
            await app(scope, receive, send if scope["path"].startswith("/static/") else send_with_date)

        listener = socket.create_server(("127.0.0.1", 0))
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.port = listener.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}/"
        options = {"log_config": None, "lifespan": "off", "ws": "none", "date_header": False}
        self._server = uvicorn.Server(uvicorn.Config(app_with_date, timeout_keep_alive=600, **options))
        self._thread = threading.Thread(target=self._server.run, args=([listener],), daemon=True)
        self._thread.start()

    def create_sign_in_url(self, role=Role.ADMIN, name="Lin"):
        return f"{self.url}#token={self.harness.add_token(role, name)}"

    def close(self):
        self._server.should_exit = True
        self._thread.join()


class BrowserTab:
    """A page object that records requests and console errors."""

    def __init__(self, page):
        self.page, self.errors, self.requests, self._allowed_errors = page, [], [], ()
        page.set_default_timeout(60_000)
        page.on("console", lambda message: message.type == "error" and self.errors.append(message.text))
        page.on("pageerror", lambda error: self.errors.append(error.stack))
        page.on("request", lambda request: self.requests.append(request))
        self.dialog, self.banners = page.get_by_role("dialog").last, page.locator("#banners")
        self.tiles, self.main = page.locator(".tile"), page.locator("main")

    def allow_errors(self, *substrings):
        """Ignores errors that contain any of `substrings`: the browser logs expected request failures too."""
        self._allowed_errors = substrings

    def list_unexpected_errors(self):
        return [error for error in self.errors if not any(text in error for text in self._allowed_errors)]

    def navigate_to(self, fragment):
        self.page.evaluate("fragment => { location.hash = fragment }", fragment)

    def skip_to_next_poll(self):
        """Advances the page's clock by one interval. A poll that is in flight schedules the next as usual."""
        self.page.clock.fast_forward(POLL_INTERVAL_MS)

    def trigger_refresh(self):
        """Dispatches `visibilitychange`, on which the page refetches all state."""
        self.page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")

    def get_button(self, name, parent=None):
        return (parent or self.page).get_by_role("button", name=name, exact=True)

    def click_button(self, name, parent=None):
        self.get_button(name, parent).click()

    def submit_dialog(self, button, **fields):
        """Fills the open dialog's `fields` by name and clicks `button`."""
        for name, value in fields.items():
            control = self.dialog.locator(f"[name={name}]")
            if control.evaluate("control => control.tagName") == "SELECT":
                control.select_option(str(value))
            else:
                control.fill(str(value))
        self.click_button(button, self.dialog)

    def save_dialog(self, button="Save", **fields):
        self.submit_dialog(button, **fields)
        expect(self.page.get_by_role("dialog")).to_have_count(0)

    def get_tile(self, pond):
        return self.tiles.filter(has=self.page.get_by_title(pond, exact=True))

    def get_panel(self, title):
        return self.page.locator("section", has=self.page.get_by_role("heading", name=title, exact=True))

    def get_chart(self, quantity="do"):
        return self.page.locator(f"figure[data-quantity={quantity}]")

    def list_accessibility_violations(self):
        if not self.page.evaluate("'axe' in window"):
            self.page.evaluate(Path(AXE).read_text())
        # Without `preload`, axe would fetch the style sheets again.
        violations = self.page.evaluate(
            "axe.run({resultTypes: ['violations'], preload: false}).then(r => r.violations)"
        )
        return [
            (violation["id"], [node["html"][:120] for node in violation["nodes"][:3]])
            for violation in violations
            if violation["impact"] in ("serious", "critical")
        ]

    def has_horizontal_overflow(self):
        return self.page.evaluate(
            "document.documentElement.scrollWidth > document.documentElement.clientWidth"
        )


def publish_history(harness, pond, values, interval=10 * MINUTE, **extra_fields):
    """Publishes DO `values`, `interval` seconds apart and ending now. A None value leaves a gap."""
    start = int(harness.clock()) - interval * (len(values) - 1)
    points = [(start + index * interval, value) for index, value in enumerate(values) if value is not None]
    harness.publish([{"pond": pond, "time": time, "do": value, **extra_fields} for time, value in points])


def save_forecast(harness, pond, low, model="pondnet", age=0):
    """Stores a forecast, issued `age` seconds ago, whose median reaches its minimum `low` after ten hours."""
    issued_at, hours = int(harness.clock()) - age, np.arange(1, 25)
    quantiles = (low + abs(hours - 10) * 0.2)[:, None] + [-0.5, 0, 0.5]
    forecast = Forecast(pond, "do", model, issued_at, issued_at + hours * HOUR, quantiles)
    with harness.database.begin() as connection:
        ponds = {pond: PONDS.get_by_name(connection, pond, farm_id=harness.farm.id)}
        save_forecasts(connection, ponds, [model], [forecast])
    return forecast, ponds


def add_aerator(harness, api, pond):
    """Adds the aerator "wheel" to `pond`, and enables control."""
    aerator = {"name": "wheel", "kind": "aerator", "gateway": "gw", "pond": pond}
    api.post(f"{FARM_PATH}/actuators", json=aerator).raise_for_status()
    harness.set_farm(control=True)


def confirm_commands(harness):
    """Publishes a confirmation for every pending command, as a gateway does."""
    harness.run_until_idle()
    with harness.database.connect() as connection:
        commands = list_unconfirmed_commands(connection, int(harness.clock()))
    for pending_command in commands:
        command = json.loads(encode_command(pending_command))
        harness.publish({key: command[key] for key in ("id", "actuator", "on")}, "pondcast/gw/confirmations")
    harness.run_until_idle()
