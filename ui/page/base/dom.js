// Making elements. Strings only ever become text nodes and attribute values, never markup.

/** @typedef {Record<string, string | number | boolean | undefined | ((event: any) => unknown)>} Attributes */
/** @typedef {Node | string | false | undefined} Child */

/**
 * A function is a listener, as in `onclick`; false and undefined remove the attribute.
 * @template {Element} T
 * @param {T} element @param {Attributes} attributes
 */
export function set(element, attributes) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name.slice(2), value);
    else if (value === false || value === undefined) element.removeAttribute(name);
    else element.setAttribute(name, value === true ? "" : String(value));
  }
  return element;
}

/**
 * @template {Element} T
 * @param {T} element @param {Child[]} children
 */
export function fill(element, ...children) {
  element.replaceChildren();
  for (const child of children) if (child) element.append(child);
  return element;
}

/**
 * @template {keyof HTMLElementTagNameMap} K
 * @param {K} tag @param {Attributes} attributes @param {Child[]} children
 */
export function el(tag, attributes = {}, ...children) {
  return fill(set(document.createElement(tag), attributes), ...children);
}

/** @param {string} tag @param {Attributes} attributes @param {Child[]} children */
export function svgEl(tag, attributes = {}, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  return fill(set(element, attributes), ...children);
}

/** @param {string} id */
export function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/** @param {Child} label @param {(event: MouseEvent) => unknown} onclick @param {Attributes} more */
export function button(label, onclick, more = {}) {
  return el("button", { type: "button", onclick, ...more }, label);
}

/** @param {string} label @param {(value: string) => void} choose @param {Attributes} more */
export function select(label, choose, more = {}) {
  const element = el("select", { "aria-label": label, title: label, ...more });
  return set(element, { onchange: () => choose(element.value) });
}

/**
 * A `value` that is none of the choices, as from an old link, is added to them.
 * @param {HTMLSelectElement} element @param {string[][]} choices each a value, a text, and
 * perhaps the heading of a group
 * @param {string} value
 */
export function setChoices(element, choices, value) {
  const all = choices.some(([known]) => known === value) ? choices : [...choices, [value, value]];
  const key = JSON.stringify(all);
  if (shownChoices.get(element) !== key)
    // replacing them would close an open list
    fill(element, ...optionsOf(all));
  shownChoices.set(element, key);
  element.value = value;
}

/** @param {string[][]} choices */
function optionsOf(choices) {
  /** @param {string | undefined} heading */
  const under = (heading) =>
    choices
      .filter((choice) => choice[2] === heading)
      .map(([value, text]) => el("option", { value }, text));
  return [...new Set(choices.map((choice) => choice[2]))].flatMap((label) =>
    label
      ? [el("optgroup", { label }, ...under(label))]
      : /** @type {HTMLElement[]} */ (under(label)),
  );
}

/** @type {WeakMap<HTMLSelectElement, string>} */
const shownChoices = new WeakMap();

/** @param {string} label @param {Attributes} more */
export function textInput(label, more = {}) {
  return el("input", { "aria-label": label, spellcheck: "false", autocomplete: "off", ...more });
}

/** Leaves alone what is being typed. @param {HTMLInputElement} input @param {string} value */
export function setValue(input, value) {
  if (input.dataset.shown !== value && input.value !== value) input.value = value;
  input.dataset.shown = value;
}

/** @param {string} label @param {Child} control */
export function field(label, control) {
  return el("label", { class: "field" }, el("span", {}, label), control);
}

/**
 * A button, and the popover beneath it, whose content is made anew each time that it opens.
 * @param {string} label @param {(close: () => void) => Child[]} content @param {Attributes} more
 */
export function menu(label, content, more = {}) {
  const popover = el("div", { popover: true, class: "menu" });
  const opener = el("button", { type: "button", class: "opener", ...more }, label);
  opener.popoverTargetElement = popover;
  popover.addEventListener("beforetoggle", (event) => {
    if (event.newState !== "open") return;
    fill(popover, ...content(() => popover.hidePopover()));
    const { left, bottom } = opener.getBoundingClientRect();
    popover.style.top = `${bottom + 4}px`;
    popover.style.left = `max(4px, min(${left}px, 100vw - var(--menu-width) - 4px))`;
  });
  return { opener, root: el("span", { class: "group" }, opener, popover) };
}

/** A modal dialog, which is gone once it closes. @param {(close: () => void) => Child[]} content */
export function showDialog(content) {
  const dialog = document.body.appendChild(el("dialog"));
  set(fill(dialog, ...content(() => dialog.close())), {
    onclose: () => dialog.remove(),
  }).showModal();
}
