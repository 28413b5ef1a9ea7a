// The service's server-sent events, as a reason to load again. One stream serves the whole tab.
// It is read with fetch, because EventSource cannot send a token.

import { apiUrl } from "./lib/api.js";
import { getToken } from "./lib/session.js";

/** @typedef {"run" | "result" | "queue" | "alerts"} EventName */
/** @typedef {{ name: string, run?: number }} ServiceEvent */

// The service greets at once, so a stream that stays silent this long is held back by a proxy.
const GREETING_MS = 5000;
const SILENCE_MS = 40_000; // over two heartbeats
const FIRST_RETRY_MS = 1000;
const MAX_RETRY_MS = 60_000;
const MIN_GAP_MS = 400; // between two loads, however fast events come
const QUIET_POLL_MS = 5000; // for what has no event, such as free memory

/** @type {Set<(event: ServiceEvent | null) => void>} null means that anything may have changed */
const listeners = new Set();
/** @type {AbortController | undefined} */
let following;
let connected = false;

/** Ends early on the signal. @param {number} ms @param {AbortSignal} signal */
export function pause(ms, signal) {
  return new Promise((resolve) => {
    const timer = setTimeout(end, signal.aborted ? 0 : ms);
    signal.addEventListener("abort", end);
    function end() {
      clearTimeout(timer);
      signal.removeEventListener("abort", end);
      resolve(undefined);
    }
  });
}

/** @param {boolean} now */
function setConnected(now) {
  if (!now && !connected) return;
  connected = now;
  for (const listener of listeners) listener(null);
}

/** @param {string} block the lines of one event, or a heartbeat */
function dispatch(block) {
  const name = /^event: (.*)$/m.exec(block)?.[1];
  if (name === "ready") return setConnected(true);
  if (!name) return;
  const { run } = JSON.parse(/^data: (.*)$/m.exec(block)?.[1] ?? "{}");
  for (const listener of listeners) listener({ name, run });
}

/** Reads one connection until it ends or falls silent. @param {AbortSignal} signal */
async function readStream(signal) {
  const connection = new AbortController();
  const hangUp = () => connection.abort();
  signal.addEventListener("abort", hangUp);
  let watchdog = setTimeout(hangUp, GREETING_MS);
  try {
    const token = getToken();
    const headers = new Headers(token ? { Authorization: `Bearer ${encodeURI(token)}` } : {});
    const { ok, body } = await fetch(apiUrl("events"), { headers, signal: connection.signal });
    if (!ok || !body) return;
    const reader = body.pipeThrough(new TextDecoderStream()).getReader();
    for (let rest = "", piece; !(piece = await reader.read()).done;) {
      clearTimeout(watchdog);
      watchdog = setTimeout(hangUp, SILENCE_MS);
      const blocks = (rest + piece.value).split("\n\n");
      rest = blocks.pop() ?? "";
      blocks.forEach(dispatch);
    }
  } finally {
    clearTimeout(watchdog);
    signal.removeEventListener("abort", hangUp);
    hangUp();
  }
}

/** @param {AbortSignal} signal */
async function follow(signal) {
  for (let retryMs = FIRST_RETRY_MS; !signal.aborted;) {
    await readStream(signal).catch(() => {}); // pages poll meanwhile, and report what fails then
    if (signal.aborted) return;
    retryMs = connected ? FIRST_RETRY_MS : Math.min(retryMs * 2, MAX_RETRY_MS);
    setConnected(false);
    await pause(retryMs, signal);
  }
}

/** A browser has six connections to a host for all its tabs, so a hidden tab closes its stream. */
function restart() {
  following?.abort();
  following = new AbortController();
  setConnected(false);
  if (!document.hidden) follow(following.signal);
}

function start() {
  document.addEventListener("visibilitychange", restart);
  addEventListener("sessionchange", restart);
  restart();
}

/**
 * Returns a function that waits until it is time to load again: after one of these events, or,
 * where no stream can be had, after `pollMs`. Call this before the first load, so that an event
 * that comes during it is not lost.
 * @param {AbortSignal} signal
 * @param {EventName[]} names
 * @param {number} [onlyRun] pass over events that name another run
 */
export function eventWaiter(signal, names, onlyRun) {
  let news = new AbortController();
  /** @param {ServiceEvent | null} event */
  function listener(event) {
    const elsewhere = onlyRun && event?.run && event.run !== onlyRun;
    if (!event || (names.some((name) => name === event.name) && !elsewhere)) news.abort();
  }
  listeners.add(listener);
  signal.addEventListener("abort", () => {
    listeners.delete(listener);
    news.abort();
  });
  if (!following) start();

  return async (/** @type {number} */ pollMs) => {
    await pause(MIN_GAP_MS, signal);
    await pause((connected ? Math.max(pollMs, QUIET_POLL_MS) : pollMs) - MIN_GAP_MS, news.signal);
    news = new AbortController();
  };
}
