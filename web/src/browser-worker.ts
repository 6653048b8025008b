import load from "../engine/engine.js";
import { Host } from "./host.js";
import type { ToWorker } from "./messages.js";

const host = new Host({
  loaded: load(),
  WebSocket,
  send: (message) => postMessage(message),
  // A page is never told why a handshake failed. This shows only whether anything answers.
  answersHttp: (url) =>
    fetch(url.replace(/^ws/, "http"), { mode: "no-cors", signal: AbortSignal.timeout(5000) }).then(
      () => true,
      () => false,
    ),
});

onmessage = (event: MessageEvent<ToWorker>) => host.receive(event.data);
addEventListener("unhandledrejection", (event) => reportError(event.reason));
