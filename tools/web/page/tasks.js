// Running what the user asks for, and what keeps the page fresh, and saying how it went.

import { Refusal, sleep } from "./client.js";
import { h } from "./dom.js";
import { explain, Mistake } from "./words.js";

const NOTICE_MS = 7000;

export const notices = h("div", { class: "notices", role: "status" });

/** @param {string} sentence @param {"good" | "bad"} tone */
export function notify(sentence, tone) {
  const notice = h("p", { class: `mark ${tone}` }, sentence);
  notices.replaceChildren(notice);
  setTimeout(() => notice.remove(), NOTICE_MS);
}

/** @param {unknown} error */
export function complain(error) {
  notify(explain(error), "bad");
  if (!(error instanceof Refusal || error instanceof Mistake)) console.error(error);
}

/** Runs an action, and shows the sentence that it returns or the reason why it failed.
 * @param {() => Promise<unknown>} action */
export async function attempt(action) {
  try {
    const sentence = await action();
    if (typeof sentence === "string") notify(sentence, "good");
  } catch (error) {
    complain(error);
  }
}

/** Repeats a task while the page is in view, and never two at once.
 * @param {number} pauseMs @param {AbortSignal} signal @param {() => unknown} task */
export async function every(pauseMs, signal, task) {
  while (!signal.aborted) {
    try {
      await task();
    } catch (error) {
      complain(error);
    }
    do await sleep(pauseMs);
    while (document.hidden && !signal.aborted);
  }
}

/** Each call of the result ends the signal of the call before, as the end of `parent` does.
 * @param {AbortSignal[]} parent */
export function succession(...parent) {
  let current = new AbortController();
  return () => {
    current.abort();
    current = new AbortController();
    return AbortSignal.any([current.signal, ...parent]);
  };
}
