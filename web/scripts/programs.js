// The programs that the demo, the benchmark and the tests start.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { delimiter, dirname, join, resolve } from "node:path";
import { createInterface } from "node:readline";

import { preview } from "vite";

export const root = resolve(import.meta.dirname, "../..");

/**
 * Runs `silentwood serve` on a free port, unless the flags name one.
 * @param {string} program
 * @param {string[]} flags
 */
export async function serve(program, flags) {
  const env = { SILENTWOOD_LISTEN: "127.0.0.1:0", SILENTWOOD_LOG: "error", ...process.env };
  const child = spawn(program, ["serve", ...flags], { env, stdio: ["ignore", "pipe", "inherit"] });
  const ended = once(child, "exit");
  for await (const line of createInterface(child.stdout)) {
    const stop = () => (child.kill("SIGKILL"), ended);
    return { address: line.replace("listening on ", ""), stop };
  }
  throw new Error("the server did not start");
}

/**
 * Serves a built Vite project on loopback, with no special headers.
 * @param {string} folder
 */
export async function host(folder, port = 0) {
  const server = await preview({
    root: dirname(folder),
    configFile: false,
    build: { outDir: folder },
    preview: { host: "127.0.0.1", port },
  });
  return {
    origin: new URL(String(server.resolvedUrls?.local[0])).origin,
    stop: () => server.close(),
  };
}

/** The browser that `CHROMIUM` names, or else the one on the `PATH`. */
export function findChromium() {
  const folders = (process.env.PATH ?? "").split(delimiter);
  return process.env.CHROMIUM ?? folders.map((folder) => join(folder, "chromium")).find(existsSync);
}

export async function launchChromium() {
  const { chromium } = await import("playwright-core");
  return chromium.launch({ executablePath: findChromium(), args: ["--disable-quic"] });
}
