// A seat map on a canvas the size of its window. Only the seats in view are drawn, so a frame of
// a stadium costs what a frame of a theatre does.

/** @import { RowAvailability as Row, Seat, SectionAvailability as Section } from "./api.js" */
import { seatKey } from "./client.js";
import { h, perFrame, show } from "./dom.js";
import { Pen } from "./pen.js";
import { money, number, seatName } from "./words.js";

/** @typedef {"free" | "taken" | "held" | "paid" | "blocked" | "chosen"} State */
/** @typedef {{section: Section, row?: Row}} Band A row, or without one its section's heading. */
/** @typedef {{band: number, index: number}} Place */

/** Each state has a glyph besides its colour; a free seat shows its label.
 * @type {Record<State, {meaning: string, glyph?: string}>} */
const LOOKS = {
  free: { meaning: "free" },
  taken: { meaning: "taken", glyph: "×" },
  held: { meaning: "held for you", glyph: "●" },
  paid: { meaning: "yours", glyph: "✓" },
  blocked: { meaning: "blocked", glyph: "–" },
  chosen: { meaning: "chosen", glyph: "✓" },
};

/** @param {State[]} states */
export function legend(...states) {
  const entries = states.map((state) => {
    const { glyph, meaning } = LOOKS[state];
    return h("span", {}, h("i", { class: state, "aria-hidden": "true" }, glyph ?? "1"), meaning);
  });
  return h("div", { class: "legend hint" }, ...entries);
}

/** Pixels from one seat or band to the next, and across a seat. */
const [PITCH, SEAT] = [26, 22];
const MARGIN = 40;
const HELP = "Click a seat, or use the arrow keys and Enter.";
/** @type {Record<string, [number, number]>} Bands down and seats across. */
const MOVES = {
  ArrowUp: [-1, 0],
  ArrowDown: [1, 0],
  ArrowLeft: [0, -1],
  ArrowRight: [0, 1],
  PageUp: [-10, 0],
  PageDown: [10, 0],
  Home: [0, -Infinity],
  End: [0, Infinity],
};

/** @param {number} value @param {number} length */
const within = (value, length) => Math.max(0, Math.min(value, length - 1));

/** @param {Section} section */
const heading = ({ name, price, available }) =>
  `${name} · ${money(price)} · ${number(available)} free`;

/** A seat's value, if it has one: a label may be "constructor".
 * @template T @param {Record<string, T> | undefined} values @param {string} label */
const ownValue = (values, label) =>
  values && Object.hasOwn(values, label) ? values[label] : undefined;

/** @type {WeakMap<Row, number[]>} */
const PLACES = new WeakMap();

/** The index of the seat at each step across a row, or -1 in an aisle. Worked out when first drawn.
 * @param {Row} row */
function places(row) {
  let known = PLACES.get(row);
  if (!known) {
    const aisles = new Set(row.aisles_after);
    known = row.seats.flatMap((label, index) => (aisles.has(label) ? [index, -1] : [index]));
    PLACES.set(row, known);
  }
  return known;
}

/** In seats, aisles included. @param {Row} [row] */
const span = (row) => (row?.seats.length ?? 0) + (row?.aisles_after?.length ?? 0);

