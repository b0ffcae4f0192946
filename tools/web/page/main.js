// Shows the view that the address names.

import { buy } from "./buy/view.js";
import { stampede } from "./stampede.js";
import { notices, succession } from "./tasks.js";

const VIEWS = new Map([
  ["#buy", buy],
  ["#stampede", stampede],
]);
const nextView = succession();

function route() {
  const name = VIEWS.has(location.hash) ? location.hash : "#buy";
  for (const link of document.querySelectorAll("nav a")) {
    link.ariaCurrent = link.getAttribute("href") === name ? "page" : null;
  }
  document.querySelector("main")?.replaceChildren(...(VIEWS.get(name) ?? buy)(nextView()));
}

document.body.append(notices);
addEventListener("hashchange", route);
route();
