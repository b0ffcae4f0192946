// The controls and small parts that several views share.

/** @import { Child } from "../dom.js" */
import { field, h } from "../dom.js";
import { attempt } from "../tasks.js";
import { currency, decimals } from "../words.js";
import { listings } from "./stack.js";

/** @typedef {Parameters<typeof h>[1]} Attributes */

/** Staff type what they would say, such as 12.50, and `value` is in minor units. */
export class MoneyInput {
  /** @param {string} label @param {number} [minorUnits] @param {Attributes} [attributes] */
  constructor(label, minorUnits, attributes) {
    const value = minorUnits === undefined ? "" : (minorUnits / 10 ** decimals).toFixed(decimals);
    const step = (10 ** -decimals).toFixed(decimals);
    this.input = h("input", { type: "number", min: 0, step, value, ...attributes });
    this.field = field(`${label} (${currency})`, this.input);
  }

  get value() {
    return this.input.value ? Math.round(this.input.valueAsNumber * 10 ** decimals) : undefined;
  }
}

/** @param {Attributes} [attributes] */
export const textInput = (attributes) =>
  h("input", { autocapitalize: "none", autocomplete: "off", spellcheck: "false", ...attributes });

/** @param {Attributes} [attributes] */
export const countInput = (attributes) => h("input", { type: "number", min: 0, ...attributes });

/** @param {HTMLInputElement} input */
export const countOf = (input) => (input.value ? input.valueAsNumber : undefined);

/** The day and minute on this device's clock, as inputs spell them. @param {Date} time */
export const localTime = (time) =>
  new Date(time.getTime() - time.getTimezoneOffset() * 60_000).toISOString().slice(0, 16);

export const today = () => localTime(new Date()).slice(0, 10);

/** @param {string} [time] */
export const timeInput = (time) =>
  h("input", { type: "datetime-local", value: time && localTime(new Date(time)) });

/** @param {HTMLInputElement} input */
export const timeOf = (input) => (input.value ? new Date(input.value).toISOString() : undefined);

/** @param {Record<string, string>} labels By value. @param {string} [chosen] */
export function choice(labels, chosen) {
  const options = Object.entries(labels).map(
    ([value, label]) => new Option(label, value, false, value === chosen),
  );
  return h("select", {}, ...options);
}

/** @param {string} label @param {HTMLInputElement} box */
export const check = (label, box) => h("label", { class: "check" }, box, label);

/** Takes any listing's id, and suggests the first 200. @param {Attributes} [attributes] */
export function listingInput(attributes) {
  const suggestions = h("datalist", { id: crypto.randomUUID() });
  const input = textInput({ list: suggestions.id, ...attributes });
  attempt(async () => {
    const { items } = await listings({ limit: 200 });
    suggestions.append(...items.map((it) => new Option(it.name, it.id)));
  });
  return { input, field: h("div", {}, field("Listing", input), suggestions) };
}

/** @param {Child[]} fields */
export const fields = (...fields) => h("div", { class: "fields" }, ...fields);

/** @param {Child[]} title @param {Child[]} actions */
export function heading(title, ...actions) {
  const buttons = h("div", { class: "controls" }, ...actions);
  return h("div", { class: "intro" }, h("div", {}, ...title), buttons);
}

/** @param {Record<string, string>} values By label. */
export function figures(values) {
  const tiles = Object.entries(values).map(([label, value]) =>
    h(
      "div",
      { class: "card" },
      h("dt", { class: "hint" }, label),
      h("dd", { class: "figure" }, value),
    ),
  );
  return h("dl", { class: "figures" }, ...tiles);
}

/** Leaves out those that have no value. @param {Record<string, Child>} values By label. */
export function facts(values) {
  const given = Object.entries(values).filter(([, value]) => value);
  const pairs = given.flatMap(([label, value]) => [h("dt", {}, label), h("dd", {}, value)]);
  return h("dl", { class: "facts" }, ...pairs);
}
