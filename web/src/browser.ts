// The package's entry for browsers and bundlers.

import { Client } from "./client.js";
import type { FromWorker, StartThread } from "./messages.js";
import type { ConnectOptions } from "./types.js";

export type { Client };
export { SilentWoodError, type ErrorKind } from "./errors.js";
export { forgetKeys } from "./keys.js";
export type * from "./types.js";

const start: StartThread = (onMessage, onCrash) => {
  const worker = new Worker(new URL("./browser-worker.js", import.meta.url), { type: "module" });
  worker.onmessage = (event: MessageEvent<FromWorker>) => onMessage(event.data);
  worker.onerror = (event) => {
    event.preventDefault();
    onCrash(event.message || "it cannot be loaded");
  };
  return {
    send: (message) => worker.postMessage(message),
    setBusy() {},
    stop: () => worker.terminate(),
  };
};

/**
 * Connects to a server, makes keys for its model, and sends their public part.
 *
 * @param address `HOST:PORT`, which has TLS beyond loopback, or a `wss://` URL.
 */
export function connect(address: string, options: ConnectOptions = {}): Promise<Client> {
  return Client.connect(start, address, options);
}
