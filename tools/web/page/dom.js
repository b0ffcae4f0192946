// Building and updating elements. Text only ever becomes a text node, never markup.

/** @typedef {Node | string | false | undefined} Child */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, string | number | boolean | undefined | (() => unknown)>} attributes
 *   A function is an event handler, and `false` or `undefined` leaves the attribute out.
 * @param {Child[]} children
 */
export function h(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") Object.assign(element, { [name]: value });
    else if (value !== false && value !== undefined) element.setAttribute(name, String(value));
  }
  element.append(...children.filter((child) => child !== false && child !== undefined));
  return element;
}

/**
 * Makes `parent` show `children`, changing what is there in place so that focus and selection
 * outlive a refresh. A button is reused only for the same `data-key`, lest a key press meant for
 * one action land on another.
 * @param {Element} parent @param {Child[]} children
 */
export function show(parent, ...children) {
  const wanted = [...h("div", {}, ...children).childNodes];
  const present = [...parent.childNodes];
  for (const extra of present.slice(wanted.length)) extra.remove();
  wanted.forEach((next, index) => {
    const old = present[index];
    if (!old) parent.append(next);
    else if (old instanceof HTMLElement && next instanceof HTMLElement && alike(old, next)) {
      update(old, next);
    } else if (!old.isEqualNode(next)) old.replaceWith(next);
  });
}

/** @param {HTMLElement} old @param {HTMLElement} next */
function alike(old, next) {
  return old.tagName === next.tagName && old.dataset.key === next.dataset.key;
}

/** @param {HTMLElement} old @param {HTMLElement} next */
function update(old, next) {
  for (const name of old.getAttributeNames()) {
    if (!next.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of next.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  old.onclick = next.onclick;
  show(old, ...next.childNodes);
}

/** However often the result is called, it draws once before the next frame. @param {() => void} draw */
export function perFrame(draw) {
  let frame = 0;
  return () => {
    cancelAnimationFrame(frame);
    frame = requestAnimationFrame(draw);
  };
}

/** @param {string} label @param {() => unknown} onclick @param {string} [style] */
export function button(label, onclick, style) {
  return h("button", { type: "button", class: style, "data-key": label, onclick }, label);
}

/** @param {string} label @param {HTMLElement} control */
export function field(label, control) {
  return h("label", { class: "field" }, h("span", {}, label), control);
}

/** @param {() => unknown} submit @param {Child[]} children */
export function form(submit, ...children) {
  const element = h("form", { class: "controls" }, ...children);
  element.onsubmit = (event) => {
    event.preventDefault();
    submit();
  };
  return element;
}

/** @param {string} title @param {Child[]} children */
export function card(title, ...children) {
  return h("section", { class: "card", "aria-label": title }, h("h2", {}, title), ...children);
}

/** @param {string} text */
export function hint(text) {
  return h("p", { class: "hint" }, text);
}

/** @param {string} status */
export function badge(status) {
  return h("span", { class: "badge", "data-status": status }, status);
}

/** A heading, with a line under it. @param {Child} title @param {Child} [note] */
export function titled(title, note) {
  return h("div", {}, h("strong", {}, title), h("small", {}, note));
}

/** @param {string[]} headings @param {Child[][]} rows */
export function table(headings, rows) {
  const head = h("tr", {}, ...headings.map((it) => h("th", { scope: "col" }, it)));
  const body = rows.map((cells) => h("tr", {}, ...cells.map((it) => h("td", {}, it))));
  return h("table", {}, h("thead", {}, head), h("tbody", {}, ...body));
}
