// Helpers that build DOM elements. Strings always become text nodes, so no name in a profile can inject markup.

/** @typedef {Node | string | null | undefined | false} Child */

/**
 * Creates an element. Children that are null, undefined or false are left out.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string | Record<string, any>} [attributes] A string is the class. Functions are listeners.
 * @param {...(Child | Child[])} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function el(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(typeof attributes === "string" ? { class: attributes } : attributes)) {
    if (typeof value === "function") element.addEventListener(name.slice(2), value);
    else if (name === "style") for (const key in value) element.style.setProperty(key, value[key]);
    else if (value !== false && value != null) element.setAttribute(name, value === true ? "" : value);
  }
  fill(element, ...children);
  return element;
}

/**
 * Replaces an element's children.
 * @param {Element} element
 * @param {...(Child | Child[])} children
 */
export function fill(element, ...children) {
  element.replaceChildren(...children.flat().flatMap((child) => (child ? [child] : [])));
}

/**
 * @param {string} label
 * @param {() => unknown} onclick
 * @param {Record<string, any>} [attributes]
 */
export function button(label, onclick, attributes = {}) {
  return el("button", { type: "button", onclick, ...attributes }, label);
}

/**
 * A menu with a label. A value that is not among the choices is added to them.
 * @param {string} label
 * @param {[value: string, text: string][]} choices
 * @param {string} value
 * @param {(value: string) => void} onChange
 */
export function menu(label, choices, value, onChange) {
  const all = choices.some(([known]) => known === value) ? choices : [...choices, [value, value]];
  const select = el(
    "select",
    { "aria-label": label, onchange: () => onChange(select.value) },
    all.map(([choice, text]) => el("option", { value: choice, selected: choice === value }, text)),
  );
  return el("label", "menu", el("span", {}, label), select);
}

/**
 * What a pane shows in place of data.
 * @param {string} title
 * @param {...Child} details
 */
export function notice(title, ...details) {
  return el(
    "div",
    "notice",
    el("strong", {}, title),
    details.map((detail) => el("p", {}, detail)),
  );
}

/** @param {unknown} error */
export function messageOf(error) {
  const text = error instanceof Error ? error.message : String(error);
  return text.charAt(0).toUpperCase() + text.slice(1);
}

/** A container whose content is fetched. It is rebuilt only when its dependencies change, and shows any error in place. */
export class Slot {
  /** @param {string | Record<string, any>} attributes */
  constructor(attributes) {
    this.element = el("div", attributes);
    this.key = "";
    this.latestRequest = 0; // the answers to earlier ones are dropped
  }

  /**
   * @param {unknown} dependencies
   * @param {() => Promise<Child | Child[]>} make
   */
  async show(dependencies, make) {
    const key = JSON.stringify(dependencies);
    if (key === this.key) return;
    this.key = key;
    const request = ++this.latestRequest;
    this.element.setAttribute("aria-busy", "true");
    const content = await make().catch((error) => {
      const failure = notice(
        "This could not be shown",
        messageOf(error),
        button("Try again", () => {
          this.key = "";
          void this.show(dependencies, make);
        }),
      );
      failure.setAttribute("role", "alert");
      return failure;
    });
    if (request !== this.latestRequest) return;
    fill(this.element, content);
    this.element.removeAttribute("aria-busy");
    this.element.querySelector("[data-reveal]")?.scrollIntoView({ block: "center" });
  }
}
