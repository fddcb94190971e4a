"""Signing in, the frame and other origins, in Chromium."""

import pytest
from playwright.sync_api import expect
from tests.support import portal
from tests.support.web import web_server

pytestmark = pytest.mark.slow


def test_a_link_signs_in_once_and_only_when_its_button_is_pressed(pool, browse, user1):
    link, preview, page = portal.link(pool, user=user1), browse(), browse()
    preview.goto(link)
    expect(preview.get_by_role("button", name="Sign in")).to_be_focused()
    assert "#" not in preview.url
    portal.screenshots(preview, "sign-in")

    portal.sign_in(page, link)
    portal.screenshots(page, "frame")
    preview.keyboard.press("Enter")
    expect(preview.get_by_role("alert")).to_contain_text("has been used")
    portal.screenshots(preview, "sign-in-used")

    pool.roost("token", "create", "--name", "<b>pipeline</b>", user=user1)
    page.keyboard.type("ga")
    row = page.get_by_role("row").filter(has_text="<b>pipeline</b>")
    expect(row).to_be_visible()
    portal.screenshots(page, "account")
    page.keyboard.press("?")
    expect(page.get_by_text("Next and previous row")).to_be_visible()
    page.keyboard.press("Escape")
    for now in ("auto", "light"):
        page.get_by_role("button", name=f"Theme: {now}").click()
    page.reload()
    expect(page.locator("html")).to_have_css("color-scheme", "dark")
    page.get_by_role("link", name="OpenAPI description").click()
    expect(page.locator("pre")).to_contain_text('"openapi"')
    page.go_back()
    page.once("dialog", lambda dialog: dialog.accept())
    row.get_by_role("button", name="Revoke").click()
    expect(page.get_by_role("heading", name="Sessions and tokens")).to_be_visible()
    expect(row).to_have_count(0)
    assert "pipeline" not in pool.roost("token", "list", user=user1).stdout

    page.get_by_role("button", name="Sign out").click()
    page.wait_for_url("**/sign-in")
    page.goto(f"{page.portal}/account", wait_until="commit")
    page.wait_for_url("**/sign-in")


def test_a_server_on_another_port_is_sent_no_secret_and_its_page_can_neither_read_nor_act(
    pool, browse, user1
):
    job, page = pool.submit("true", "--hold", user=user1), browse(pool, user1)
    address = f"{page.portal}/api/v1/jobs/{job}"
    with web_server() as other:
        other.files["/"] = (
            f'<form method="post" action="{address}/cancel"><button>Win</button></form>'.encode()
        )
        other.types["/"] = "text/html"
        sent = page.goto(other.url).request.all_headers()
        assert not any("roost_" in value for value in sent.values())
        assert (page.context.cookies(), page.evaluate("localStorage.length")) == ([], 0)
        attempt = """([url, options]) => fetch(url, {credentials: "include", ...options})
            .then(reply => reply.text(), () => "refused")"""
        assert page.evaluate(attempt, [address, {}]) == "refused"
        page.evaluate(attempt, [f"{address}/cancel", {"method": "POST", "mode": "no-cors"}])
        with page.expect_response(f"{address}/cancel") as answer:
            page.get_by_role("button").click()
        assert answer.value.status == 401
    assert pool.job(job)["state"] == "held"
    page.goto(f"{page.portal}/account")
    expect(page.get_by_role("button", name="Sign out")).to_be_visible()
    assert page.evaluate("url => roost.json(url, {method: 'POST'})", f"{address}/cancel")["changed"] == 1
