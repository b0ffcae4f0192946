// Stacked bars of money over time, with the same figures as a table.

import { h, show, table } from "../../dom.js";
import { money, roughMoney } from "../../words.js";

/** @typedef {{label: string, tick: string}} Period */
/** @typedef {{name: string, colour: string, values: number[]}} Series A value below 0 hangs down. */

const MOST_STEPS = 5;
const MOST_TICKS = 6;

/** @param {Period[]} periods @param {Series[]} series */
export function chart(periods, series) {
  const columns = periods.map((_, at) => series.map((it) => it.values[at] ?? 0));
  /** @param {(a: number, b: number) => number} side */
  const stacks = (side) =>
    columns.map((values) => values.reduce((sum, it) => sum + side(it, 0), 0));
  const [highest, lowest] = [Math.max(1, ...stacks(Math.max)), Math.min(...stacks(Math.min))];
  const step = roundStep((highest - lowest) / MOST_STEPS);
  const [top, bottom] = [Math.ceil(highest / step) * step, Math.floor(lowest / step) * step];

  /** Places an element between two amounts. @param {HTMLElement} element @param {number} from @param {number} to */
  function place(element, from, to) {
    element.style.bottom = `${((Math.min(from, to) - bottom) / (top - bottom)) * 100}%`;
    element.style.height = `${(Math.abs(to - from) / (top - bottom)) * 100}%`;
    return element;
  }

  const rules = [];
  for (let amount = bottom; amount <= top; amount += step) {
    const rule = h(
      "div",
      { class: amount ? "rule" : "rule zero" },
      h("small", {}, roughMoney(amount)),
    );
    rules.push(place(rule, amount, amount));
  }

  const readout = h("p", { class: "readout hint" }, "Point at a bar for its figures.");
  const tickEvery = Math.ceil(periods.length / MOST_TICKS);
  const bars = periods.map(({ label, tick }, at) => {
    const ends = { up: 0, down: 0 };
    const parts = series.map(({ colour, values }) => {
      const value = values[at] ?? 0;
      const side = value < 0 ? "down" : "up";
      ends[side] += value;
      return place(h("span", { "data-colour": colour }), ends[side] - value, ends[side]);
    });
    const amounts = series.map(({ name, values }) => `${name} ${money(values[at] ?? 0)}`);
    const onpointerenter = () => show(readout, [label, ...amounts].join(" · "));
    return h(
      "div",
      { class: "bar", onpointerenter },
      ...parts,
      at % tickEvery === 0 && h("small", {}, tick),
    );
  });

  const key = series.map(({ name, colour }) =>
    h("span", {}, h("i", { "data-colour": colour }), name),
  );
  const rows = periods.map(({ label }, at) => [label, ...(columns[at] ?? []).map(money)]);
  return [
    h("div", { class: "legend hint" }, ...key),
    h("div", { class: "chart", "aria-hidden": "true" }, ...rules, ...bars),
    readout,
    h(
      "details",
      {},
      h("summary", { class: "hint" }, "As a table"),
      table(["When", ...series.map((it) => it.name)], rows),
    ),
  ];
}

/** The least of 1, 2, 5, 10, 20… that is at least this much. @param {number} least */
function roundStep(least) {
  const power = 10 ** Math.max(0, Math.floor(Math.log10(least)));
  return power * ([1, 2, 5].find((it) => it * power >= least) ?? 10);
}
