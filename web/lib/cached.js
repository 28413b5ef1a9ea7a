/**
 * Lets a page poll something small, and fetch what is large only once that has changed.
 * @template Data
 * @param {() => Promise<Data>} load
 * @param {number} maxAgeMs after this long it is fetched anyway
 * @returns {(version: unknown) => Promise<Data>}
 */
export function cached(load, maxAgeMs) {
  /** @type {{ key: string, time: number, data: Data } | undefined} */
  let kept;
  return async (version) => {
    const key = JSON.stringify(version);
    if (kept?.key !== key || Date.now() - kept.time > maxAgeMs)
      kept = { key, time: Date.now(), data: await load() };
    return kept.data;
  };
}
