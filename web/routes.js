import { overviewPage } from "./pages/overview.js";
import { resultPage } from "./pages/result.js";
import { runPage } from "./pages/run.js";
import { runsPage } from "./pages/runs.js";
import { seriesListPage } from "./pages/series-list.js";
import { seriesPage } from "./pages/series.js";
import { signInPage } from "./pages/sign-in.js";

/** @type {import("./lib/router.js").Route[]} */
export const routes = [
  { path: "/", page: overviewPage, tab: "Overview" },
  { path: "/runs", page: runsPage, tab: "Runs" },
  { path: "/runs/:id", page: runPage },
  { path: "/results/:id", page: resultPage },
  { path: "/series", page: seriesListPage, tab: "Series" },
  { path: "/series/:id", page: seriesPage },
  { path: "/sign-in", page: signInPage },
];
