// What the door is told: a colour, a sign and a word, each of which is enough alone.

/** @import { Scan } from "../../api.js" */
import { Refusal } from "../../client.js";
import { h } from "../../dom.js";
import { capitalised, day, explain, moment, money, nameOf, seatName } from "../../words.js";

/** @typedef {{tone: keyof SIGNS, word: string, detail: string}} Verdict */

const SIGNS = { go: "✓", stop: "✕", ask: "!", idle: "" };

/** @type {Verdict} */
export const READY = { tone: "idle", word: "Ready", detail: "Scan a pass" };
/** @type {Verdict} */
export const CHECKING = { tone: "idle", word: "Checking…", detail: "" };

/** @param {Verdict} verdict */
export function panel({ tone, word, detail }) {
  const sign = h("span", { "aria-hidden": "true" }, SIGNS[tone]);
  return h("div", { class: `signal ${tone}` }, sign, h("strong", {}, word), h("p", {}, detail));
}

/** @param {Scan} scan @returns {Verdict} */
export function admitted({ rate, seat, check_in, check_out, quantity, left }) {
  const notes = [
    rate && `${capitalised(rate)} rate`,
    seat && seatName(seat),
    check_in && check_out && `${day(check_in)} to ${day(check_out)}`,
    quantity > 1 && `${quantity - left} of ${quantity}`,
  ];
  return { tone: "go", word: "Admit", detail: notes.filter(Boolean).join("\n") };
}

/** @returns {Verdict} */
export function undone() {
  return { tone: "idle", word: "Undone", detail: "That pass is valid again" };
}

/** @param {unknown} error @returns {Verdict} */
export function refused(error) {
  if (!(error instanceof Refusal))
    return { tone: "ask", word: "No answer", detail: "Scan it again" };
  const { code, at, by, due, listing = "" } = error.problem;
  if (code === "already_redeemed") {
    return { tone: "stop", word: "Already in", detail: at ? `${moment(at)}, by ${by}` : "" };
  }
  if (code === "wrong_listing")
    return { tone: "ask", word: "Wrong door", detail: `It is for ${nameOf(listing)}` };
  if (code === "not_found")
    return { tone: "stop", word: "Unknown", detail: "Not a pass, or one that was replaced" };
  if (due) return { tone: "ask", word: "Not paid", detail: `${money(due)} is due` };
  return { tone: "stop", word: "Not valid", detail: explain(error) };
}
