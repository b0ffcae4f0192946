// Buy: a customer, the listings, and the counter of the one that is chosen.

/** @import { LineRequest } from "../api.js" */
/** @import { Listing } from "../client.js" */
import { loadListings, queueOf } from "../catalog.js";
import { card, field, h, hint, show } from "../dom.js";
import { attempt, every, succession } from "../tasks.js";
import { capitalised, feeName, reduction } from "../words.js";
import { account } from "./account.js";
import { feed } from "./events.js";
import { nights } from "./nights.js";
import { queue } from "./queue.js";
import { seats } from "./seats.js";
import { Shopper } from "./shopper.js";
import { stock } from "./stock.js";

/**
 * @typedef {object} Counter What the picker of each kind of listing works with.
 * @property {Listing} listing
 * @property {Shopper} shopper
 * @property {(line: LineRequest) => unknown} take Holds the line, or joins the waitlist for it.
 * @property {AbortSignal} signal
 */

const CUSTOMERS = ["alice", "bob", "carol"];
const PICKERS = { seats, nights, stock, pool: () => [] };
const KINDS = {
  seats: "Numbered seats",
  nights: "Hotel nights",
  stock: "Limited drop",
  pool: "Pool",
};
const QUEUES = { waiting_room: "Waiting room", waitlist: "Waitlist" };

/** @param {AbortSignal} signal */
export function buy(signal) {
  const [customers, shelf] = [h("div", { class: "customers" }), h("div", { class: "choices" })];
  const [counter, aside] = [h("div"), h("aside", { class: "stack" })];
  const [nextShopper, nextCounter] = [succession(signal), succession(signal)];
  /** @type {Listing[] | undefined} */
  let listings;
  /** @type {Shopper | undefined} */
  let shopper;
  let open = "";

  /** Choices are kept in the address. @param {string} name @param {string} value */
  function choose(name, value) {
    const address = new URL(location.href);
    address.searchParams.set(name, value);
    history.replaceState(null, "", address);
    draw();
  }

  function draw() {
    const chosen = new URLSearchParams(location.search);
    const name = chosen.get("customer") || "alice";
    const listing = listings?.find((it) => it.id === chosen.get("listing")) ?? listings?.[0];
    if (shopper?.name !== name) {
      shopper = new Shopper(name);
      aside.replaceChildren(...account(shopper, nextShopper()));
    }
    show(customers, ...customerChoice(name, listing, choose));
    show(shelf, ...(listings ?? []).map((it) => listingChoice(it, it === listing, choose)));

    const wanted = JSON.stringify([name, listing?.id, listing?.version]);
    if (!listings || wanted === open) return;
    open = wanted;
    counter.replaceChildren(
      listing
        ? counterFor(listing, shopper, nextCounter())
        : card("Nothing is on sale", hint("Create a listing with PUT /listings/{id}.")),
    );
  }

  draw();
  every(4000, signal, async () => {
    listings = await loadListings();
    if (!signal.aborted) draw();
  });
  const pitch =
    "What you pick is held for you at once. Pay before the clock runs out, or it goes back on sale.";
  return [
    h(
      "div",
      { class: "intro" },
      h("div", {}, h("h1", {}, "Hold it, then pay"), hint(pitch)),
      customers,
    ),
    h(
      "div",
      { class: "columns" },
      h("div", { class: "stack" }, shelf, counter, feed(signal)),
      aside,
    ),
  ];
}

/** @typedef {(name: string, value: string) => void} Choose */

/** @param {string} current @param {Listing | undefined} listing @param {Choose} choose */
function customerChoice(current, listing, choose) {
  const choices = [...new Set([...CUSTOMERS, current])].map((name) => {
    const onclick = () => choose("customer", name);
    return h("button", { "aria-pressed": String(name === current), onclick }, name);
  });
  const rival = current === "bob" ? "alice" : "bob";
  const href = `/?${new URLSearchParams({ customer: rival, listing: listing?.id ?? "" })}`;
  return [
    h("a", { href, target: "_blank" }, `Open a second window as ${rival}`),
    h("div", { class: "segments", role: "group", "aria-label": "Customer" }, ...choices),
  ];
}

/** @param {Listing} listing @param {boolean} chosen @param {Choose} choose */
function listingChoice(listing, chosen, choose) {
  const mode = queueOf(listing);
  const kind = listing.paused ? "Paused" : mode ? QUEUES[mode] : KINDS[listing.kind];
  const onclick = () => choose("listing", listing.id);
  return h(
    "button",
    { "aria-pressed": String(chosen), "data-key": listing.id, onclick },
    h("small", {}, kind),
    h("strong", {}, listing.name),
  );
}

/** @param {Listing} listing @param {Shopper} shopper @param {AbortSignal} signal */
function counterFor(listing, shopper, signal) {
  const { rates = [], fees = [] } = listing;
  const options = rates.map(
    (it) => new Option(`${capitalised(it.name)}, ${reduction(it)}`, it.name),
  );
  const rate = h("select", {}, new Option("Standard", ""), ...options);
  /** @param {LineRequest} line */
  const take = (line) =>
    attempt(async () => {
      await shopper.add({ ...line, rate: rate.value || undefined });
      return `Held for ${shopper.name}. Pay to keep it.`;
    });
  const [counter, picker] = [{ listing, shopper, take, signal }, PICKERS[listing.kind]];
  const prices = h(
    "div",
    { class: "controls" },
    rates.length > 0 && queueOf(listing) !== "waitlist" && field("Rate", rate),
    fees.length > 0 && hint(`Fees on each: ${fees.map(feeName).join(", ")}.`),
  );
  return card(
    listing.name,
    prices.hasChildNodes() && prices,
    ...(queueOf(listing) ? queue(counter, picker) : picker(counter)),
  );
}
