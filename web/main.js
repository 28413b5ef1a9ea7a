import { followSignInLink, loadSession } from "./lib/api.js";
import { el } from "./lib/dom.js";
import { startRouter } from "./lib/router.js";
import { takeTokenFromAddress } from "./lib/session.js";
import { applyTheme } from "./lib/theme.js";
import { routes } from "./routes.js";
import { headerView } from "./views/header.js";
import { errorView, loadingView, notFoundView } from "./views/states.js";
import { keepTimesFresh } from "./views/time.js";

applyTheme();
const linkedToken = takeTokenFromAddress();
// Registered before the router's listener, so that a link pasted into an open tab is never routed.
addEventListener("hashchange", () => {
  const token = takeTokenFromAddress();
  if (token) followSignInLink(token);
});

const outlet = el("main", { tabindex: -1 });
document.body.append(headerView(routes), outlet);
keepTimesFresh();
await (linkedToken ? followSignInLink(linkedToken) : loadSession());
startRouter(routes, outlet, { loading: loadingView, error: errorView, notFound: notFoundView });
