// Signs in, then shows the view that the address names, among those that the role allows.

/** @import { Permission } from "../api.js" */
/** @import { Child } from "../dom.js" */
import { NoAnswer, Refusal } from "../client.js";
import { button, card, h, hint } from "../dom.js";
import { attempt, notices, succession } from "../tasks.js";
import { capitalised, explain } from "../words.js";
import { closeDialogs } from "./dialog.js";
import { door } from "./door/view.js";
import { listingList } from "./listings/list.js";
import { listingPage } from "./listings/listing.js";
import { orderPage } from "./orders/order.js";
import { orderSearch } from "./orders/search.js";
import { sales } from "./sales/view.js";
import { connect, localToken, may, me, settings, signIn } from "./stack.js";

/** @typedef {(signal: AbortSignal, id: string) => HTMLElement[]} View */

/** `#name` shows `all`, and `#name/ID` shows `one`.
 * @type {{name: string, needs: Permission, all: View, one?: View}[]} */
const SECTIONS = [
  { name: "orders", needs: "read_customers", all: orderSearch, one: orderPage },
  { name: "listings", needs: "read_listings", all: listingList, one: listingPage },
  { name: "sales", needs: "read_sales", all: sales },
  { name: "door", needs: "redeem", all: door, one: door },
];
const nextView = succession();

/** @param {string} selector @param {Child[]} children */
function fill(selector, ...children) {
  document.querySelector(selector)?.replaceChildren(...h("div", {}, ...children).childNodes);
}

/** @param {Child[]} children */
function showView(...children) {
  closeDialogs();
  fill("main", ...children);
  scrollTo(0, 0);
}

function route() {
  const [name, id = ""] = location.hash.slice(1).split("/");
  const allowed = SECTIONS.filter((it) => may(it.needs));
  const named = allowed.find((it) => it.name === name);
  const section = named ?? allowed[0];
  if (!section) {
    const advice = `Ask an operator to give ${me.id} a role, then sign in again.`;
    return gate("You have no staff role", advice);
  }
  const links = allowed.map((it) =>
    h("a", { href: `#${it.name}`, "aria-current": it === section && "page" }, capitalised(it.name)),
  );
  fill("nav", ...(links.length > 1 ? links : []));
  const view = (id && named?.one) || section.all;
  showView(...view(nextView(), named ? decodeURIComponent(id) : ""));
}

/** Takes the place of the whole console. @param {string} title @param {string} text @param {Child} [action] */
function gate(title, text, action) {
  removeEventListener("hashchange", route);
  nextView();
  fill("nav");
  showView(h("div", { class: "gate" }, card(title, hint(text), action)));
}

/** @param {string} text */
function askToSignIn(text) {
  fill(".account");
  gate(
    "Staff sign-in",
    text,
    button("Sign in", () => attempt(async () => signIn?.begin()), "primary"),
  );
}

function showAccount() {
  if (signIn) {
    const who = h("p", {}, h("strong", {}, signIn.name), h("small", {}, me.roles.join(", ")));
    return fill(
      ".account",
      who,
      button("Sign out", () => signIn?.end()),
    );
  }
  const options = settings.local_tokens.map((it) => new Option(it, it, false, it === localToken));
  const role = h("select", { "aria-label": "Role" }, ...options);
  role.onchange = () => {
    sessionStorage.setItem("role", role.value);
    location.reload();
  };
  fill(".account", settings.api === null && h("a", { href: "/" }, "Demo shop"), role);
}

/** @param {unknown} error */
function reasonFor(error) {
  if (error instanceof NoAnswer) {
    return `There is no answer, or ${location.origin} is not among the origins that may call.`;
  }
  if (error instanceof Refusal && error.problem.status === 401) {
    return "The API does not take this sign-in's token. Check the stack's issuer and audience.";
  }
  return explain(error);
}

async function start() {
  // A static host may send no header that forbids framing.
  if (window.top !== window)
    return gate("Open the console by itself", "It does not run in a frame.");
  if (!isSecureContext)
    return gate("The console needs HTTPS", "Serve it over HTTPS, or on localhost.");
  try {
    await signIn?.finish();
  } catch (error) {
    return askToSignIn(reasonFor(error));
  }
  if (signIn && !signIn.name) return askToSignIn("Orders, listings, sales and the door.");

  signIn?.addEventListener("ended", () => askToSignIn("Your sign-in has ended."));
  try {
    await connect();
  } catch (error) {
    if (signIn && !signIn.name) return;
    showAccount();
    return gate(
      "Cannot use the API",
      reasonFor(error),
      button("Try again", () => location.reload()),
    );
  }
  showAccount();
  addEventListener("hashchange", route);
  route();
}

document.body.append(notices);
start();
