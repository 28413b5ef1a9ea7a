// The token, and who the service says that it belongs to. Changes fire "sessionchange".

import { getSetting, setSetting } from "./settings.js";

/** @type {{ who?: Session["token"], refused: boolean, reads?: string, banner?: string }} */
export const session = { refused: false };

export const getToken = () => getSetting("token");

/** @param {string | null} token */
export const setToken = (token) => setSetting("token", token);

export const canWrite = () => session.who?.scope === "write";

/** @param {Session["token"]} who @param {boolean} refused whether a token was just turned down */
export function setSession(who, refused = false) {
  Object.assign(session, { who, refused });
  dispatchEvent(new Event("sessionchange"));
}

export function signOut(refused = false) {
  setToken(null);
  setSession(undefined, refused);
}

/** Gives the token of a sign-in link, and takes it out of the address and the history. */
export function takeTokenFromAddress() {
  if (!location.hash.startsWith("#token=")) return null;
  const token = location.hash.slice("#token=".length);
  history.replaceState(null, "", "#/");
  return token;
}
