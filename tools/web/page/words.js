// Money, dates, lines and refusals as people say them.

/** @import { Fee, Line, LineRequest, Problem, Rate, Seat, Voucher } from "./api.js" */
import { NoAnswer, Refusal } from "./client.js";

// ISO 4217's minor units. Intl's differ for currencies whose smallest coins are out of use.
const NO_DECIMALS = /BIF|CLP|DJF|GNF|ISK|JPY|KMF|KRW|PYG|RWF|UGX|VND|VUV|XAF|XOF|XPF/i;
const THREE_DECIMALS = /BHD|IQD|JOD|KWD|LYD|OMR|TND/i;

const days = new Intl.DateTimeFormat("en", { month: "short", day: "numeric", timeZone: "UTC" });
const lists = new Intl.ListFormat("en");

/** @type {Intl.NumberFormatOptions} */
let cash = {};
export let currency = "";
export let decimals = 0;

/** Call this before showing any money. @param {string} code */
export function useCurrency(code) {
  currency = code;
  decimals = NO_DECIMALS.test(code) ? 0 : THREE_DECIMALS.test(code) ? 3 : 2;
  cash = {
    style: "currency",
    currency,
    minimumFractionDigits: decimals,
    maximumFractionDigits: decimals,
  };
}

/** The names of the listings that have been read, by id. @type {Map<string, string>} */
export const names = new Map();

/** @param {string} listing */
export const nameOf = (listing) => names.get(listing) ?? listing;

/** "Winter gala (child)". @param {Line | LineRequest} line */
export const titleOf = ({ listing, rate }) => nameOf(listing) + (rate ? ` (${rate})` : "");

/** @param {number} minorUnits */
export const money = (minorUnits) =>
  (minorUnits / 10 ** decimals).toLocaleString("en", cash).replace("-", "−");

/** "₩1.5M". @param {number} minorUnits */
export const roughMoney = (minorUnits) =>
  (minorUnits / 10 ** decimals)
    .toLocaleString("en", {
      style: "currency",
      currency,
      notation: "compact",
      maximumSignificantDigits: 3,
    })
    .replace("-", "−");

/** @param {number} value */
export const number = (value) => Math.round(value).toLocaleString("en");

/** @param {number} value @param {string} noun */
export const count = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;

/** @param {string} night */
export const day = (night) => days.format(new Date(night));

/** @param {string} time */
export const clock = (time) => new Date(time).toLocaleTimeString("en", { hourCycle: "h23" });

/** @param {string} time */
export const moment = (time) =>
  new Date(time).toLocaleString("en", {
    dateStyle: "medium",
    timeStyle: "short",
    hourCycle: "h23",
  });

/** @param {Seat} seat */
export const seatName = ({ section, row, seat }) => `${section}, row ${row}, seat ${seat}`;

/** "Stalls, row A, seats 1 and 2; Circle, row B, seat 7". @param {Seat[]} seats */
export function seatNames(seats) {
  const rows = Map.groupBy(seats, ({ section, row }) => `${section}, row ${row}`);
  const names = [...rows].map(([row, inRow]) => {
    const labels = lists.format(inRow.map((it) => it.seat));
    return `${row}, ${inRow.length === 1 ? "seat" : "seats"} ${labels}`;
  });
  return names.join("; ");
}

/** @param {Line | LineRequest} line */
export function units({ seats, check_in, check_out, ...line }) {
  const quantity = line.quantity ?? 1;
  if ("voucher" in line) return "Voucher";
  if (seats) return seatNames(seats);
  if (check_in && check_out) {
    return `${count(quantity, "room")}, ${day(check_in)} to ${day(check_out)}`;
  }
  return count(quantity, "unit");
}

/** "50% off". @param {Rate | Voucher} terms */
export function reduction({ percent_off, amount_off }) {
  if (percent_off) return `${percent_off}% off`;
  return amount_off ? `${money(amount_off)} off` : "no discount";
}

/** "booking ₩2,000". @param {Fee} fee */
export const feeName = ({ name, amount, percent }) =>
  `${name} ${percent ? `${percent}%` : money(amount ?? 0)}`;

/** What its amount is made of. @param {Line} line */
export function priceParts({ rate, discount, fees }) {
  const parts = [
    rate && `${rate} rate`,
    discount && `${money(discount)} off`,
    fees && `${money(fees)} in fees`,
  ];
  return parts.filter((it) => typeof it === "string");
}

/** @param {string} text */
export const capitalised = (text) => text.charAt(0).toUpperCase() + text.slice(1);

/** What the user got wrong, in a sentence for them. */
export class Mistake extends Error {}

/** @param {unknown} error */
export function explain(error) {
  if (error instanceof Mistake) return error.message;
  if (error instanceof Refusal) return refusal(error.problem);
  if (error instanceof NoAnswer) {
    return "Holdfast is not answering. It is safe to try again: nothing will happen twice.";
  }
  return `Something went wrong on this page. ${error}`;
}

/** @param {Problem} problem */
function refusal({ code, detail, seats, nights, available, opens_at, ...facts }) {
  const name = nameOf(facts.listing ?? "");
  switch (code) {
    case "unavailable":
      if (seats) return `Someone else got there first: ${seatNames(seats)}.`;
      if (nights) return `${name} is full on ${lists.format(nights.map(day))}.`;
      if (!available) return `Sorry, nothing is left of ${name} that fits.`;
      return `${name} cannot fit that: it has ${number(available)} left. Try fewer.`;
    case "insufficient_balance":
      return `That costs ${money(facts.required ?? 0)}, and the wallet has ${money(facts.balance ?? 0)}. Top up first.`;
    case "limit_reached":
      return `${name} is limited to ${facts.limit} per customer.`;
    case "not_on_sale":
      if (opens_at) return `${name} goes on sale on ${new Date(opens_at).toLocaleString("en")}.`;
      break;
    case "hold_expired":
      return "The hold ran out, so nothing was charged. Please choose again.";
    case "price_changed":
      if (facts.total === undefined) return "The amount has changed, so nothing was done.";
      return `The total is now ${money(facts.total)}, so nothing was charged.`;
    case "version_mismatch":
      return "That was changed meanwhile, so nothing was done. Check it and try again.";
  }
  return `${capitalised(detail)}.`;
}
