// The built `kbenchd serve`, on a free loopback port with a folder of its own.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { copyFile, mkdir, mkdtemp, readFile, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";

export const ROOT = fileURLToPath(new URL("../..", import.meta.url));
export const BINARY = resolve(ROOT, process.env.KBENCHD_BUILD ?? "build", "kbenchd");

async function announcedUrl(child) {
  let log = "";
  child.stderr.on("data", (text) => (log += text));
  for await (const line of createInterface({ input: child.stdout })) {
    const url = /^listening on (\S+)$/.exec(line)?.[1];
    if (url) return url;
  }
  throw new Error(`the service did not start:\n${log}`);
}

/** `suites` maps names to contents. The one device is the host, whatever the machine has. */
export async function startService(suites, { settings = {}, options = [], database } = {}) {
  const folder = await mkdtemp(join(tmpdir(), "kbenchd-browser-"));
  const [data, suitesFolder, config] = ["data", "suites", "config.json"].map((name) =>
    join(folder, name),
  );
  await mkdir(suitesFolder);
  await mkdir(data);
  if (database) await copyFile(database, join(data, "kbenchd.db"));
  await writeFile(config, JSON.stringify({ devices: [{ id: "host", kind: "host" }], ...settings }));
  for (const [name, suite] of Object.entries(suites))
    await writeFile(join(suitesFolder, `${name}.json`), JSON.stringify({ name, ...suite }));

  const places = ["--data", data, "--suites", suitesFolder, "--config", config];
  const child = spawn(BINARY, ["serve", ...places, ...options, "--listen", "127.0.0.1:0"]);
  const exited = once(child, "exit");
  const url = await announcedUrl(child);
  const token = (await readFile(join(data, "token"), "utf8")).trim();

  async function api(path, body) {
    const response = await fetch(`${url}/api/v1/${path}`, {
      method: body ? "POST" : "GET",
      headers: { Authorization: `Bearer ${token}` },
      body: typeof body === "string" ? body : body && JSON.stringify(body),
    });
    const text = await response.text();
    assert.ok(response.ok, text);
    return JSON.parse(text);
  }

  /** Runs a suite to its end and returns its results. */
  async function run(suite, fields = {}) {
    const { id } = await api("runs", { suite, ...fields });
    assert.equal((await api(`runs/${id}?wait=120`)).state, "done");
    return (await api(`results?run=${id}`)).items;
  }

  /** Takes native results, or their text, and waits for their alerts. */
  async function load(results) {
    const text = Array.isArray(results)
      ? results.map((one) => JSON.stringify(one)).join("\n")
      : results;
    await api("imports", text);
    while ((await api("alerts?limit=1&wait=120")).pending > 0);
  }

  async function stop() {
    child.kill();
    await exited;
    await rm(folder, { recursive: true, force: true });
  }

  return { url, data, token, api, run, load, stop };
}
