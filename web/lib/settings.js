// What the browser remembers. Keys carry the page's path, so that services behind one proxy do
// not share a token. Where storage is forbidden, settings last until the page is closed.

/** @type {Map<string, string | null>} */
const unsaved = new Map();

/** @param {string} name */
const key = (name) => `kbenchd:${new URL(".", location.href).pathname}:${name}`;

/** @param {string} name */
export function getSetting(name) {
  try {
    return unsaved.has(name) ? (unsaved.get(name) ?? null) : localStorage.getItem(key(name));
  } catch {
    return null;
  }
}

/** @param {string} name @param {string | null} value */
export function setSetting(name, value) {
  try {
    if (value === null) localStorage.removeItem(key(name));
    else localStorage.setItem(key(name), value);
  } catch {
    unsaved.set(name, value);
  }
}
