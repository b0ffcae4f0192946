// What a crowd can be sent at. Each run sets up a listing or wallet of its own through the API.

/** @import { Listing } from "./api.js" */
import { STAMPEDE_GROUP } from "./catalog.js";
import { path } from "./client.js";
import { operator } from "./dev.js";
import { money, number } from "./words.js";

/**
 * @typedef {object} Stage
 * @property {Omit<import("./dev.js").Crowd, "size">} crowd
 * @property {number} winners How many of the requests must take effect.
 * @property {() => Promise<Finding>} inspect Reads back what is left.
 *
 * @typedef {{good: boolean, text: string}} Finding
 * @typedef {{name: string, promise: string, stage: (id: string, size: number) => Promise<Stage>}} Scenario
 */

const [UNITS, PRICE, SPENDS] = [50, 500, 100];

/** @type {[Scenario, ...Scenario[]]} */
export const SCENARIOS = [
  {
    name: "One seat",
    promise: "Everyone wants the same seat. Exactly one may get it.",
    stage(id, size) {
      const sections = [{ name: "Stalls", price: PRICE, rows: [{ name: "A", seats: ["1"] }] }];
      const seats = [{ section: "Stalls", row: "A", seat: "1" }];
      return sale(id, size, 1, { kind: "seats", name: "Stampede seat", sections }, { seats });
    },
  },
  {
    name: "A drop",
    promise: `There are ${UNITS} units. None may be oversold, and none left over.`,
    stage(id, size) {
      /** @type {Listing} */
      const listing = { kind: "stock", name: "Stampede drop", price: PRICE, quantity: UNITS };
      return sale(id, size, UNITS, listing, { quantity: 1 });
    },
  },
  {
    name: "One wallet",
    promise: `It can pay for ${SPENDS} of the spends. It may never go below zero.`,
    stage: (id, size) => spending(id, Math.min(size, SPENDS)),
  },
  {
    name: "A double click",
    promise: "One spend is sent again and again. It may be charged only once.",
    stage: (id) => spending(id, 1, "the-same-key"),
  },
];

/**
 * @param {string} id @param {number} size @param {number} capacity
 * @param {Listing} listing @param {object} line @returns {Promise<Stage>}
 */
async function sale(id, size, capacity, listing, line) {
  await operator.putListing(id, { ...listing, group: STAMPEDE_GROUP });
  const winners = Math.min(size, capacity);
  return {
    crowd: { path: "/reservations", body: { lines: [{ listing: id, ...line }] } },
    winners,
    async inspect() {
      const { available } = await operator.availability(id);
      const text = `The listing has ${number(available)} of ${number(capacity)} left.`;
      return { good: available === capacity - winners, text };
    },
  };
}

/** @param {string} caller @param {number} winners @param {string} [key] @returns {Promise<Stage>} */
async function spending(caller, winners, key) {
  const funds = SPENDS * PRICE;
  await operator.charge(caller, funds);
  return {
    crowd: { path: path`/wallets/${caller}/spend`, body: { amount: PRICE }, caller, key },
    winners,
    async inspect() {
      const { balance } = await operator.wallet(caller);
      const text = `The wallet went from ${money(funds)} to ${money(balance)}, at ${money(PRICE)} a spend.`;
      return { good: balance === funds - winners * PRICE, text };
    },
  };
}
