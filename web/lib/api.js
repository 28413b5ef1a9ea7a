// Every request of the dashboard. Addresses are relative, so it works under a path prefix.

import { goodVerdicts } from "./outcome.js";
import { getToken, session, setSession, setToken, signOut } from "./session.js";

// A read that takes longer than one of these is dropped, and asked for again with the next.
const READ_TIMEOUTS_MS = [10_000, 20_000, 120_000];
const GATEWAY_STATUSES = [502, 504];

export class ApiError extends Error {
  /** A write whose answer was lost on its way, so that the service may have carried it out. */
  mayHaveWorked = false;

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

/** @param {string} url @param {RequestInit} options @param {string | null} token */
function fetchAs(url, options, token) {
  const headers = new Headers(options.headers);
  if (token) headers.set("Authorization", `Bearer ${encodeURI(token)}`);
  return fetch(url, { ...options, headers }).catch((error) => {
    throw options.signal?.aborted ? error : new ApiError(0, "The service does not answer.");
  });
}

/** @param {string} url @param {RequestInit} options @returns {Promise<Response>} */
async function send(url, options) {
  const token = getToken();
  const response = await fetchAs(url, options, token);
  if (response.status === 401 && token) {
    if (token === getToken()) signOut(true);
    // Where reads are public, a revoked token must not lock the reader out.
    if (!options.method) return send(url, options);
  }
  if (!response.ok) throw await errorOf(response);
  return response;
}

/**
 * @template Body
 * @param {string} url @param {AbortSignal | undefined} signal
 * @param {(response: Response) => Promise<Body>} bodyOf
 */
async function read(url, signal, bodyOf) {
  for (const ms of READ_TIMEOUTS_MS) {
    const timeout = AbortSignal.timeout(ms);
    try {
      return await bodyOf(
        await send(url, { signal: signal ? AbortSignal.any([signal, timeout]) : timeout }),
      );
    } catch (error) {
      if (!timeout.aborted || signal?.aborted) throw error;
    }
  }
  throw new ApiError(0, "The service does not answer in time.");
}

/**
 * No data reaches a page before the good verdicts are known, even if the service was down at first.
 * @param {string} path @param {Query} query @param {AbortSignal} [signal] @returns {Promise<any>}
 */
export async function get(path, query = {}, signal) {
  const answer = await read(apiUrl(path, query), signal, (response) => response.json());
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
export const getBytes = (path, query = {}, signal) =>
  read(apiUrl(path, query), signal, (response) => response.arrayBuffer());

/** A download may take any time. @param {string} path @param {Query} query */
export const getFile = async (path, query) => (await send(apiUrl(path, query), {})).blob();

/** @param {string} path @param {Query} query @param {AbortSignal} [signal] */
export const getText = (path, query = {}, signal) =>
  read(apiUrl(path, query), signal, (response) => response.text());

/**
 * @param {string} method @param {string} path @param {object} [body]
 * @param {Record<string, string>} [moreHeaders]
 * @returns {Promise<any>}
 */
export async function write(method, path, body, moreHeaders) {
  const headers = { "Content-Type": "application/json", ...moreHeaders };
  const options = { method, headers, body: body && JSON.stringify(body) };
  const response = await send(apiUrl(path), options).catch((error) => {
    error.mayHaveWorked = error.status === 0 || GATEWAY_STATUSES.includes(error.status);
    throw error;
  });
  return response.status === 204 ? null : response.json();
}

/** @param {string} path @param {object} [body] */
export const post = (path, body) => write("POST", path, body);

/** The idempotency key of each request that has not succeeded yet. @type {Map<string, string>} */
const openKeys = new Map();

/** Sent again after a failure, it takes effect once. @param {string} path @param {object} body */
export async function postOnce(path, body) {
  const request = JSON.stringify([path, body]);
  // Not randomUUID, which a page served over plain HTTP lacks.
  const key = openKeys.get(request) ?? crypto.getRandomValues(new Uint32Array(4)).join("-");
  openKeys.set(request, key);
  const answer = await write("POST", path, body, { "Idempotency-Key": key });
  openKeys.delete(request);
  return answer;
}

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
export async function loadSession(refused = false) {
  session.refused = refused;
  /** @type {Session | null} */
  const answer = await get("session").catch(() => null);
  /** @type {List<{ name: string, commit_url_prefix?: string }> | null} */
  const projects = await get("projects").catch(() => null);
  for (const { name, commit_url_prefix } of projects?.items ?? [])
    commitPages.set(name, commit_url_prefix);
  session.banner = answer?.banner;
  session.reads = answer?.reads;
  setSession(answer?.token, session.refused);
}

/**
 * Keeps the token only if the service accepts it, so that a bad one never replaces a good one.
 * Throws where the service does not say.
 * @param {string} token
 */
export async function signIn(token) {
  const response = await fetchAs(apiUrl("session"), {}, token);
  if (response.ok) setToken(token);
  else if (response.status !== 401) throw await errorOf(response);
  await loadSession(!response.ok);
}

/** While the service is down, the link's token is kept unless there is another. @param {string} token */
export const followSignInLink = (token) =>
  signIn(token).catch(() => {
    if (!getToken()) setToken(token);
    return loadSession();
  });
