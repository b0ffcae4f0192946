// What the shop knows about the deployment: its currency and its listings.

/** @import { Listing } from "./client.js" */
import { all } from "./client.js";
import { operator } from "./dev.js";
import { names, useCurrency } from "./words.js";

/** Each stampede gets a listing of its own in this group, which the shop leaves out. */
export const STAMPEDE_GROUP = "stampede";

useCurrency((await operator.health()).currency);

/** Those that the shop sells. */
export async function loadListings() {
  const listings = await all((cursor) => operator.listings({ limit: 200, cursor }));
  for (const { id, name } of listings) names.set(id, name);
  const rank = (/** @type {Listing} */ it) =>
    ["seats", "nights", "stock"].indexOf(it.kind) + (queueOf(it) ? 3 : 0);
  const sold = listings.filter((it) => it.kind !== "pool" && it.group !== STAMPEDE_GROUP);
  return sold.sort((a, b) => rank(a) - rank(b));
}

/** @param {Listing} listing */
export function queueOf({ admission }) {
  return admission?.mode === "open" ? undefined : admission?.mode;
}
