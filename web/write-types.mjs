// Prints the API's TypeScript types. Usage: node write-types.mjs OPENAPI_DOCUMENT

import { readFile } from "node:fs/promises";

import openapiTS, { astToString } from "openapi-typescript";

const api = JSON.parse(await readFile(process.argv[2], "utf8"));
// Each schema becomes a global type, except Error, which is JavaScript's.
const names = Object.keys(api.components.schemas).filter((name) => name !== "Error");
console.log(`// Written by \`make lint\` from daemon/http/openapi/. Do not edit.
${astToString(await openapiTS(api))}
declare global {
${names.map((name) => `    type ${name} = components["schemas"]["${name}"];`).join("\n")}
}`);
