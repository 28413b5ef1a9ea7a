// Every request of the dashboard. Addresses are relative, so it works under a path prefix.

import { goodVerdicts } from "./outcome.js";
import { getToken, session, setSession, signOut } from "./session.js";

export class ApiError extends Error {
  /** @param {number} status 0 if no answer came @param {string} message */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/** "?a=1", or nothing. Empty values are left out. @param {Query} query */
export function queryString(query) {
  const given = Object.entries(query).filter(([, value]) => value || value === 0);
  return given.length ? `?${new URLSearchParams(given.map(([k, v]) => [k, String(v)]))}` : "";
}

/** @param {string} path @param {Query} query */
export const apiUrl = (path, query = {}) => `api/v1/${path}${queryString(query)}`;

/** @param {Response} response */
async function errorOf(response) {
  // A proxy's error page is not JSON.
  const body = await response.json().catch(() => null);
  const message = body?.error?.message ?? `The answer had the status ${response.status}.`;
  return new ApiError(response.status, message);
}

/** @param {string} url @param {RequestInit} options @returns {Promise<Response>} */
async function send(url, options) {
  const token = getToken();
  const headers = new Headers(options.headers);
  if (token) headers.set("Authorization", `Bearer ${encodeURI(token)}`);
  const response = await fetch(url, { ...options, headers }).catch((error) => {
    throw options.signal?.aborted ? error : new ApiError(0, "The service does not answer.");
  });
  if (response.status === 401 && token) {
    if (token === getToken()) signOut(true);
    // Where reads are public, a revoked token must not lock the reader out.
    if (!options.method) return send(url, options);
  }
  if (!response.ok) throw await errorOf(response);
  return response;
}

/**
 * No data reaches a page before the good verdicts are known, even if the service was down at first.
 * @param {string} path @param {Query} query @param {AbortSignal} [signal] @returns {Promise<any>}
 */
export async function get(path, query = {}, signal) {
  const answer = await (await send(apiUrl(path, query), { signal })).json();
  if (path === "session") for (const verdict of answer.good_verdicts) goodVerdicts.add(verdict);
  else if (goodVerdicts.size === 0) await get("session", {}, signal);
  return answer;
}

/**
 * Gives the error, where the service refuses what was asked, for a page that can go on without.
 * @param {string} path @param {Query} query @param {AbortSignal} signal
 */
export const getOrRefusal = (path, query, signal) =>
  get(path, query, signal).catch((error) => {
    if (error instanceof ApiError && [400, 404].includes(error.status)) return error;
    throw error;
  });

/** @param {string} path @param {Query} query @param {AbortSignal} [signal] */
export const getBytes = async (path, query = {}, signal) =>
  (await send(apiUrl(path, query), { signal })).arrayBuffer();

/** @param {string} path @param {Query} query @param {AbortSignal} [signal] */
export const getText = async (path, query = {}, signal) =>
  (await send(apiUrl(path, query), { signal })).text();

/** @param {string} method @param {string} path @param {object} [body] @returns {Promise<any>} */
export async function write(method, path, body) {
  const headers = { "Content-Type": "application/json" };
  const response = await send(apiUrl(path), {
    method,
    headers,
    body: body && JSON.stringify(body),
  });
  return response.status === 204 ? null : response.json();
}

/** @param {string} path @param {object} [body] */
export const post = (path, body) => write("POST", path, body);

/**
 * The items of a list, fetched a page at a time for as long as the caller keeps reading.
 * @param {string} path @param {Query} query @param {AbortSignal} [signal]
 * @returns {AsyncGenerator<any>}
 */
export async function* eachItem(path, query, signal) {
  /** @type {string | null} */
  let cursor = null;
  do {
    /** @type {List<any>} */
    const page = await get(path, { ...query, cursor }, signal);
    yield* page.items;
    cursor = page.next;
  } while (cursor !== null);
}

/** For each project, the address to put a commit after. @type {Map<string | undefined, string | undefined>} */
export const commitPages = new Map();

/** Asks what every page needs to know. A service that is down is reported by the page, not here. */
export async function loadSession() {
  session.refused = false;
  /** @type {Session | null} */
  const answer = await get("session").catch(() => null);
  /** @type {List<{ name: string, commit_url_prefix?: string }> | null} */
  const projects = await get("projects").catch(() => null);
  for (const { name, commit_url_prefix } of projects?.items ?? [])
    commitPages.set(name, commit_url_prefix);
  session.banner = answer?.banner;
  setSession(answer?.token, session.refused);
}
