// A new listing of any kind.

/** @import { Listing, ListingKind, Visibility } from "../../api.js" */
import { path, Refusal } from "../../client.js";
import { button, field, h, hint } from "../../dom.js";
import { Mistake } from "../../words.js";
import { ask } from "../dialog.js";
import {
  choice,
  countInput,
  countOf,
  fields,
  MoneyInput,
  textInput,
  timeInput,
  timeOf,
  today,
} from "../parts.js";
import { api } from "../stack.js";

/** @typedef {{body: HTMLElement[], value: () => Partial<Listing>}} Inventory */

export const KINDS = {
  seats: "Numbered seats",
  stock: "Stock",
  nights: "Hotel nights",
  pool: "Pool",
};
export const VISIBILITIES = { public: "Public", unlisted: "Unlisted", draft: "Draft" };
const INVENTORIES = { seats, stock, nights, pool };

export function create() {
  const name = h("input", { required: true });
  const id = textInput({ required: true, maxlength: 64, pattern: "[^\\/?]+", title: "No / or ?" });
  const group = textInput();
  const kind = choice(KINDS);
  const visibility = choice(VISIBILITIES);
  const chosenKind = () => /** @type {ListingKind} */ (kind.value);
  let inventory = seats();
  const details = h("div", { class: "stack" }, ...inventory.body);
  kind.onchange = () => {
    inventory = INVENTORIES[chosenKind()]();
    details.replaceChildren(...inventory.body);
  };
  ask({
    title: "New listing",
    body: [
      fields(field("Name", name), field("Id", id)),
      fields(field("Kind", kind), field("Visibility", visibility), field("Group", group)),
      details,
    ],
    action: "Create",
    async submit() {
      const listing = {
        kind: chosenKind(),
        name: name.value,
        group: group.value || undefined,
        visibility: /** @type {Visibility} */ (visibility.value),
        ...inventory.value(),
      };
      const created = await api.createListing(id.value, listing).catch((error) => {
        const isTaken = error instanceof Refusal && error.problem.code === "version_mismatch";
        throw isTaken ? new Mistake("There is already a listing with that id.") : error;
      });
      location.hash = path`#listings/${created.id}`;
      return `Created ${created.name}.`;
    },
  });
}

/** @returns {Inventory} */
function stock() {
  const price = new MoneyInput("Price", undefined, { required: true });
  const quantity = countInput({ required: true });
  const starts = timeInput();
  return {
    body: [fields(price.field, field("Quantity", quantity), field("Starts", starts))],
    value: () => ({
      price: price.value,
      quantity: quantity.valueAsNumber,
      starts_at: timeOf(starts),
    }),
  };
}

/** @returns {Inventory} */
function pool() {
  const quantity = countInput({ placeholder: "No limit" });
  return {
    body: [
      field("Quantity", quantity),
      hint("Listings that name a pool share its quantity, limit and window."),
    ],
    value: () => ({ quantity: countOf(quantity) }),
  };
}

/** @returns {Inventory} */
function nights() {
  const from = h("input", { type: "date", value: today(), required: true });
  const to = h("input", { type: "date", required: true });
  const rooms = countInput({ required: true });
  const price = new MoneyInput("Price a night", undefined, { required: true });
  const zone = textInput({
    value: Intl.DateTimeFormat().resolvedOptions().timeZone,
    required: true,
  });
  return {
    body: [
      fields(field("First night", from), field("Last check-out", to)),
      fields(field("Rooms", rooms), price.field, field("Time zone", zone)),
    ],
    value: () => ({
      time_zone: zone.value,
      calendar: [
        { from: from.value, to: to.value, rooms: rooms.valueAsNumber, price: price.value ?? 0 },
      ],
    }),
  };
}

/** @returns {Inventory} */
function seats() {
  const starts = timeInput();
  const sections = [section(true)];
  const list = h("div", { class: "stack" }, ...sections.map((it) => it.element));
  function add() {
    const added = section(false);
    sections.push(added);
    list.append(added.element);
  }
  return {
    body: [
      fields(field("Starts", starts)),
      list,
      h(
        "div",
        { class: "spread" },
        button("Add a section", add),
        hint("For a real plan, use “holdfast import”."),
      ),
    ],
    value: () => ({
      starts_at: timeOf(starts),
      sections: sections.map((it) => it.value()).filter((it) => it.name),
    }),
  };
}

/** A block of equal rows, lettered from A. One with no name is left out. @param {boolean} required */
function section(required) {
  const name = h("input", { required });
  const price = new MoneyInput("Price", undefined, { required });
  const rows = countInput({ min: 1, max: 26, value: 10, required: true });
  const width = countInput({ min: 1, max: 500, value: 20, required: true });
  name.oninput = () => {
    price.input.required = required || name.value !== "";
  };
  return {
    element: fields(
      field("Section", name),
      price.field,
      field("Rows", rows),
      field("Seats a row", width),
    ),
    value() {
      const seats = Array.from({ length: width.valueAsNumber }, (_, at) => String(at + 1));
      const letters = [..."ABCDEFGHIJKLMNOPQRSTUVWXYZ"].slice(0, rows.valueAsNumber);
      return {
        name: name.value,
        price: price.value ?? 0,
        rows: letters.map((name) => ({ name, seats })),
      };
    },
  };
}
