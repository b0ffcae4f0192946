// The door: choosing what is being let into, then scanning passes by camera or hand scanner.

/** @import { Verdict } from "./verdict.js" */
import { path } from "../../client.js";
import { button, card, field, form, h, hint, show, titled } from "../../dom.js";
import { attempt, succession } from "../../tasks.js";
import { clock, Mistake, moment, nameOf } from "../../words.js";
import { heading, textInput } from "../parts.js";
import { api, ifFound, listing, listings } from "../stack.js";
import { watch } from "./camera.js";
import { admitted, CHECKING, panel, READY, refused, undone } from "./verdict.js";

/** A welcome must be gone before the next person steps up. A refusal stays until the next scan. */
const WELCOME_MS = 4000;
/** The camera sees a pass many times. It counts again once it has been out of sight this long. */
const OUT_OF_SIGHT_MS = 3000;
const SCANS_SHOWN = 5;

/** @param {AbortSignal} signal @param {string} id */
export function door(signal, id) {
  return id ? [scanner(signal, id)] : chooser();
}

function chooser() {
  const list = h("section", { class: "card flush", "aria-label": "Listings" });
  const id = textInput({ required: true });
  attempt(async () => {
    const { items } = await listings({ limit: 200 });
    const rows = items
      .filter((it) => it.kind !== "pool" && !it.voucher)
      .map(({ id, name, starts_at }) =>
        h(
          "a",
          { class: "record lone", href: path`#door/${id}` },
          titled(name, starts_at ? moment(starts_at) : id),
        ),
      );
    show(list, ...rows);
  });
  const open = () => location.assign(path`#door/${id.value.trim()}`);
  const other = form(
    open,
    h("div", { class: "grow" }, field("Another listing's id", id)),
    h("button", {}, "Open"),
  );
  return [h("div", { class: "stack door" }, heading([h("h1", {}, "Which door?")]), list, other)];
}

/** @param {AbortSignal} signal @param {string} id */
function scanner(signal, id) {
  const title = h("h1", {}, nameOf(id));
  const screen = h("div", { role: "alert" }, panel(READY));
  const history = h("ul", { class: "rows" });
  const code = textInput({ enterkeyhint: "go" });
  /** Newest first. @type {{verdict: Verdict, time: string, code?: string}[]} */
  let scans = [];
  let turn = Promise.resolve();
  let timer = 0;

  /** One at a time, so that each has its own verdict. @param {string} code @param {boolean} [undo] */
  function scan(code, undo) {
    turn = turn.then(async () => {
      clearTimeout(timer);
      screen.replaceChildren(panel(CHECKING));
      const verdict = await api.scan(id, { code, undo }).then(undo ? undone : admitted, refused);
      const isIn = verdict.tone === "go";
      screen.replaceChildren(panel(verdict));
      navigator.vibrate?.(isIn ? 80 : [200, 80, 200]);
      if (isIn) timer = setTimeout(() => screen.replaceChildren(panel(READY)), WELCOME_MS);
      if (undo && verdict.tone === "idle")
        scans = scans.map((it) => (it.code === code ? { ...it, code: undefined } : it));
      scans = [
        { verdict, time: new Date().toISOString(), code: isIn ? code : undefined },
        ...scans,
      ].slice(0, SCANS_SHOWN);
      history.replaceChildren(...scans.map(row));
    });
  }

  /** @param {(typeof scans)[number]} past */
  function row({ verdict, time, code }) {
    const undo = code !== undefined && button("Undo", () => scan(code, true), "small");
    return h("li", {}, titled(verdict.word, verdict.detail), undo, h("small", {}, clock(time)));
  }

  // A hand scanner is a keyboard, so its typing must reach the field wherever the focus is.
  /** @param {KeyboardEvent} event */
  const redirect = ({ key, ctrlKey, metaKey }) =>
    /^\S$/.test(key) && !ctrlKey && !metaKey && code.focus({ preventScroll: true });
  addEventListener("keydown", redirect, { signal });
  function submit() {
    if (code.value.trim()) scan(code.value.trim());
    code.value = "";
  }

  attempt(async () => show(title, (await ifFound(listing(id)))?.name ?? `No listing ${id}`));
  return h(
    "div",
    { class: "stack door" },
    h("div", { class: "spread" }, title, h("a", { href: "#door" }, "Another door")),
    screen,
    ...camera(signal, scan),
    form(
      submit,
      h("div", { class: "grow" }, field("Or use a hand scanner, or type the code", code)),
      h("button", {}, "Check"),
    ),
    card("Latest scans", history, hint("Undo lets a pass be scanned again.")),
  );
}

/** @param {AbortSignal} signal @param {(code: string) => void} scan */
function camera(signal, scan) {
  const video = h("video", { playsinline: true, hidden: true });
  const toggle = button(
    "Start the camera",
    () => (video.hidden ? attempt(start) : nextWatch()),
    "primary tall",
  );
  const nextWatch = succession(signal);
  /** When each code was last in sight. @type {Map<string, number>} */
  const seen = new Map();

  /** @param {string} code */
  function see(code) {
    const now = performance.now();
    if (code && !seen.has(code)) scan(code);
    seen.set(code, now);
    for (const [old, at] of seen) if (now - at > OUT_OF_SIGHT_MS) seen.delete(old);
  }

  async function start() {
    [video.hidden, video.muted, toggle.textContent] = [false, true, "Stop the camera"];
    const awake = navigator.wakeLock?.request().catch(() => undefined);
    try {
      await watch(video, nextWatch(), see);
    } catch (error) {
      if (!(error instanceof DOMException)) throw error;
      throw new Mistake(
        `The camera cannot be used (${error.message}). Allow it for this site, or use a hand scanner.`,
      );
    } finally {
      [video.hidden, toggle.textContent] = [true, "Start the camera"];
      (await awake)?.release();
    }
  }
  return [video, toggle];
}
