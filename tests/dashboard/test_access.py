"""Sign-in, roles, CORS, and escaping of names."""

import re
from contextlib import closing

from playwright.sync_api import expect

from pondcast.domain.auth import Role
from testkit.browser import DashboardServer
from testkit.farm import FARM_PATH, sqlite_only

pytestmark = sqlite_only


def test_session_cookie_is_hidden_from_scripts_and_cleared_on_sign_out(harness, server, create_tab):
    harness.send_oxygen(6.0)
    tab, token = create_tab(), harness.add_token(Role.VIEWER)
    tab.allow_errors("status of 401")
    tab.page.goto(server.url)
    field = tab.page.get_by_label("Token")
    field.fill("not-the-token")
    field.press("Enter")
    expect(tab.main).to_contain_text("That token is not valid.")
    field.fill(token)
    field.press("Enter")
    expect(tab.get_tile("7")).to_be_visible()

    tab.page.reload()
    expect(tab.get_tile("7")).to_be_visible()
    (cookie,) = [cookie for cookie in tab.page.context.cookies() if cookie["value"] == token]
    assert (cookie["httpOnly"], cookie["sameSite"]) == (True, "Strict")
    assert token not in tab.page.evaluate("document.cookie + JSON.stringify([localStorage, sessionStorage])")

    tab.click_button("Account")
    tab.click_button("Sign out")
    expect(field).to_be_visible()
    assert not tab.page.context.cookies()


def test_sign_in_link_grants_role_until_token_is_deleted(harness, server, open_dashboard, create_tab):
    harness.send_oxygen(2.0)
    admin_tab = open_dashboard("#/setup/tokens")
    admin_tab.click_button("Add a token")
    admin_tab.submit_dialog("Add", name="Ravi", role="viewer")
    link = admin_tab.page.locator("pre", has_text="#token=").inner_text()
    admin_tab.click_button("Close")

    viewer_tab = create_tab()
    viewer_tab.allow_errors("status of 401")
    viewer_tab.page.goto(link)
    expect(viewer_tab.get_tile("7")).to_contain_text("Low oxygen")
    assert viewer_tab.page.url == server.url
    expect(viewer_tab.main.get_by_role("button")).to_have_text(["History"])
    viewer_tab.navigate_to("#/setup")
    expect(viewer_tab.page.locator(".tabs a")).to_have_text(["Farm", "Actuators", "Health"])

    row = admin_tab.page.get_by_role("row", name="Ravi")
    admin_tab.click_button("Edit", row)
    admin_tab.save_dialog(role="operator")
    viewer_tab.page.reload()
    expect(viewer_tab.page.locator(".tabs a")).to_contain_text(["Gateways", "Import"])
    expect(viewer_tab.page.get_by_role("link", name="Tokens")).to_have_count(0)

    admin_tab.click_button("Remove", row)
    admin_tab.save_dialog("Remove")
    viewer_tab.trigger_refresh()
    expect(viewer_tab.main).to_contain_text("Your token no longer works")


def test_markup_in_pond_name_renders_as_text_under_strict_csp(harness, server, open_dashboard):
    names = ["<script>", "<script>window.executed = 1</script>", '"><img src=x onerror="executed=1"> 50%?#']
    for name in names:
        harness.send_oxygen(2.0, pond=name)
    tab = open_dashboard()
    for name in names:
        tab.get_tile(name).get_by_role("link").click()
        expect(tab.page.get_by_role("heading", level=1)).to_have_text(name)
        expect(tab.page.locator(".alert")).to_contain_text(name)
        expect(tab.get_chart().locator(".legend")).to_contain_text("Measured (2.0)")
        tab.page.go_back()
    assert tab.page.evaluate("window.executed") is None
    expect(tab.main.locator("script, img")).to_have_count(0)
    assert not tab.errors

    tab.allow_errors("Content Security Policy")
    tab.page.evaluate(
        "document.body.append(Object.assign(document.createElement('script'), {text: 'executed = 1'}))"
    )
    assert tab.page.evaluate("window.executed") is None
    policy = tab.page.request.get(server.url).headers["content-security-policy"]
    assert policy.startswith("default-src 'self';")
    assert not re.search(r"unsafe|\*|data:", policy)


def test_cors_permits_only_allowed_origins(harness, create_tab, webhook):
    harness.send_oxygen(6.0)
    webhook.response_body = b"<!doctype html><title>The farm's own dashboard</title>"
    tab = create_tab()
    tab.allow_errors("CORS policy", "net::ERR_FAILED")
    tab.page.goto(webhook.url)
    poll_script = """async ([url, token]) => {
        const headers = {Authorization: `Bearer ${token}`};
        const first = await fetch(url, {headers}).catch(() => null);
        if (!first) return "blocked";
        const second = await fetch(url, {headers: {...headers, "If-None-Match": first.headers.get("ETag")}});
        return [(await first.json()).ponds[0].name, second.status];
    }"""
    token = harness.add_token(Role.VIEWER)
    for origins, expected in (([webhook.url.removesuffix("/hook")], ["7", 304]), ([], "blocked")):
        with closing(DashboardServer(harness, allowed_origins=origins)) as api_server:
            ponds_url = f"{api_server.url[:-1]}{FARM_PATH}/ponds"
            assert tab.page.evaluate(poll_script, [ponds_url, token]) == expected
