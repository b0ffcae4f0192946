"""Headless Chromium and the API of the `holdfast dev` at $HOLDFAST_URL."""

import json
import os
import shutil
import time
import unittest
import uuid
from collections.abc import Callable
from typing import Any, ClassVar
from urllib.parse import urlencode

from playwright.sync_api import Browser, Locator, Page, ViewportSize, expect, sync_playwright

URL = os.environ["HOLDFAST_URL"]
# Every other name and address fails to resolve, so the browser cannot leave this machine.
OFFLINE = [
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost",
    "--no-proxy-server",
]
# Only so that a broken page fails a test instead of hanging it.
PATIENCE_MS = 60_000
PHONE = ViewportSize(width=360, height=740)


def hall(sections: int, rows: int, seats: int) -> dict[str, Any]:
    labels = [str(seat + 1) for seat in range(seats)]
    plan = [{"name": f"R{row + 1}", "seats": labels} for row in range(rows)]
    blocks = [{"name": f"S{at + 1}", "price": 1000, "rows": plan} for at in range(sections)]
    return {"kind": "seats", "sections": blocks}


def scroll(page: Page, frames: int) -> float:
    """Scrolls the seat map a step in each frame. Gives the seats drawn per frame."""
    script = """async (frames) => {
      const [map, pen] = [document.querySelector(".map"), CanvasRenderingContext2D.prototype];
      const fill = pen.fill;
      let seats = 0;
      pen.fill = function () { seats++; fill.call(this); };
      for (let frame = 1; frame <= frames; frame++) {
        map.scrollTop = (frame * 97) % (map.scrollHeight - map.clientHeight);
        await new Promise(requestAnimationFrame);
      }
      return seats / frames;
    }"""
    return float(page.evaluate(script, frames))


def card(page: Page, title: str) -> Locator:
    return page.get_by_role("region", name=title, exact=True)


def press(within: Page | Locator, name: str) -> None:
    within.get_by_role("button", name=name).click()


def dialog(page: Page, title: str) -> Locator:
    return page.get_by_role("dialog", name=title, exact=True)


def expect_notice(page: Page, text: str) -> None:
    expect(page.get_by_role("status")).to_contain_text(text)


class PageTest(unittest.TestCase):
    """Each test has a customer of its own, and fails if the page throws or breaks its policy."""

    browser: ClassVar[Browser]

    @classmethod
    def setUpClass(cls) -> None:
        playwright = cls.enterClassContext(sync_playwright())
        chromium = shutil.which("chromium")
        cls.browser = playwright.chromium.launch(executable_path=chromium, args=OFFLINE)
        expect.set_options(timeout=PATIENCE_MS)

    def setUp(self) -> None:
        self.customer = f"민준 {uuid.uuid4().hex[:6]}"
        self.context = self.enterContext(self.browser.new_context(base_url=URL, timezone_id="UTC"))
        self.context.set_default_timeout(PATIENCE_MS)
        self.errors: list[str] = []
        self.context.on("weberror", lambda it: self.errors.append(str(it.error)))
        self.context.on("console", lambda it: self.log(it.type, it.text))

    def log(self, level: str, text: str) -> None:
        # Chromium logs every refusal as an error.
        if level == "error" and not text.startswith("Failed to load resource"):
            self.errors.append(text)

    def tearDown(self) -> None:
        self.assertEqual(self.errors, [])

    def api(self, method: str, path: str, body: object = None) -> Any:
        headers = {"Authorization": "Bearer operator", "Idempotency-Key": uuid.uuid4().hex}
        data = None if body is None else json.dumps(body)
        reply = self.context.request.fetch(path, method=method, headers=headers, data=data)
        self.assertTrue(reply.ok, reply.text())
        return reply.json()

    def listing(self, **spec: Any) -> str:
        name = uuid.uuid4().hex[:8]
        self.api("PUT", f"/listings/{name}", {"name": name, **spec})
        return name

    def sell(self, *lines: dict[str, Any], **request: Any) -> Any:
        """A paid order of the test's customer, whose wallet it leaves empty."""
        order = self.api(
            "POST", "/reservations", {"customer": self.customer, "lines": lines, **request}
        )
        self.api("POST", f"/wallets/{self.customer}/charge", {"amount": order["total"]})
        return self.api("POST", f"/reservations/{order['id']}/pay")

    def balance(self) -> int:
        return int(self.api("GET", f"/wallets/{self.customer}")["balance"])

    def wait_for(self, path: str, holds: Callable[[Any], object]) -> None:
        """Search and sales figures trail a booking, and a page may ask them only once."""
        for _ in range(PATIENCE_MS // 100):
            if holds(self.api("GET", path)):
                return
            time.sleep(0.1)
        self.fail(f"{path} never caught up")

    def assert_fits(self, page: Page) -> None:
        self.assertEqual(page.evaluate("document.documentElement.scrollWidth"), PHONE["width"])

    def open_console(self, view: str = "", role: str = "operator") -> Page:
        page = self.context.new_page()
        page.add_init_script(f"sessionStorage.role ??= {json.dumps(role)}")
        page.goto(f"/console#{view}")
        return page

    def open(self, view: str = "buy", **choices: str) -> Page:
        page = self.context.new_page()
        page.goto(f"/?{urlencode({'customer': self.customer, **choices})}#{view}")
        return page

    def open_map(self, **choices: str) -> Page:
        """Opens a seat map, and puts the keyboard's cursor on its first seat."""
        page = self.open(**choices)
        expect(page.get_by_text("seats free")).to_be_visible()
        page.get_by_role("button", name="Find the best seats").press("Tab")
        return page

    def open_hall(self, seats: int) -> Page:
        """Opens a new listing of 2,500 seats to the section."""
        page = self.open(listing=self.listing(**hall(seats // 2500, 50, 50)))
        expect(page.get_by_text(f"{seats:,} seats free")).to_be_visible()
        return page
