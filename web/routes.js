import { overviewPage } from "./pages/overview.js";
import { resultPage } from "./pages/result.js";
import { seriesListPage } from "./pages/series-list.js";
import { seriesPage } from "./pages/series.js";
import { signInPage } from "./pages/sign-in.js";
import { serviceRoutes } from "./routes-service.js";

/** @type {import("./lib/router.js").Route[]} */
export const routes = [
  { path: "/", page: overviewPage, tab: "Overview" },
  { path: "/results/:id", page: resultPage },
  { path: "/series", page: seriesListPage, tab: "Series" },
  { path: "/series/:id", page: seriesPage },
  ...serviceRoutes,
  { path: "/sign-in", page: signInPage },
];
