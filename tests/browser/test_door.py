"""The console's door screen, on a phone."""

from typing import Any

from harness import PHONE, PageTest, card, expect_notice, hall, press
from playwright.sync_api import Page, Route, expect

# A camera that films whatever `present` is given: tilted, out of focus, dim and unsteady.
CAMERA = """() => {
  const canvas = Object.assign(document.createElement("canvas"), { width: 960, height: 720 });
  const pen = canvas.getContext("2d");
  const pass = new Image();
  window.present = (svg) => { pass.src = `data:image/svg+xml,${encodeURIComponent(svg)}`; };
  window.framesFilmed = 0;
  navigator.mediaDevices.getUserMedia = async () => {
    setInterval(() => {
      pen.reset();
      pen.fillStyle = "#665";
      pen.fillRect(0, 0, 960, 720);
      pen.translate(480 + Math.random() * 20, 360);
      pen.rotate(0.3);
      pen.filter = "blur(1.5px) contrast(0.6)";
      if (pass.naturalWidth) pen.drawImage(pass, -190, -170, 380, 340);
      framesFilmed++;
    }, 100);
    return window.stream = canvas.captureStream();
  };
}"""


def type_as_scanner(page: Page, code: str) -> None:
    page.keyboard.type(code)
    page.keyboard.press("Enter")


class Door(PageTest):
    def setUp(self) -> None:
        super().setUp()
        self.show = self.listing(**hall(1, 1, 6), rates=[{"name": "child", "percent_off": 50}])
        seats = [{"section": "S1", "row": "R1", "seat": it} for it in "12"]
        self.order = self.sell({"listing": self.show, "seats": seats, "rate": "child"})

    def passes(self, order: Any) -> Any:
        return self.api("GET", f"/reservations/{order['id']}/passes")["items"]

    def open_door(self) -> Page:
        page = self.open_console(f"door/{self.show}", "door")
        page.set_viewport_size(PHONE)
        expect(page.get_by_role("alert")).to_contain_text("Ready")
        return page

    def test_a_hand_scanner_gets_a_verdict_for_every_kind_of_pass(self) -> None:
        good, void = self.passes(self.order)
        refund = {"lines": [{"id": "1", "seats": [void["seat"]]}]}
        self.api("POST", f"/reservations/{self.order['id']}/refund", refund)
        elsewhere = self.sell(
            {"listing": self.listing(kind="stock", price=5, quantity=1), "quantity": 1}
        )
        page = self.open_door()
        verdict = page.get_by_role("alert")
        for code, word, detail in [
            (good["code"], "Admit", "Child rate S1, row R1, seat 1"),
            (good["code"], "Already in", "by door"),
            (void["code"], "Not valid", "refunded"),
            (self.passes(elsewhere)[0]["code"], "Wrong door", "It is for"),
            ("12345", "Unknown", "Not a pass"),
        ]:
            page.get_by_role("heading", level=1).click()
            type_as_scanner(page, code)
            expect(verdict).to_contain_text(word)
            expect(verdict).to_contain_text(detail)
            self.assert_fits(page)
        size = verdict.locator("strong").evaluate("it => parseFloat(getComputedStyle(it).fontSize)")
        self.assertGreaterEqual(size, 40)

        press(card(page, "Latest scans"), "Undo")
        expect(verdict).to_contain_text("Undone")
        self.assertEqual([it["status"] for it in self.passes(self.order)], ["valid", "void"])

    def test_a_lost_answer_still_admits_and_a_second_scan_does_not(self) -> None:
        sent: list[int] = []

        def lose_first_answer(route: Route) -> None:
            reply = route.fetch()
            sent.append(reply.status)
            route.abort() if len(sent) == 1 else route.fulfill(response=reply)

        self.context.route("**/scan", lose_first_answer)
        page = self.open_door()
        for _ in range(2):
            type_as_scanner(page, self.passes(self.order)[0]["code"])
        expect(card(page, "Latest scans").locator("strong")).to_have_text(["Already in", "Admit"])
        self.assertEqual(sent, [200, 200, 409])

    def test_the_camera_reads_each_pass_once_however_long_it_is_held_up(self) -> None:
        page = self.open_door()
        page.evaluate(CAMERA)
        press(page, "Start the camera")
        for count, each in enumerate(self.passes(self.order), 1):
            page.evaluate("(svg) => present(svg)", each["qr_svg"])
            scans = card(page, "Latest scans").locator("strong")
            expect(scans).to_have_text(["Admit"] * count)
            page.evaluate(
                "async () => { for (framesFilmed = 0; framesFilmed < 40;) await new Promise(requestAnimationFrame); }"
            )
            expect(scans).to_have_text(["Admit"] * count)
        self.assertEqual([it["status"] for it in self.passes(self.order)], ["redeemed"] * 2)
        page.get_by_role("link", name="Another door").click()
        page.evaluate(
            "async () => { while (stream.active) await new Promise(requestAnimationFrame); }"
        )

    def test_a_missing_camera_is_explained(self) -> None:
        page = self.open_door()
        press(page, "Start the camera")
        expect_notice(page, "The camera cannot be used")
        expect(page.get_by_role("button", name="Start the camera")).to_be_visible()
