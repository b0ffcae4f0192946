// The latest events, from the feed that only dev has.

/** @import { Published } from "../dev.js" */
import { events } from "../dev.js";
import { card, h, hint, show } from "../dom.js";
import { every } from "../tasks.js";
import { clock, money } from "../words.js";

const EVENTS_SHOWN = 6;

/** @param {AbortSignal} signal */
export function feed(signal) {
  const list = h("ul", { class: "rows" });
  /** @type {Published[]} */
  let latest = [];
  let after = 0;
  every(1000, signal, async () => {
    const page = await events(after);
    after = page.next;
    latest = [...page.items.reverse(), ...latest].slice(0, EVENTS_SHOWN);
    const rows = latest.map(({ type, time, detail }) => {
      const amount = detail.total ?? detail.amount;
      const facts = [detail.customer ?? detail.id, amount !== undefined && money(amount)];
      return h(
        "li",
        {},
        h("div", {}, h("code", {}, type), h("small", {}, facts.filter(Boolean).join(" · "))),
        h("small", {}, clock(time)),
      );
    });
    show(list, ...rows);
  });
  return card("Live events", hint("Each change, as EventBridge would get it."), list);
}
