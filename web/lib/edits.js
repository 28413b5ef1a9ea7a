// Carries what was typed or chosen, but not yet sent, over to a page that is drawn anew.

/** @typedef {HTMLInputElement | HTMLSelectElement | HTMLTextAreaElement} Control */
/** @typedef {{ key: string, value: string }} Edit */

/** Controls outside a form keep their value in the address. @param {Element} root @returns {Control[]} */
const controlsIn = (root) => [
  .../** @type {NodeListOf<Control>} */ (
    root.querySelectorAll("form input, form select, textarea")
  ),
];

/** The value that the page gave it. @param {Control} control */
function initialValueOf(control) {
  if (!(control instanceof HTMLSelectElement)) return control.defaultValue;
  const options = [...control.options];
  return (options.find((option) => option.defaultSelected) ?? options[0])?.value;
}

/** Equal on both pages, unless the new page gives the control another value. @param {Control} control */
const keyOf = (control) =>
  JSON.stringify([
    control.form?.ariaLabel,
    control.name || control.ariaLabel || control.labels?.[0]?.firstChild?.textContent,
    initialValueOf(control),
  ]);

/** @type {WeakSet<HTMLFormElement>} */
const sent = new WeakSet();

/** @param {HTMLFormElement} form */
export const forgetEdits = (form) => sent.add(form);

/** @param {Element} root @returns {Edit[]} */
export const editsIn = (root) =>
  controlsIn(root)
    .filter(({ form }) => !form || !sent.has(form))
    .filter((control) => control.value !== initialValueOf(control))
    .map((control) => ({ key: keyOf(control), value: control.value }));

/** @param {Element} root @param {Edit[]} edits */
export function restoreEdits(root, edits) {
  for (const { key, value } of edits) {
    // One choice can bring in further controls, so each is looked for anew.
    const control = controlsIn(root).find((one) => keyOf(one) === key);
    if (!control || control.value === value) continue;
    control.value = value;
    control.dispatchEvent(new Event("change"));
  }
}