export class SeatMap {
  #canvas = h("canvas");
  #extent = h("div", { class: "extent" }, this.#canvas);
  element = h(
    "div",
    { class: "map", tabindex: 0, role: "application", "aria-label": `Seat map. ${HELP}` },
    this.#extent,
  );
  /** Says what is under the cursor, to eyes and to screen readers. */
  readout = h("p", { class: "readout", "aria-live": "polite" }, HELP);
  /** @type {Band[]} */
  #bands = [];
  /** @type {Map<string, State>} */
  #own = new Map();
  /** @type {Place | undefined} */
  #cursor;
  #redraw = perFrame(() => {
    this.#draw();
    const at = this.#cursor && this.#seatAt(this.#cursor);
    const facts = at && [money(at.price), at.tag, LOOKS[at.state].meaning].filter(Boolean);
    const about = at && `${seatName(at.seat)}: ${facts?.join(", ")}`;
    show(this.readout, about ?? HELP);
  });

  /** @param {AbortSignal} signal @param {(seat: Seat, state: State) => void} choose */
  constructor(signal, choose) {
    const chooseAtCursor = () => {
      const found = this.#cursor && this.#seatAt(this.#cursor);
      if (found) choose(found.seat, found.state);
    };
    this.#canvas.onpointermove = (event) => this.#point(event);
    this.#canvas.onclick = (event) => {
      this.#point(event);
      chooseAtCursor();
    };
    this.element.onkeydown = (event) => {
      const move = MOVES[event.key];
      if (event.altKey || event.metaKey) return;
      if (move) this.#move(...move);
      else if (event.key === "Enter" || event.key === " ") chooseAtCursor();
      else return;
      event.preventDefault();
    };
    this.element.onfocus = () => this.element.matches(":focus-visible") && this.#move(0, 0);
    this.element.onscroll = () => this.#redraw();
    const resizes = new ResizeObserver(() => this.#redraw());
    resizes.observe(this.element);
    signal.addEventListener("abort", () => resizes.disconnect());
  }

  /** @param {Section[]} sections */
  setSections(sections) {
    const before = this.#bands.length;
    this.#bands = sections.flatMap((section) => [
      { section },
      ...section.rows.map((row) => ({ section, row })),
    ]);
    const widest = this.#bands.reduce((most, { row }) => Math.max(most, span(row)), 0);
    this.#extent.style.width = `${widest * PITCH + 2 * MARGIN}px`;
    this.#extent.style.height = `${(this.#bands.length + 0.5) * PITCH}px`;
    if (before !== this.#bands.length) {
      this.#cursor = undefined;
      this.element.scrollTo((this.#extent.offsetWidth - this.element.clientWidth) / 2, 0);
    }
    this.#redraw();
  }

  /** @param {Map<string, State>} own Seats that are more than free or taken, by `seatKey`. */
  setOwn(own) {
    this.#own = own;
    this.#redraw();
  }

  /** Puts the cursor on a seat, and scrolls to it. @param {Seat} seat */
  reveal({ section, row, seat }) {
    const band = this.#bands.findIndex((it) => it.section.name === section && it.row?.name === row);
    this.#cursor = { band, index: this.#bands[band]?.row?.seats.indexOf(seat) ?? 0 };
    this.#move(0, 0);
  }

  /** Rows are centred. @param {Row} row */
  #left(row) {
    return (this.#extent.offsetWidth - span(row) * PITCH) / 2;
  }

  /** @param {Place} place */
  #seatAt({ band, index }) {
    const { section, row } = this.#bands[band] ?? {};
    const label = row?.seats[index];
    if (!section || !row || label === undefined) return undefined;
    const seat = { section: section.name, row: row.name, seat: label };
    const state = this.#own.get(seatKey(seat)) ?? (row.taken.includes(label) ? "taken" : "free");
    const ownPrice = ownValue(row.prices, label);
    const price = ownPrice ?? row.price ?? section.price;
    return { seat, state, price, ownPrice, tag: ownValue(row.tags, label) };
  }

  /** @param {MouseEvent} event */
  #point({ offsetX, offsetY }) {
    const band = Math.floor((offsetY + this.element.scrollTop) / PITCH);
    const onRowName = offsetX < PITCH;
    const row = onRowName ? undefined : this.#bands[band]?.row;
    const x = offsetX + this.element.scrollLeft;
    const index = row && places(row)[Math.floor((x - this.#left(row)) / PITCH)];
    this.#cursor = row && { band, index: index ?? -1 };
    this.#redraw();
  }

  /** @param {number} down @param {number} across */
  #move(down, across) {
    const from = this.#cursor ?? { band: 1, index: 0 };
    let band = Math.max(1, within(from.band + down, this.#bands.length));
    if (!this.#bands[band]?.row) band += Math.sign(down);
    const [old, row] = [this.#bands[from.band]?.row, this.#bands[band]?.row];
    if (!old || !row) return;
    // Rows are centred, so the seat straight ahead has another index in a row of another length.
    const inLine = Math.trunc((row.seats.length - old.seats.length) / 2);
    const index = within(from.index + inLine + across, row.seats.length);
    this.#cursor = { band, index };

    const { scrollLeft, scrollTop, clientWidth, clientHeight } = this.element;
    /** @type {(scroll: number, at: number, size: number) => number} */
    const reveal = (scroll, at, size) =>
      Math.min(at - MARGIN, Math.max(scroll, at + PITCH + MARGIN - size));
    this.element.scrollTo(
      reveal(scrollLeft, this.#left(row) + places(row).indexOf(index) * PITCH, clientWidth),
      reveal(scrollTop, band * PITCH, clientHeight),
    );
    this.#redraw();
  }

  #draw() {
    const { scrollLeft, scrollTop, clientWidth: width, clientHeight: height } = this.element;
    const pen = new Pen(this.#canvas, width, height);
    const top = Math.max(0, Math.floor(scrollTop / PITCH));
    const inView = this.#bands.slice(top, Math.ceil((scrollTop + height) / PITCH));
    for (const [below, { section, row }] of inView.entries()) {
      const y = (top + below + 0.5) * PITCH - scrollTop;
      if (row) this.#drawRow(pen, top + below, row, this.#left(row) - scrollLeft, y);
      else pen.text("text", heading(section), width / 2, y + 1, width);
    }
  }

  /** @param {Pen} pen @param {number} band @param {Row} row @param {number} left @param {number} y */
  #drawRow(pen, band, row, left, y) {
    const first = Math.max(0, Math.floor(-left / PITCH));
    const inView = places(row).slice(first, Math.max(0, Math.ceil((pen.width - left) / PITCH)));
    for (const [across, index] of inView.entries()) {
      const found = this.#seatAt({ band, index });
      if (!found) continue;
      const x = left + (first + across + 0.5) * PITCH;
      pen.square(`${found.state}-fill`, x, y, SEAT).fill();
      pen.text(`${found.state}-ink`, LOOKS[found.state].glyph ?? found.seat.seat, x, y, SEAT - 2);
      if (found.tag) pen.square(`${found.state}-ink`, x, y, SEAT - 2).stroke();
      if (found.ownPrice !== undefined) pen.square("text", x + 9, y - 9, 6).fill();
      if (band === this.#cursor?.band && index === this.#cursor.index) {
        pen.square("text", x, y, SEAT + 2).stroke();
      }
    }
    // A row's name stays in view when the row's start has scrolled out of it.
    const x = Math.max(0, left - PITCH) + PITCH / 2;
    pen.square("card", x, y, PITCH).fill();
    pen.text("muted", row.name, x, y, SEAT);
  }
}
