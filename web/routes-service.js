// The pages that operate the service. Tabs follow those of routes.js, in this order.

import { apiPage } from "./pages/api.js";
import { deliveriesPage } from "./pages/deliveries.js";
import { devicesPage } from "./pages/devices.js";
import { runPage } from "./pages/run.js";
import { runsPage } from "./pages/runs.js";

/** @type {import("./lib/router.js").Route[]} */
export const serviceRoutes = [
  { path: "/runs", page: runsPage, tab: "Runs" },
  { path: "/runs/:id", page: runPage },
  { path: "/devices", page: devicesPage, tab: "Devices" },
  { path: "/deliveries", page: deliveriesPage, tab: "Deliveries" },
  { path: "/api", page: apiPage, tab: "API" },
];
