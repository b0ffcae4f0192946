// What only `holdfast dev` has: names for tokens, the event feed, crowds and the audit.

import { Holdfast, NoAnswer, Refusal } from "./client.js";

/**
 * @typedef {{id?: string, customer?: string, total?: number, amount?: number}} Detail
 * @typedef {{sequence: number, type: string, time: string, detail: Detail}} Published
 * @typedef {{size: number, path: string, body?: object, caller?: string, key?: string}} Crowd
 * @typedef {{status: number, code: string?, replayed: boolean, tries: number, ms: number}} Outcome
 * @typedef {{item: string, problem: string}} Fault
 * @typedef {{clean: boolean, items: number, fault_count: number, faults: Fault[]}} Audit
 */

/** The latest writes, newest first. @type {{request: string, status: number, ms: number}[]} */
export const writes = [];

/** @type {typeof fetch} */
async function recordingFetch(url, options) {
  const began = performance.now();
  const response = await fetch(url, options);
  if (options?.method !== "GET") {
    const ms = performance.now() - began;
    writes.unshift({ request: `${options?.method} ${url}`, status: response.status, ms });
    writes.splice(4);
  }
  return response;
}

/** Locally a token is the caller's name, sent as UTF-8. @param {string} name */
export function clientFor(name) {
  const token = String.fromCharCode(...new TextEncoder().encode(name));
  return new Holdfast({ token: () => token, fetch: recordingFetch });
}

export const operator = clientFor("operator");

/** @param {string} url @param {RequestInit} [options] */
async function call(url, options) {
  const response = await fetch(url, options).catch(() => Promise.reject(new NoAnswer(url)));
  if (!response.ok) throw new Refusal(await response.json());
  return response;
}

/** @param {number} after @returns {Promise<{items: Published[], next: number}>} */
export async function events(after) {
  return (await call(`/dev/events?after=${after}`)).json();
}

/** @returns {Promise<Audit>} */
export async function audit() {
  return (await call("/dev/audit")).json();
}

/** Sends a crowd, and reports outcomes as they arrive.
 * @param {Crowd} crowd @param {(outcomes: Outcome[]) => void} [report] */
export async function sendCrowd(crowd, report) {
  const headers = { "Content-Type": "application/json" };
  const { body } = await call("/dev/crowd", {
    method: "POST",
    headers,
    body: JSON.stringify(crowd),
  });
  const reader = body?.pipeThrough(new TextDecoderStream()).getReader();
  let unfinished = "";
  for (let chunk = await reader?.read(); chunk?.value; chunk = await reader?.read()) {
    const lines = (unfinished + chunk.value).split("\n");
    unfinished = lines.pop() ?? "";
    report?.(lines.map((line) => JSON.parse(line)));
  }
}
