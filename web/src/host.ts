// The worker's side: it holds the engine, and answers a client's calls.

import * as engine from "../engine/engine.js";
import { asFailure, type Failure } from "./errors.js";
import { keepKeys, keptKeys } from "./keys.js";
import type { Call, Cells, FromWorker, Settings, ToWorker } from "./messages.js";
import { Network } from "./socket.js";

export interface Platform {
  loaded: Promise<unknown>;
  WebSocket: typeof WebSocket;
  send(message: FromWorker): void;
  answersHttp?(url: string): Promise<boolean>;
}

export class Host {
  readonly #platform: Platform;
  readonly #network: Network;
  readonly #cancellers = new Map<number, () => void>();
  #client!: engine.Client;
  /** The next call starts from here, whatever the page does with the last one's results. */
  #turn: Promise<unknown> = Promise.resolve();

  constructor(platform: Platform) {
    this.#platform = platform;
    this.#network = new Network(platform.WebSocket);
  }

  receive(message: ToWorker): void {
    const { id } = message;
    if (message.method === "cancel") return this.#cancellers.get(id)?.();
    this.#answer(id, message).then(
      (value) => this.#platform.send({ id, value }),
      (thrown) => this.#platform.send({ id, failure: asFailure(thrown, "closed") }),
    );
  }

  async #answer(id: number, call: Call): Promise<unknown> {
    await this.#platform.loaded;
    switch (call.method) {
      case "connect":
        this.#client = await this.#connect(call.address, call.settings);
        return this.#client.manifest();
      case "score":
        return this.#score(id, call.cells, call.explains);
      case "reasons":
        return this.#client.reasons(
          Float64Array.from(call.numbers),
          call.className,
          call.isTowards,
          call.count,
        );
      case "traffic":
        return { ...this.#network.traffic, keyBytes: this.#client.keyBytes() };
    }
  }

  async #connect(address: string, settings: Settings): Promise<engine.Client> {
    const url = engine.url(address, settings.plaintext === true);
    const place = JSON.stringify([url, settings.model]);
    const keys = settings.keepKeys ? await keptKeys(place) : undefined;
    const client = await engine
      .connect(url, settings, this.#network, keys)
      .catch(async (thrown) => {
        throw Object.assign(new Error(), await this.#explain(asFailure(thrown, "closed"), url));
      });
    if (settings.keepKeys) await keepKeys(place, client.keys());
    return client;
  }

  /** Until a socket has opened, a failure lies in the address or the origin. */
  async #explain(failure: Failure, url: string): Promise<Failure> {
    if (failure.kind === "keys")
      return { ...failure, message: `${failure.message}, after forgetKeys()` };
    if (failure.kind !== "connection" || this.#network.hasOpened) return failure;
    if (!(await this.#platform.answersHttp?.(url))) return { ...failure, kind: "address" };
    const message =
      `${url} answers, but takes no WebSocket from this page; ask its owner to serve with ` +
      `--allow-origin ${location.origin}, or check that it is a SilentWood server`;
    return { kind: "origin", message };
  }

  async #score(id: number, cells: Cells, explains: boolean): Promise<unknown> {
    const cancelled = new Promise<void>((cancel) => this.#cancellers.set(id, cancel));
    const progress = (done: number) => this.#platform.send({ id, done });
    const earlier = this.#turn;
    const scored = Promise.race([earlier, cancelled]).then(
      () => this.#client.score(cells, explains, progress, cancelled) as Promise<unknown>,
    );
    this.#turn = Promise.allSettled([earlier, scored]).then(() => this.#cancellers.delete(id));
    return scored;
  }
}
