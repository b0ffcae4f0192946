// Finding orders.

/** @import { Reservation } from "../../api.js" */
/** @import { Query } from "../../client.js" */
import { path, Refusal } from "../../client.js";
import { badge, button, field, form, h, hint, show, titled } from "../../dom.js";
import { attempt, succession } from "../../tasks.js";
import { capitalised, moment, money, nameOf, units } from "../../words.js";
import { choice, heading, listingInput, textInput, today } from "../parts.js";
import { api, learnNames } from "../stack.js";

const STATUSES = ["held", "paying", "paid", "expired", "cancelled", "refunded"];
const STAYS = { "": "Any", check_in: "Arriving", check_out: "Leaving", staying: "In the house" };
const PAGE = 20;
/** A filtered page may be empty and still have a next. This many are followed without asking. */
const PAGES_AT_ONCE = 10;

/** Kept here and not in the address, since a reference may be someone's email. */
let last = { text: "", listing: "", status: "", stay: "", date: "" };

/** @param {AbortSignal} signal */
export function orderSearch(signal) {
  const text = textInput({ type: "search", value: last.text });
  const listing = listingInput({ value: last.listing, placeholder: "Any" });
  const statuses = Object.fromEntries(STATUSES.map((it) => [it, capitalised(it)]));
  const status = choice({ "": "Any", ...statuses }, last.status);
  const stay = choice(STAYS, last.stay);
  const date = h("input", { type: "date", value: last.date || today(), required: true });
  const dateField = field("On", date);
  const results = h("section", { class: "card flush", "aria-label": "Results" });
  const nextSearch = succession(signal);

  async function find() {
    last = {
      text: text.value.trim(),
      listing: listing.input.value.trim(),
      status: status.value,
      stay: stay.value,
      date: date.value,
    };
    /** @type {Query} */
    const filters = { listing: last.listing, status: last.status };
    if (last.stay) filters[last.stay] = last.date;
    // The text may be any of three things, so each is tried.
    const named = [{ reference: last.text }, { customer: last.text }];
    const queries = last.text ? named.map((it) => ({ ...filters, ...it })) : [filters];
    await load(queries, last.text);
  }

  /** @param {Query[]} queries @param {string} id @param {Reservation[]} shown */
  async function load(queries, id, shown = []) {
    const latest = nextSearch();
    const [byId, ...pages] = await Promise.all([withId(id), ...queries.map(search)]);
    const found = [...shown, ...byId, ...pages.flatMap((it) => it.items)];
    const orders = [...new Map(found.map((it) => [it.id, it])).values()];
    await learnNames(orders.flatMap((it) => it.lines));
    if (latest.aborted) return;
    const more = pages.flatMap((it) => it.more ?? []);
    const showMore = () => attempt(() => load(more, "", orders));
    show(
      results,
      ...orders.map(row),
      more.length > 0 && h("div", { class: "more" }, button("Show more", showMore)),
      more.length + orders.length === 0 && h("div", { class: "more" }, hint("No order matches.")),
    );
  }

  dateField.hidden = !stay.value;
  stay.onchange = () => {
    dateField.hidden = !stay.value;
  };
  attempt(find);
  const filters = form(
    () => attempt(find),
    h("div", { class: "grow" }, field("Order id, reference or customer", text)),
    listing.field,
    field("Status", status),
    field("Guests", stay),
    dateField,
    h("button", { class: "primary" }, "Find"),
  );
  return [heading([h("h1", {}, "Orders")]), h("search", { class: "card" }, filters), results];
}

/** @param {Query} query */
async function search(query) {
  /** @type {Reservation[]} */
  const items = [];
  let { cursor } = query;
  for (let pages = 0; pages < PAGES_AT_ONCE; pages++) {
    const page = await api.reservations({ ...query, cursor, limit: PAGE });
    items.push(...page.items);
    cursor = page.next;
    if (!cursor || items.length >= PAGE) break;
  }
  return { items, more: cursor ? { ...query, cursor } : undefined };
}

/** @param {string} text */
async function withId(text) {
  if (!/^[\w-]+$/.test(text)) return [];
  try {
    return [await api.reservation(text)];
  } catch (error) {
    if (error instanceof Refusal) return [];
    throw error;
  }
}

/** @param {Reservation} order */
function row({ id, customer, reference, created_at, lines, status, total, due }) {
  const listings = [...new Set(lines.map((it) => nameOf(it.listing)))];
  const owing = status === "paid" && due > 0 && `${money(due)} due`;
  return h(
    "a",
    { class: "record", href: path`#orders/${id}`, "data-key": id },
    titled(customer, [reference, moment(created_at)].filter(Boolean).join(" · ")),
    titled(listings.join(", "), lines.map(units).join("; ")),
    badge(status),
    titled(money(total), owing),
  );
}
