// The fields of a request or a reply, from their JSON Schema.

import { el } from "../lib/dom.js";

/** @typedef {Record<string, ApiSchema>} Schemas */
/** @typedef {{ name: string, schema: ApiSchema, required: boolean, description?: string }} Field */

const OPEN_AT_FIRST = ["items", "error"]; // mere wrappers

/** @param {ApiSchema} schema */
const nameOf = (schema) => schema.$ref?.split("/").at(-1);

/** @param {ApiSchema} schema @param {Schemas} schemas */
const resolve = (schema, schemas) => schemas[nameOf(schema) ?? ""] ?? schema;

/** @param {ApiSchema} given @param {Schemas} schemas @returns {string} */
export function typeText(given, schemas) {
  const schema = resolve(given, schemas);
  if (schema.enum) return schema.enum.join(" | ");
  if (schema.anyOf) return schema.anyOf.map((each) => typeText(each, schemas)).join(" or ");
  if (schema.items) return `list of ${typeText(schema.items, schemas)}`;
  if (schema.format === "date-time") return "time";
  return (schema.properties && nameOf(given)) || schema.type || "any";
}

/** Those of an object, or of a list's items. @param {ApiSchema} given @param {Schemas} schemas @returns {Field[]} */
export function fieldsOf(given, schemas) {
  const { items, properties = {}, required = [] } = resolve(given, schemas);
  if (items) return fieldsOf(items, schemas);
  return Object.entries(properties).map(([name, schema]) => ({
    name,
    schema,
    required: required.includes(name),
  }));
}

/** Text in which `words` are code. @param {string} text */
export const proseView = (text) =>
  text.split("`").map((part, index) => (index % 2 ? el("code", {}, part) : part));

/**
 * A <details> whose content is made when it is first opened.
 * @param {import("../lib/dom.js").Child} summary @param {() => Node} content
 */
export function foldView(summary, content, open = false) {
  const fill = () => node.open && node.children.length === 1 && node.append(content());
  const node = el("details", { open, ontoggle: fill }, el("summary", {}, summary));
  fill();
  return node;
}

/** @param {Field[]} fields @param {Schemas} schemas @param {string} requiredWord @returns {HTMLElement} */
export function fieldsView(fields, schemas, requiredWord) {
  const rows = fields.map(({ name, schema, required, description }) => {
    const text = description ?? schema.description ?? resolve(schema, schemas).description;
    const line = el(
      "span",
      { class: "field" },
      el("code", {}, name),
      el("span", { class: "muted" }, typeText(schema, schemas), required && `, ${requiredWord}`),
      el("span", {}, text),
    );
    const inner = fieldsOf(schema, schemas);
    const innerView = () => fieldsView(inner, schemas, requiredWord);
    return el(
      "li",
      {},
      inner.length > 0 ? foldView(line, innerView, OPEN_AT_FIRST.includes(name)) : line,
    );
  });
  return el("ul", { class: "fields" }, rows);
}
