import { get } from "../lib/api.js";
import { isActive } from "../lib/outcome.js";
import { pagerView, titleView } from "../views/layout.js";
import { BUSY_POLL_MS, IDLE_POLL_MS, liveView } from "../views/live.js";
import { runFormView } from "../views/run-form.js";
import { runsView } from "../views/runs.js";

const PAGE_SIZE = 50;

/** @type {import("../lib/router.js").Page} */
export async function runsPage({ query: { cursor }, signal }) {
  const [suites, devices, live] = await Promise.all([
    get("suites", { limit: 1000 }, signal),
    get("devices", { limit: 1000 }, signal),
    liveView({
      signal,
      /** @returns {Promise<List<Run>>} */
      load: () => get("runs", { limit: PAGE_SIZE, cursor }, signal),
      render: (runs) => [runsView(runs.items), pagerView("/runs", { cursor }, runs.next)],
      nextPollMs: (runs) => (runs.items.some(isActive) ? 2 * BUSY_POLL_MS : IDLE_POLL_MS),
    }),
  ]);
  const form = runFormView(suites.items, devices.items);
  return { title: "Runs", content: [titleView("Runs", null, form), live] };
}
