import { alertPage } from "./pages/alert.js";
import { alertsPage } from "./pages/alerts.js";
import { compareModelsPage } from "./pages/compare-models.js";
import { comparePage } from "./pages/compare.js";
import { operatorPage } from "./pages/operator.js";
import { overviewPage } from "./pages/overview.js";
import { resultPage } from "./pages/result.js";
import { seriesListPage } from "./pages/series-list.js";
import { seriesPage } from "./pages/series.js";
import { signInPage } from "./pages/sign-in.js";
import { serviceRoutes } from "./routes-service.js";

/** @type {import("./lib/router.js").Route[]} */
export const routes = [
  { path: "/", page: overviewPage, tab: "Overview" },
  { path: "/operator", page: operatorPage },
  { path: "/alerts", page: alertsPage, tab: "Alerts" },
  { path: "/alerts/:id", page: alertPage },
  { path: "/results/:id", page: resultPage },
  { path: "/series", page: seriesListPage, tab: "Series" },
  { path: "/series/:id", page: seriesPage },
  { path: "/compare", page: comparePage, tab: "Compare" },
  { path: "/compare/models", page: compareModelsPage },
  ...serviceRoutes,
  { path: "/sign-in", page: signInPage },
];
