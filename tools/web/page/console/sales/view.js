// Sales and takings over time.

/** @import { HourlyTakings, Method, Takings } from "../../api.js" */
import { card, h, hint, show, table } from "../../dom.js";
import { every, succession } from "../../tasks.js";
import { money } from "../../words.js";
import { figures, heading } from "../parts.js";
import { api } from "../stack.js";
import { chart } from "./chart.js";

/** @typedef {{start: Date, label: string, tick: string}} Period */

const SPANS = { Today: 1, "7 days": 7, "30 days": 30, "90 days": 90 };
/** @type {[Method, string][]} */
const METHODS = [
  ["card", "Card"],
  ["external", "Elsewhere"],
  ["wallet", "Wallet"],
];
const hours = new Intl.DateTimeFormat("en", { timeStyle: "short", hourCycle: "h23" });
const days = new Intl.DateTimeFormat("en", { month: "short", day: "numeric" });
const weekdays = new Intl.DateTimeFormat("en", {
  weekday: "short",
  month: "short",
  day: "numeric",
});

/** @param {AbortSignal} signal */
export function sales(signal) {
  const spans = h("div", { class: "segments", role: "group", "aria-label": "Period" });
  const report = h("div", { class: "stack" });
  const nextSpan = succession(signal);

  /** @param {number} chosen */
  function choose(chosen) {
    const buttons = Object.entries(SPANS).map(([label, span]) =>
      h("button", { "aria-pressed": String(span === chosen), onclick: () => choose(span) }, label),
    );
    show(spans, ...buttons);
    const latest = nextSpan();
    let shown = "";
    every(15_000, latest, async () => {
      const periods = periodsOf(chosen);
      const takings = await api.takings({ from: periods[0]?.start.toISOString() });
      if (latest.aborted || shown === JSON.stringify(takings)) return;
      shown = JSON.stringify(takings);
      report.replaceChildren(...reportOf(takings, periods));
    });
  }

  choose(SPANS.Today);
  return [heading([h("h1", {}, "Sales")], spans), report];
}

/** Today's hours, or the last days, on this device's clock. @param {number} span @returns {Period[]} */
function periodsOf(span) {
  const now = new Date();
  /** @param {number} day @param {number} hour */
  const at = (day, hour) => new Date(now.getFullYear(), now.getMonth(), now.getDate() + day, hour);
  if (span === 1) {
    const starts = Array.from({ length: 24 }, (_, hour) => at(0, hour));
    return starts.map((start) => ({
      start,
      label: hours.format(start),
      tick: hours.format(start),
    }));
  }
  const starts = Array.from({ length: span }, (_, day) => at(day + 1 - span, 0));
  return starts.map((start) => ({
    start,
    label: weekdays.format(start),
    tick: days.format(start),
  }));
}

/** @param {HourlyTakings[]} items @param {(item: HourlyTakings) => number} amount */
const sum = (items, amount) => items.reduce((total, it) => total + amount(it), 0);

/** @param {Takings} takings @param {Period[]} periods */
function reportOf({ items, out, top_ups, ...takings }, periods) {
  // Takings are by the hour of UTC, which in some time zones starts before the first period.
  const periodOf = (/** @type {HourlyTakings} */ { hour }) =>
    Math.max(
      0,
      periods.findLastIndex((it) => it.start <= new Date(hour)),
    );
  const byPeriod = Map.groupBy(items, periodOf);
  /** @param {(item: HourlyTakings) => number} amount */
  const overTime = (amount) => periods.map((_, at) => sum(byPeriod.get(at) ?? [], amount));

  const sold = takings.in - top_ups;
  const salesSeries = [
    { name: "Sales", colour: "sales", values: overTime((it) => it.in - it.top_ups) },
    { name: "Refunds", colour: "refunds", values: overTime((it) => -it.out) },
  ];
  const takingsSeries = METHODS.filter(([method]) => method !== "wallet").map(([method, name]) => ({
    name,
    colour: method,
    values: overTime((it) => (it.method === method ? it.in - it.out : 0)),
  }));
  const byMethod = METHODS.map(([method, name]) => {
    const own = items.filter((it) => it.method === method);
    const [received, returned] = [sum(own, (it) => it.in), sum(own, (it) => it.out)];
    return [name, money(received), money(returned), money(received - returned)];
  });
  return [
    figures({
      Sales: money(sold),
      Refunds: money(out),
      "Net sales": money(sold - out),
      "Wallet top-ups": money(top_ups),
    }),
    h(
      "div",
      { class: "halves" },
      card(
        "Sales over time",
        hint("Paid for orders, by any method."),
        ...chart(periods, salesSeries),
      ),
      card(
        "Takings over time",
        hint("Money that reached you, with top-ups and less refunds."),
        ...chart(periods, takingsSeries),
      ),
    ),
    card(
      "By method",
      table(["Method", "In", "Out", "Net"], byMethod),
      hint("Wallet payments are money that you had already."),
    ),
  ];
}
