// Numbered seats: the live map, and asking for the best ones.

/** @import { Counter } from "./view.js" */
import { field, form, h, show } from "../dom.js";
import { legend, SeatMap } from "../seat-map.js";
import { attempt, every } from "../tasks.js";
import { count, money } from "../words.js";

/** @param {Counter} counter */
export function seats({ listing: { id }, shopper, take, signal }) {
  const map = new SeatMap(signal, (seat, state) => {
    if (state === "held") attempt(() => shopper.release(id, seat).then(() => "Released."));
    // A seat that looks taken may have come free since, so the server is asked all the same.
    else if (state !== "paid") take({ listing: id, seats: [seat] });
  });
  const section = h("select", { onchange: () => attempt(load) }, h("option", { value: "" }, "All"));
  const party = h("input", { type: "number", min: 1, value: 2, required: true });
  const free = h("span");

  async function load() {
    const asked = section.value;
    const { available, sections = [] } = await shopper.api.availability(id, { section: asked });
    if (asked !== section.value) return;
    if (section.length === 1) {
      section.append(
        ...sections.map(({ name, price }) => new Option(`${name}, ${money(price)}`, name)),
      );
    }
    show(free, `${count(available, "seat")} free`);
    map.setSections(sections);
  }

  const markOwn = () => map.setOwn(shopper.seatsIn(id));
  shopper.addEventListener("change", markOwn, { signal });
  markOwn();
  every(1000, signal, load);

  return [
    form(
      () =>
        take({ listing: id, quantity: party.valueAsNumber, section: section.value || undefined }),
      field("Section", section),
      field("Seats together", party),
      h("button", {}, "Find the best seats"),
    ),
    map.readout,
    map.element,
    h("div", { class: "spread hint" }, legend("free", "taken", "held", "paid"), free),
    h("p", { class: "hint" }, "A dot marks a seat's own price, and a border a tagged seat."),
  ];
}
