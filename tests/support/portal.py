"""A pool's portal, through plain HTTP and through Chromium."""

import http.client
import json
import os
import shutil
import ssl
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlencode, urlsplit

#: Chromium calls nothing but loopback: it can look up no name, and has its own services off.
_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
_VIEWS = {"wide": (1280, 800), "narrow": (375, 740)}


class Reply(NamedTuple):
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @property
    def text(self):
        return self.body.decode()

    @property
    def json(self):
        return json.loads(self.body)


class Caller:
    """An HTTP client that sends these headers with each request, and follows no redirect."""

    def __init__(self, url, headers=(), ca=None):
        self.url, self.headers, self.ca = url, dict(headers), ca

    def connect(self):
        scheme, host, *_ = urlsplit(self.url)
        if scheme == "http":
            return http.client.HTTPConnection(host, timeout=100)
        return http.client.HTTPSConnection(
            host, timeout=100, context=ssl.create_default_context(cafile=self.ca)
        )

    def request(self, method, path, body=None, headers=()):
        """A header whose value is None is left out."""
        sent = {name: value for name, value in (self.headers | dict(headers)).items() if value is not None}
        with closing(self.connect()) as connection:
            connection.request(method, path, body, sent)
            response = connection.getresponse()
            return Reply(response.status, response.headers, response.read())

    def get(self, path, **query):
        return self.request("GET", f"{path}?{urlencode(query, doseq=True)}" if query else path)

    def post(self, path, value=None, headers=()):
        body = None if value is None else json.dumps(value)
        return self.request("POST", path, body, {"Content-Type": "application/json", **dict(headers)})

    def form(self, path, fields=(), headers=()):
        kind = {"Content-Type": "application/x-www-form-urlencoded"}
        return self.request("POST", path, urlencode(fields), kind | dict(headers))


def link(pool, *options, user=None):
    return pool.roost("portal", *options, user=user).stdout.strip()


def redeem(link, ca=None):
    """A Caller with the session of that link, as a browser's requests would have it."""
    url, _, secret = link.partition("/sign-in#")
    reply = Caller(url, ca=ca).form("/sign-in", {"link": secret})
    assert reply.status == 200, reply.text
    return Caller(url, {"X-Roost-Session": reply.json["secret"]}, ca)


def session(pool, *options, user=None):
    return redeem(link(pool, *options, user=user))


def token(pool, *options, user=None):
    """A Caller with a new token."""
    secret = pool.roost("token", "create", *options, user=user).stdout.strip()
    return Caller(link(pool, user=user).partition("/sign-in")[0], {"Authorization": f"Bearer {secret}"})


@contextmanager
def chromium():
    from playwright.sync_api import expect, sync_playwright

    program = shutil.which("chromium")
    assert program, "this test needs chromium"
    expect.set_options(timeout=60_000)
    with (
        sync_playwright() as driver,
        closing(driver.chromium.launch(executable_path=program, args=_FLAGS)) as browser,
    ):
        yield browser


def new_page(browser, faults):
    """In a profile of its own. Scripts' errors and breaches of the content policy are added to `faults`."""
    context = browser.new_context(
        viewport=dict(zip(("width", "height"), _VIEWS["wide"], strict=True)),
        permissions=["clipboard-read", "clipboard-write"],
        locale="en-GB",
    )
    context.set_default_timeout(60_000)
    page = context.new_page()
    page.on("pageerror", lambda error: faults.append(str(error)))
    page.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
    return page


def sign_in(page, link):
    """`page.portal` is then the portal's URL."""
    page.portal = link.partition("/sign-in")[0]
    page.goto(link)
    page.get_by_role("button", name="Sign in").click()
    page.wait_for_url(f"{page.portal}/")
    page.get_by_role("heading", name="Overview").wait_for()
    return page


def screenshots(page, name):
    """Checks that the page fits a phone. With ROOST_SCREENSHOTS=FOLDER, saves it wide and narrow, light and dark."""
    folder = os.environ.get("ROOST_SCREENSHOTS")
    for view in ("narrow", "wide"):
        width, height = _VIEWS[view]
        page.set_viewport_size({"width": width, "height": height})
        for scheme in ("dark", "light") if folder else ():
            page.emulate_media(color_scheme=scheme)
            page.screenshot(path=Path(folder, f"{name}-{view}-{scheme}.png"), full_page=True)
        assert page.evaluate("document.documentElement.scrollWidth") <= width, (
            f"{name} is too wide when {view}"
        )
