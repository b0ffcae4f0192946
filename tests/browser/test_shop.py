"""The demo shop's flows, as a visitor goes through them."""

import re

from harness import PHONE, PageTest, card, expect_notice, hall, press, scroll
from playwright.sync_api import expect


class Flows(PageTest):
    def test_seats_a_stay_and_a_laptop_are_held_and_paid_together(self) -> None:
        page = self.open(listing="gala")
        hold = card(page, "Hold")
        press(page, "Find the best seats")
        expect(hold).to_contain_text(re.compile(r"Stalls, row A, seats \d+ and \d+"))
        press(page, "Double room")
        press(page, "Later")
        page.locator(".calendar button").nth(23).click()
        page.locator(".calendar button").nth(24).click()
        press(card(page, "Double room"), "Reserve")
        expect(hold).to_contain_text("₩240,000")
        press(page, "Laptop")
        press(card(page, "Laptop"), "Reserve")
        expect(card(page, "Laptop")).to_contain_text("49 of 50 left")
        press(card(page, "Laptop"), "Reserve")
        expect_notice(page, "Laptop is limited to 1 per customer.")

        press(hold, "Pay ₩350,000")
        expect_notice(page, "That costs ₩350,000, and the wallet has ₩0. Top up first.")
        press(page, "Top up")
        expect_notice(page, "Added")
        page.reload()
        press(hold, "Pay ₩350,000")
        expect(page.get_by_role("row", name="2. Payment −₩350,000 ₩150,000")).to_be_visible()
        expect(card(page, "Bookings")).to_contain_text("paid")
        expect(card(page, "Passes").get_by_role("img", name="QR code")).to_have_count(4)
        expect(card(page, "Live events")).to_contain_text("reservation.paid")

    def test_a_rate_a_fee_and_a_voucher_show_on_the_lines(self) -> None:
        terms = {
            "rates": [{"name": "child", "percent_off": 50}],
            "fees": [{"name": "booking", "amount": 30}],
        }
        page = self.open(listing=self.listing(**hall(1, 1, 6), **terms))
        hold = card(page, "Hold")
        press(page, "Find the best seats")
        expect(hold).to_contain_text("₩60 in fees")
        page.get_by_label("Rate").select_option("Child, 50% off")
        press(page, "Find the best seats")
        expect(hold).to_contain_text("child rate · ₩1,000 off · ₩60 in fees")
        page.get_by_label("Voucher code").fill("WELCOME10")
        press(hold, "Apply")
        expect(hold).to_contain_text("child rate · ₩1,100 off")
        press(page, "Top up")
        expect_notice(page, "Added")
        press(hold, "Pay ₩2,820")
        expect_notice(page, "Paid ₩2,820.")

    def test_a_second_window_sees_a_seat_go_and_return_by_keyboard(self) -> None:
        listing = self.listing(**hall(2, 2, 5))
        mine, theirs = self.open_map(listing=listing), self.open_map(listing=listing, customer="bo")
        for key in ("ArrowDown", "ArrowDown", "End"):
            mine.keyboard.press(key)
            theirs.keyboard.press(key)
        mine.keyboard.press("Enter")
        expect(mine.locator(".readout")).to_have_text("S2, row R1, seat 5: ₩1,000, held for you")
        expect(theirs.locator(".readout")).to_have_text("S2, row R1, seat 5: ₩1,000, taken")
        theirs.keyboard.press("Enter")
        expect_notice(theirs, "Someone else got there first: S2, row R1, seat 5.")
        mine.keyboard.press("Enter")
        expect(theirs.locator(".readout")).to_contain_text("free")

    def test_a_hold_counts_down_and_runs_out(self) -> None:
        page = self.open(listing=self.listing(kind="stock", price=5, quantity=3, hold_seconds=3))
        press(page, "Reserve")
        expect(page.get_by_role("timer")).to_have_text(re.compile("0:0[0-3]"))
        expect_notice(page, "The hold ran out.")
        expect(page.get_by_text("3 of 3 left")).to_be_visible()

    def test_a_waiting_room_opens_the_counter_in_turn(self) -> None:
        room = {"mode": "waiting_room", "per_second": 5}
        page = self.open(listing=self.listing(kind="stock", price=5, quantity=3, admission=room))
        expect(page.get_by_role("button", name="Join the waiting room")).to_be_visible()
        expect(page.get_by_role("button", name="Reserve")).to_be_hidden()
        press(page, "Join behind 20 others")
        expect(page.get_by_text(re.compile(r"Number \d+ in line"))).to_be_visible()
        press(page, "Reserve")
        expect(card(page, "Hold")).to_contain_text("1 unit")

    def test_a_waitlist_passes_a_released_unit_on(self) -> None:
        listing = self.listing(kind="stock", price=5, quantity=1, admission={"mode": "waitlist"})
        first, second = self.open(listing=listing), self.open(listing=listing, customer="next")
        press(first, "Reserve")
        expect(card(first, "Hold")).to_contain_text("1 unit")
        press(second, "Reserve")
        expect(second.get_by_text("Number 1 in line")).to_be_visible()
        press(first, "Release")
        expect(card(second, "Hold")).to_contain_text("1 unit")

    def test_each_stampede_ends_with_the_right_count_and_a_clean_audit(self) -> None:
        page = self.open("stampede")
        for scenario, size, won, other in [
            ("One seat", 100, 1, "409 unavailable 99"),
            ("A drop", 100, 50, "409 unavailable 50"),
            ("One wallet", 100, 100, "201 created 100"),
            ("A double click", 100, 1, "201 replayed 99"),
        ]:
            press(page, scenario)
            page.get_by_label("Requests at once").select_option(str(size))
            press(page, "Send the crowd")
            verdict = card(page, "Verdict")
            expect(verdict).to_contain_text(f"{won} of {size} answered requests took effect")
            expect(verdict).to_contain_text("every invariant holds")
            expect(verdict.locator(".good")).to_have_count(3)
            expect(page.get_by_role("row", name=other)).to_be_visible()

    def test_hostile_labels_stay_text_and_everything_fits_a_phone(self) -> None:
        label, name = "<script>alert(1)</script>", "<img src=x onerror=alert(1)>" + "W" * 60
        sections = [{"name": label, "price": 1, "rows": [{"name": label, "seats": [label]}]}]
        listing = self.listing(kind="seats", name=name, sections=sections)
        page = self.open(listing=listing, customer=label)
        page.set_viewport_size(PHONE)
        expect(page.get_by_text("1 seat free")).to_be_visible()
        seat_map = page.get_by_role("application")
        seat_map.click(position={"x": seat_map.evaluate("it => it.clientWidth / 2"), "y": 39})
        expect(page.get_by_text(f"{label}, row {label}, seat {label}").last).to_be_visible()
        expect(page.locator("main :is(script, img)")).to_have_count(0)
        self.assert_fits(page)
        for view, choice in [
            ("Stampede", "A drop"),
            ("Buy", "Double room"),
            ("Buy", "Winter gala"),
        ]:
            page.get_by_role("link", name=view, exact=True).click()
            press(page, choice)
            expect(page.locator(".crowd i, .calendar, .legend").first).to_be_visible()
            self.assert_fits(page)

    def test_the_map_of_a_stadium_draws_only_the_seats_in_view(self) -> None:
        page = self.open_hall(50_000)
        self.assertTrue(100 < scroll(page, frames=10) < 1500)
