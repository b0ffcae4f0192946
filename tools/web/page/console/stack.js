// The stack that this console is for, and what the person at it may do there.

/** @import { Me, Permission } from "../api.js" */
/** @import { Query } from "../client.js" */
/** @import { Provider } from "./sign-in.js" */
import { Holdfast, Refusal } from "../client.js";
import { names, useCurrency } from "../words.js";
import { SignIn } from "./sign-in.js";

/**
 * The `holdfast` command writes these into the page. `api` is null where dev serves it.
 * @type {{api: string?, sign_in: Provider?, local_tokens: string[]}}
 */
export const settings = JSON.parse(
  document.querySelector("meta[name=holdfast]")?.getAttribute("content") ?? "",
);

export const signIn = settings.sign_in && new SignIn(settings.sign_in);

/** Where there is no sign-in, a role's name is its token. */
export const localToken = sessionStorage.getItem("role") ?? "operator";

export const api = new Holdfast({
  url: settings.api ?? "",
  token: () => signIn?.token() ?? localToken,
});

/** @type {Me} */
export let me = { id: "", roles: [], permissions: [] };

export async function connect() {
  const [health, caller] = await Promise.all([api.health(), api.me()]);
  useCurrency(health.currency);
  me = caller;
}

/** This only hides what the API would refuse. @param {Permission} permission */
export const may = (permission) => me.permissions.includes(permission);

/** On their own orders, most staff are customers. @param {string} customer @param {Permission} permission */
export const mayFor = (customer, permission) =>
  may(permission) && (customer !== me.id || may("serve_self"));

/** A page of the listings that this person may see. @param {Query} query */
export async function listings(query) {
  const page = await (may("read_listings") ? api.staffListings(query) : api.listings(query));
  for (const { id, name } of page.items) names.set(id, name);
  return page;
}

/** @param {string} id */
export async function listing(id) {
  const found = await (may("read_listings") ? api.staffListing(id) : api.listing(id));
  names.set(id, found.name);
  return found;
}

/** @param {{listing: string}[]} lines */
export async function learnNames(lines) {
  const unknown = new Set(lines.map((it) => it.listing).filter((id) => !names.has(id)));
  await Promise.all([...unknown].map(listing));
}

/** Gives nothing in place of `not_found`. @template T @param {Promise<T>} read */
export function ifFound(read) {
  return read.catch((error) => {
    if (error instanceof Refusal && error.problem.code === "not_found") return undefined;
    throw error;
  });
}
