import { apiUrl, get } from "../lib/api.js";
import { curlLine, needsToken } from "../lib/curl.js";
import { el, replace } from "../lib/dom.js";
import { replaceQuery } from "../lib/router.js";
import { badge } from "../views/badges.js";
import { commandView } from "../views/copy.js";
import { sectionView, titleView } from "../views/layout.js";
import { fieldsOf, fieldsView, foldView, proseView, typeText } from "../views/schema.js";
import { emptyView } from "../views/states.js";

/** @typedef {import("../views/schema.js").Schemas} Schemas */

// In the order in which a newcomer needs them. Any others follow.
const FIRST_SECTIONS = ["Runs", "Results", "Series", "Comparing", "Alerts", "Imports", "Devices"];
const PLACES = { path: "Path", query: "Query", header: "Headers" };

/** @param {string} title @param {ApiBody} body @param {Schemas} schemas @param {string} requiredWord */
function bodyView(title, { content = {}, description }, schemas, requiredWord) {
  return Object.entries(content).flatMap(([type, { schema }]) => {
    const fields = fieldsOf(schema, schemas);
    const name = schema.$ref && typeText(schema, schemas);
    const remark = schema.description ?? (description !== "Success" && description);
    const aside = [type, name, remark].filter(Boolean).join(" · ");
    return [
      el("h3", {}, title, " ", el("span", { class: "muted" }, aside)),
      fields.length > 0 && fieldsView(fields, schemas, requiredWord),
    ];
  });
}

/** @param {ApiRoute} route @param {Schemas} schemas */
function detailView(route, schemas) {
  const parameters = Object.entries(PLACES).flatMap(([place, title]) => {
    const fields = (route.parameters ?? []).filter((field) => field.in === place);
    return fields.length ? [el("h3", {}, title), fieldsView(fields, schemas, "required")] : [];
  });
  return el(
    "div",
    { class: "route-detail" },
    route.description && el("p", {}, proseView(route.description)),
    commandView(curlLine(route, new URL(".", location.href).href)),
    parameters,
    route.requestBody && bodyView("Body", route.requestBody, schemas, "required"),
    Object.entries(route.responses).map(([status, reply]) =>
      bodyView(`Reply ${status}`, reply, schemas, "always"),
    ),
  );
}

/** @param {ApiRoute} route */
const routeLine = (route) =>
  el(
    "span",
    { class: "route" },
    el("code", { class: "method" }, route.method),
    el("code", {}, route.path.replace(/^\/api\/v1\//, "")),
    el("span", { class: "muted" }, route.summary, needsToken(route) && badge("plain", "token")),
  );

/** @param {ApiDescription} api @returns {ApiRoute[]} */
const routesOf = (api) =>
  Object.entries(api.paths).flatMap(([path, methods]) =>
    Object.entries(methods).map(([method, rest]) => ({
      ...rest,
      path,
      method: method.toUpperCase(),
    })),
  );

/** @param {ApiRoute} route @param {string} search */
function matches({ method, path, summary, tags }, search) {
  const text = `${method} ${path} ${summary} ${tags}`.toLowerCase();
  return search
    .toLowerCase()
    .split(/\s+/)
    .every((word) => text.includes(word));
}

/** @param {{ name: string }} tag */
const rank = ({ name }) => [...FIRST_SECTIONS, name].indexOf(name);

/** @param {ApiDescription} api */
const introView = ({ info, components: { schemas } }) =>
  el(
    "div",
    { class: "card route-detail" },
    el(
      "p",
      {},
      proseView("Paths without a leading slash are under `/api/v1/`. "),
      info.description,
    ),
    el(
      "p",
      {},
      proseView(
        "For routes marked “token”, set `KBENCHD_TOKEN`; the first is in the file `token` in the " +
          "service's data folder. An error is:",
      ),
    ),
    fieldsView(fieldsOf(schemas.Error, schemas), schemas, "always"),
  );

/** @type {import("../lib/router.js").Page} */
export async function apiPage({ query, signal }) {
  /** @type {ApiDescription} */
  const api = await get("openapi.json", {}, signal);
  const routes = routesOf(api).sort((a, b) => a.path.localeCompare(b.path, "en"));
  const tags = [...api.tags].sort((a, b) => rank(a) - rank(b));
  const opened = new Set(query.open?.split(",").filter(Boolean));
  const list = el("div", { class: "stack" });
  const search = el("input", {
    type: "search",
    "aria-label": "Find a route",
    placeholder: "Find a route",
    value: query.q,
    oninput: () => [draw(), remember()],
  });
  const remember = () => replaceQuery({ q: search.value, open: [...opened].join(",") });

  /** @param {ApiRoute} route */
  function routeView(route) {
    const id = route.operationId;
    const detail = () => detailView(route, api.components.schemas);
    const node = foldView(routeLine(route), detail, opened.has(id));
    node.addEventListener("toggle", () => {
      if (node.open === opened.has(id)) return;
      if (!opened.delete(id)) opened.add(id);
      remember();
    });
    return node;
  }

  function draw() {
    const found = routes.filter((route) => matches(route, search.value));
    const sections = tags.map(({ name, description }) => {
      const own = found.filter((route) => route.tags.includes(name)).map(routeView);
      return (
        own.length > 0 && sectionView(name, description, el("div", { class: "card routes" }, own))
      );
    });
    replace(list, found.length ? sections : emptyView("No route matches", "Try fewer words."));
  }

  draw();
  const file = el("a", { class: "button", href: apiUrl("openapi.json") }, "openapi.json");
  const title = titleView("API", `kbenchd ${api.info.version}`, search, file);
  return { title: "API", content: [title, introView(api), list] };
}
