// The package's entry for Node.js. It has the declarations of the one for browsers.

import { Worker } from "node:worker_threads";

import { Client } from "./client.js";
import type { StartThread } from "./messages.js";
import type { ConnectOptions } from "./types.js";

export { SilentWoodError } from "./errors.js";
export { forgetKeys } from "./keys.js";

const start: StartThread = (onMessage, onCrash) => {
  // The process's own flags, such as --input-type, may not suit a worker.
  const worker = new Worker(new URL("./node-worker.js", import.meta.url), { execArgv: [] });
  worker.on("message", onMessage).on("error", (error: Error) => onCrash(error.message));
  return {
    send: (message) => worker.postMessage(message),
    setBusy: (isBusy) => (isBusy ? worker.ref() : worker.unref()),
    stop: () => void worker.terminate(),
  };
};

export function connect(address: string, options: ConnectOptions = {}): Promise<Client> {
  return Client.connect(start, address, options);
}
