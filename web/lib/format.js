// Numbers and names as text. A value has three significant digits, and an absent one is a dash.

export const ABSENT = "–";
export const DAY_MS = 86_400_000;

const threeDigits = new Intl.NumberFormat("en-US", {
  minimumSignificantDigits: 3,
  maximumSignificantDigits: 3,
});

/** @typedef {number | null | undefined} Figure */

/** @param {Figure} value @returns {value is number} */
export const isFigure = (value) => Number.isFinite(value);

/** @param {Figure} value */
export function formatNumber(value) {
  if (!isFigure(value)) return ABSENT;
  if (value === 0) return "0";
  const size = Math.abs(value);
  return size < 1e-3 || size >= 1e9 ? value.toExponential(2) : threeDigits.format(value);
}

/**
 * Rounding decides the unit: 999.6 ns is 1.00 µs, not 1,000 ns.
 * @param {Figure} value
 * @param {string[]} units
 */
function formatScaled(value, units) {
  if (!isFigure(value)) return ABSENT;
  let index = 0;
  for (; index < units.length - 1 && Math.abs(value) >= 999.5; index++) value /= 1000;
  return `${formatNumber(value)} ${units[index]}`;
}

/** @param {Figure} ns */
export const formatTime = (ns) => formatScaled(ns, ["ns", "µs", "ms", "s"]);

/** Decimal, as in the service's own messages. @param {Figure} bytes */
export const formatBytes = (bytes) =>
  isFigure(bytes) && bytes < 1000
    ? `${bytes} B`
    : formatScaled(bytes, ["B", "kB", "MB", "GB", "TB", "PB"]);

/** @param {Figure} tera @param {string} unit such as "B/s" */
export const formatRate = (tera, unit) =>
  formatScaled(
    tera ? tera * 1e6 : undefined,
    ["M", "G", "T", "P"].map((prefix) => prefix + unit),
  );

/** @param {Figure} value @param {string} unit a series' unit */
export function formatValue(value, unit) {
  if (unit === "ns") return formatTime(value);
  if (unit === "bytes") return formatBytes(value);
  return isFigure(value) ? `${formatNumber(value)} ${unit}`.trim() : ABSENT;
}

/** @param {Figure} low @param {Figure} high @param {string} unit */
export const formatInterval = (low, high, unit) =>
  isFigure(low) && isFigure(high)
    ? `${formatValue(low, unit)} to ${formatValue(high, unit)}`
    : ABSENT;

/** @param {Figure} share */
export function formatPercent(share) {
  if (!isFigure(share)) return ABSENT;
  if (share > 0 && share < 0.001) return "<0.1%";
  // Rounding must not turn nearly 100% into 100%, nor a value just over a limit into the limit.
  if (share !== 1 && Math.abs(share - 1) < 0.0005) return share < 1 ? ">99.9%" : ">100%";
  return `${Number((share * 100).toFixed(1)).toLocaleString("en-US")}%`;
}

/** @param {number} count @param {string} one @param {string} [many] */
export const formatCount = (count, one, many = `${one}s`) =>
  `${count.toLocaleString("en-US")} ${count === 1 ? one : many}`;

/** Equal values have equal text, lists included. @param {unknown} value */
export const formatParam = (value) =>
  typeof value === "object" ? JSON.stringify(value) : String(value);

/** @param {Params} params */
export const formatParams = (params) =>
  Object.entries(params)
    .map(([name, value]) => `${name}=${formatParam(value)}`)
    .join(" ");

/** An imported case may have no impl. @param {NonNullable<Job["case"]>} measured */
export const formatCase = ({ operator, impl, params }) =>
  [operator, impl, formatParams(params ?? {})].filter(Boolean).join(" ");

/** After over before, as a signed share; from double or half on, as a factor. @param {Figure} ratio */
export function formatChange(ratio) {
  if (!isFigure(ratio) || ratio <= 0) return ABSENT;
  if (ratio >= 2 || ratio <= 0.5) return `×${formatNumber(ratio)}`;
  const size = Math.abs((ratio - 1) * 100).toFixed(1);
  return `${size === "0.0" ? "" : ratio > 1 ? "+" : "−"}${size}%`;
}

/** @param {Figure} factor */
export const formatSpeedup = (factor) => (isFigure(factor) ? `${formatNumber(factor)}×` : ABSENT);

/** Whatever a result recorded: a version, a list, a setting. @param {unknown} value @returns {string} */
export function formatAny(value) {
  if (value === null || value === undefined) return "none";
  if (Array.isArray(value)) return value.map(formatAny).join(", ") || "none";
  if (typeof value === "object")
    return Object.entries(value)
      .map(([name, member]) => `${name}=${formatAny(member)}`)
      .join(" ");
  return typeof value === "number" && !Number.isInteger(value)
    ? String(Number(value.toPrecision(6)))
    : String(value);
}

/** Orders batch=4 before batch=16. */
export const naturally = new Intl.Collator("en", { numeric: true }).compare;

/** @param {string} time */
export const formatDate = (time) =>
  new Date(time).toLocaleDateString(undefined, { dateStyle: "medium" });

/** A hash is cut short; a version or a tag is not. @param {Commit["commit"]} commit */
export const formatCommit = (commit) =>
  commit?.replace(/^([0-9a-f]{8})[0-9a-f]{4,}/, "$1") || ABSENT;

/** @param {string} code such as "out_of_bounds" */
export const formatCode = (code) => code.replaceAll("_", " ");

/** @param {string} text */
export const capitalize = (text) => text[0].toUpperCase() + text.slice(1);

/** @param {number} ms */
export function formatDuration(ms) {
  const seconds = Math.round(ms / 1000);
  if (ms < 1000) return "under 1 s";
  if (seconds < 60) return `${seconds} s`;
  if (seconds < 3600) return `${Math.floor(seconds / 60)} min ${seconds % 60} s`;
  return `${Math.floor(seconds / 3600)} h ${Math.floor((seconds % 3600) / 60)} min`;
}

/** In the reader's time zone, which it names. @param {string} time */
export const formatDateTime = (time) =>
  new Date(time).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "long" });

/** @param {string} time @param {number} now */
export function formatAge(time, now = Date.now()) {
  const ms = now - Date.parse(time);
  const minutes = Math.floor(Math.abs(ms) / 60_000);
  if (minutes < 1) return ms < -5000 ? "within a minute" : "just now";
  let span = formatCount(Math.floor(minutes / 1440), "day");
  if (minutes < 60) span = `${minutes} min`;
  else if (minutes < 48 * 60) span = `${Math.floor(minutes / 60)} h`;
  return ms < 0 ? `in ${span}` : `${span} ago`;
}
