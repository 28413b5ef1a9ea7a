// The command line that calls a route, from the examples in its description.

/** @param {string} word */
const quoted = (word) => (/^[\w@:/.-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`);

/** Where a token is optional, one of the ways in is empty. @param {ApiOperation} operation */
export const needsToken = ({ security }) =>
  security.length > 0 && security.every((way) => Object.keys(way).length > 0);

/** @param {ApiRoute} route @param {string} base the service's address, ending in a slash */
export function curlLine(route, base) {
  const { method, parameters = [], requestBody, responses } = route;
  const path = route.path.replace(/\{(\w+)\}/g, (_, name) =>
    String(parameters.find((given) => given.name === name)?.example ?? 1),
  );
  const url = new URL(`.${path}`, base);
  for (const { name, example } of parameters.filter((given) => given.in === "query"))
    if (example !== undefined) url.searchParams.set(name, String(example));

  const [type, body] = Object.entries(requestBody?.content ?? {})[0] ?? [];
  const data = type === "application/json" ? "-d" : "--data-binary";
  return [
    "curl",
    responses[200]?.content?.["text/event-stream"] && "-N",
    method !== (body ? "POST" : "GET") && `-X ${method}`,
    needsToken(route) && '-H "Authorization: Bearer $KBENCHD_TOKEN"',
    body && `${data} ${quoted(JSON.stringify(body.example ?? {}))}`,
    quoted(url.href),
  ]
    .filter(Boolean)
    .join(" ");
}
