import { readFile } from "node:fs/promises";
import { parentPort } from "node:worker_threads";

import { WebSocket } from "ws";

import load from "../engine/engine.js";
import { Host } from "./host.js";
import type { ToWorker } from "./messages.js";

const host = new Host({
  loaded: load({ module_or_path: readFile(new URL("../engine/engine_bg.wasm", import.meta.url)) }),
  WebSocket: WebSocket as unknown as typeof globalThis.WebSocket,
  send: (message) => parentPort?.postMessage(message),
});

parentPort?.on("message", (message: ToWorker) => host.receive(message));
