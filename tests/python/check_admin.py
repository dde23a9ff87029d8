"""Uses the admin page in Chromium, as an administrator would. `tests/it/admin/browser.rs` runs it.

    PASSWORD=... python check_admin.py URL NAME PATIENT_ID

The patient must have one reported series, delivered to a destination named pacs.
"""

import csv
import os
import shutil
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from playwright.sync_api import Browser, Page, Playwright, expect, sync_playwright

FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
# What a screen reader could not name, and whether the page is wider than the screen.
FAULTS = """() => [
    ...[...document.querySelectorAll('input:not([type=hidden]), select, button, a, img, svg')]
        .filter(it => !(it.labels?.length || it.ariaLabel || it.hasAttribute('alt')
            || (it.matches('a, button') && it.textContent.trim())))
        .map(it => 'no name: ' + it.outerHTML.slice(0, 80)),
    ...document.querySelectorAll('h1').length === 1 ? [] : ['not one h1'],
    ...document.documentElement.scrollWidth <= innerWidth ? [] : ['too wide'],
]"""


def launch(playwright: Playwright) -> Browser:
    return playwright.chromium.launch(executable_path=shutil.which("chromium"), args=FLAGS)


def log_in(page: Page, name: str, password: str) -> None:
    page.get_by_label("Name").fill(name)
    page.get_by_label("Password").fill(password)
    page.get_by_role("button", name="Log in").click()


def find_and_act(page: Page, patient_id: str) -> None:
    page.get_by_role("searchbox").fill(f" {patient_id.lower()} ")
    page.keyboard.press("Enter")
    expect(page.get_by_role("cell", name=patient_id)).to_have_count(1)
    with page.expect_download() as download:
        page.get_by_role("link", name="Export as CSV").click()
    with open(download.value.path(), encoding="utf-8-sig", newline="") as file:
        assert [row["patient_id"] for row in csv.DictReader(file)] == [patient_id]

    page.get_by_role("link", name="Series 1").click()
    widths = page.locator("figure img").evaluate_all(
        "all => Promise.all(all.map(it => it.decode().then(() => it.naturalWidth)))"
    )
    assert widths == [448, 448], widths
    page.go_back()
    expect(page.get_by_role("searchbox")).to_have_value(f" {patient_id.lower()} ")
    page.go_forward()

    page.get_by_role("button", name="Resend to pacs").click()
    expect(page.get_by_role("status")).to_contain_text("queued to be sent again")
    expect(page.get_by_role("button", name="Rerun now")).to_be_hidden()
    page.get_by_role("button", name="Rerun…").click()
    page.get_by_role("button", name="Rerun now").click()
    expect(page.get_by_role("status")).to_contain_text("queued to be analysed again")


def look_at_each_page(page: Page, url: str) -> None:
    for width in [320, 800, 1280]:
        page.set_viewport_size({"width": width, "height": 800})
        for path in ["/", "/series", "/series/1", "/statistics", "/events", "/account"]:
            page.goto(url + path)
            assert page.evaluate(FAULTS) == [], (width, path, page.evaluate(FAULTS))


def submit_from_another_port(page: Page, url: str) -> None:
    """The browser sends the cookie with this form, since only the port differs."""

    class Form(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            self.send_response(200)
            self.send_header("Content-Type", "text/html")
            self.end_headers()
            self.wfile.write(
                f'<form method="post" action="{url}/series/1/rerun"><button>Go</button>'.encode()
            )

        def log_message(self, *_: Any) -> None:
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Form)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    page.goto(f"http://127.0.0.1:{server.server_port}")
    page.get_by_role("button").click()
    expect(page.locator("body")).to_have_text("Another site may not ask for this.")


def main() -> None:
    url, name, patient_id = sys.argv[1:]
    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        context = launch(playwright).new_context()
        page, fetched, complaints = context.new_page(), [], []
        page.on("request", lambda request: fetched.append(request.url))
        page.on("console", lambda message: complaints.append(message.text))
        page.goto(f"{url}/statistics?by=week")
        log_in(page, name, os.environ["PASSWORD"])
        expect(page).to_have_url(f"{url}/statistics?by=week")
        find_and_act(page, patient_id)
        look_at_each_page(page, url)
        assert not complaints, complaints
        assert all(it.startswith((f"{url}/", "data:")) for it in fetched), fetched
        assert not any("phantom" in it.lower() for it in fetched), fetched

        submit_from_another_port(context.new_page(), url)
        page.get_by_role("button", name="Log out").click()
        expect(page).to_have_url(f"{url}/login")
        page.go_back()
        expect(page.get_by_role("heading")).to_have_text("Log in")


if __name__ == "__main__":
    main()
