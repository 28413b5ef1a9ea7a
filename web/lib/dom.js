// Building nodes. A string is always text, so nothing that a user named can become markup.

/** @typedef {Node | string | number | null | undefined | false} Leaf */
/** @typedef {Leaf | Leaf[] | (Leaf | Leaf[])[]} Child */
/** @typedef {Record<string, string | number | boolean | null | undefined | ((event: any) => void)>} Attributes */

/**
 * Absent and false children are left out, so that `condition && node` reads as it should.
 * @param {Child[]} children
 */
const toNodes = (children) =>
  children
    .flat(2)
    .filter((child) => child !== null && child !== undefined && child !== false)
    .map((child) => (child instanceof Node ? child : String(child)));

/**
 * @template {HTMLElement | SVGElement} E
 * @param {E} element
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name.replace(/^on/, ""), value);
    else if (value === true) element.setAttribute(name, "");
    else if (value || value === 0 || value === "") element.setAttribute(name, String(value));
  }
  element.append(...toNodes(children));
  return element;
}

/**
 * An attribute whose value is a function, such as `onclick`, becomes a listener.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
export const el = (tag, attributes = {}, ...children) =>
  fill(document.createElement(tag), attributes, children);

/**
 * @param {keyof SVGElementTagNameMap} tag
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
export const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/**
 * Replaces an element's content. Tables stay scrolled as they were, and keyboard focus moves to
 * the same control in the new content.
 * @param {Element} parent
 * @param {Child[]} children
 */
export function replace(parent, ...children) {
  const focused = parent.contains(document.activeElement) ? document.activeElement : null;
  const tables = () => [...parent.querySelectorAll(".table")];
  const scrolled = new Map(tables().map((table) => [table.ariaLabel, table.scrollLeft]));
  parent.replaceChildren(...toNodes(children));
  for (const table of tables()) table.scrollLeft = scrolled.get(table.ariaLabel) ?? 0;
  if (!focused || focused.isConnected) return;
  const controls = [...parent.querySelectorAll("a, button, select, input, [tabindex]")];
  /** @param {Element} node */
  const nameOf = (node) => node.getAttribute("name") ?? node.ariaLabel ?? node.textContent;
  const twin =
    controls.find((node) => node.isEqualNode(focused)) ??
    controls.find((node) => node.tagName === focused.tagName && nameOf(node) === nameOf(focused));
  if (twin instanceof HTMLElement) twin.focus({ preventScroll: true });
}
