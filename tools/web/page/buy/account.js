// Beside the counter: the hold with its clock, the wallet with its ledger, and past bookings.

/** @import { Line, Reservation } from "../api.js" */
/** @import { Shopper } from "./shopper.js" */
import { writes } from "../dev.js";
import { badge, button, card, field, form, h, hint, show, table, titled } from "../dom.js";
import { passGrid } from "../passes.js";
import { attempt, every, succession } from "../tasks.js";
import { capitalised, money, nameOf, number, priceParts, units } from "../words.js";

const TOP_UP = 500_000;

/** @param {Shopper} shopper @param {AbortSignal} signal */
export function account(shopper, signal) {
  const [hold, wallet, bookings, calls] = [h("div"), h("div"), h("div"), h("div")];
  const voucher = voucherForm(shopper);
  function draw() {
    const { cart } = shopper;
    voucher.hidden = !cart;
    show(hold, ...(cart ? holdOf(shopper, cart) : [hint("Nothing is held. Pick something.")]));
    show(wallet, ...walletOf(shopper));
    show(bookings, bookingsOf(shopper));
    show(calls, latestWrites());
  }
  shopper.addEventListener("change", draw, { signal });
  every(500, signal, draw);
  every(1500, signal, () => shopper.refresh());
  return [
    card("Hold", hold, voucher),
    passesCard(shopper, signal),
    card("Wallet", wallet),
    card("Bookings", bookings),
    card("What this page sent", calls),
  ];
}

/** @param {Line} line */
function described(line) {
  return titled(nameOf(line.listing), [units(line), ...priceParts(line)].join(" · "));
}

/** A voucher is a listing whose id is its code. @param {Shopper} shopper */
function voucherForm(shopper) {
  const code = h("input", {
    placeholder: "WELCOME10",
    autocapitalize: "characters",
    required: true,
  });
  async function apply() {
    await shopper.add({ listing: code.value.trim(), quantity: 1 });
    code.value = "";
    return "The code is applied.";
  }
  return form(() => attempt(apply), field("Voucher code", code), h("button", {}, "Apply"));
}

/** @param {Shopper} shopper @param {Reservation} cart */
function holdOf(shopper, cart) {
  const [from, until] = [Date.parse(cart.created_at), Date.parse(cart.expires_at)];
  const left = Math.max(0, Math.floor((until - Date.now()) / 1000));
  const time = `${Math.floor(left / 60)}:${String(left % 60).padStart(2, "0")}`;
  const lines = cart.lines.map((line) => {
    const remove = button("×", () => attempt(() => shopper.remove(line)), "quiet");
    remove.ariaLabel = `Remove ${nameOf(line.listing)}, ${units(line)}`;
    return h("li", {}, described(line), money(line.amount), remove);
  });
  const pay = () => shopper.pay(cart).then(() => `Paid ${money(cart.total)}. It is yours.`);
  const cancel = () => shopper.cancel(cart).then(() => "Released. It is all back on sale.");
  return [
    h("p", { class: "clock" }, h("b", { role: "timer" }, time), " left to pay"),
    h("progress", { value: left, max: (until - from) / 1000, "aria-hidden": "true" }),
    h("ul", { class: "rows" }, ...lines),
    h(
      "div",
      { class: "controls" },
      button(`Pay ${money(cart.total)}`, () => attempt(pay), "primary wide"),
      button("Release", () => attempt(cancel)),
    ),
  ];
}

/** Those of the newest paid booking. @param {Shopper} shopper @param {AbortSignal} signal */
function passesCard(shopper, signal) {
  const grid = h("div");
  const element = card("Passes", grid, hint("Scan one at the staff console's door."));
  const nextRead = succession(signal);
  /** @type {Reservation | undefined} */
  let shown;
  async function draw() {
    const booking = shopper.reservations.find((it) => it.status === "paid");
    if (booking === shown) return;
    shown = booking;
    const latest = nextRead();
    const passes = booking ? (await shopper.api.passes(booking.id, { limit: 20 })).items : [];
    if (latest.aborted) return;
    show(grid, passGrid(passes));
    element.hidden = passes.length === 0;
  }
  element.hidden = true;
  shopper.addEventListener("change", () => attempt(draw), { signal });
  return element;
}

/** @param {Shopper} shopper */
function walletOf(shopper) {
  const topUp = () => shopper.topUp(TOP_UP).then(() => `Added ${money(TOP_UP)} to the wallet.`);
  const ledger = shopper.entries.map((entry) => [
    `${entry.sequence}. ${capitalised(entry.kind)}`,
    `${entry.amount < 0 ? "−" : "+"}${money(Math.abs(entry.amount))}`,
    money(entry.balance_after),
  ]);
  return [
    h(
      "div",
      { class: "spread" },
      h("b", { class: "figure" }, money(shopper.wallet.balance)),
      button(`Top up ${money(TOP_UP)}`, () => attempt(topUp)),
    ),
    ledger.length > 0 && table(["Ledger", "Amount", "Balance"], ledger),
  ];
}

/** @param {Shopper} shopper */
function bookingsOf({ reservations, cart }) {
  const past = reservations.filter((it) => it !== cart && it.status !== "cancelled").slice(0, 4);
  const rows = past.map((it) =>
    h("li", {}, h("div", {}, ...it.lines.map(described)), badge(it.status)),
  );
  return rows.length ? h("ul", { class: "rows" }, ...rows) : hint("None yet.");
}

function latestWrites() {
  const rows = writes.map(({ request, status, ms }) => {
    const abridged = request.replace(/(?<=reservations\/)[^/]+/, "{id}");
    return h("li", {}, h("div", {}, abridged), h("b", {}, `${status}`), `${number(ms)} ms`);
  });
  return rows.length
    ? h("ul", { class: "rows calls" }, ...rows)
    : hint("Each write to the API shows here.");
}
