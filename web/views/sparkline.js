import { svg } from "../lib/dom.js";
import { formatInterval, isFigure } from "../lib/format.js";

const HEIGHT = 24;
const MARGIN = 3;
// The height stands for at least this share of the value, so that noise looks flat.
const MIN_SPAN = 0.12;

/**
 * The line breaks where a point is not good, and a tick at the foot marks the place.
 * @param {(number | null)[]} values @param {string} unit
 * @param {{ width?: number, label?: string }} [options]
 */
export function sparklineView(values, unit, { width = 132, label } = {}) {
  const figures = values.filter(isFigure);
  const [low, high] = [Math.min(...figures), Math.max(...figures)];
  const span = Math.max(high - low, Math.abs(high) * MIN_SPAN) || 1;
  const step = Math.min(12, (width - 2 * MARGIN) / Math.max(values.length - 1, 1));
  /** @param {number} index */
  const x = (index) => width - MARGIN - (values.length - 1 - index) * step;
  /** @param {number} value */
  const y = (value) => HEIGHT / 2 - ((value - (low + high) / 2) / span) * (HEIGHT - 2 * MARGIN);

  let [line, gaps, dots] = ["", "", ""];
  values.forEach((value, index) => {
    if (!isFigure(value)) {
      gaps += `M${x(index)} ${HEIGHT}v-6`;
      return;
    }
    const place = `${x(index)} ${y(value)}`;
    const joined = isFigure(values[index - 1]);
    line += `${joined ? "L" : "M"}${place}`;
    const alone = !joined && !isFigure(values[index + 1]);
    if (alone || index === values.length - 1) dots += `M${place}h0`;
  });

  const range = figures.length > 0 ? `, ${formatInterval(low, high, unit)}` : "";
  const summary = `${figures.length} good of the last ${values.length}${range}`;
  return svg(
    "svg",
    { class: "sparkline", width, height: HEIGHT, role: "img" },
    svg("title", {}, label ?? summary),
    svg("path", { class: "line", d: line }),
    svg("path", { class: "dots", d: dots }),
    svg("path", { class: "gaps", d: gaps }),
  );
}
