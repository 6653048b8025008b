// Calls to a worker, as promises.

import { SilentWoodError, type Failure } from "./errors.js";
import type { Call, FromWorker, StartThread, Thread } from "./messages.js";

interface Pending {
  resolve(value: unknown): void;
  reject(error: SilentWoodError): void;
  onDone?: (done: number) => void;
}

export const CANCELLED: Failure = { kind: "cancelled", message: "the call was cancelled" };

export class Calls {
  readonly #thread: Thread;
  readonly #pending = new Map<number, Pending>();
  #lastId = 0;
  #end?: Failure;

  constructor(start: StartThread) {
    const crash = (cause: string) =>
      this.close({
        kind: "closed",
        message:
          `the client's worker has stopped (${cause}); it needs WebAssembly with SIMD, and a model ` +
          "that fits its memory",
      });
    this.#thread = start((message) => this.#receive(message), crash);
  }

  async make<T>(call: Call, signal?: AbortSignal, onDone?: (done: number) => void): Promise<T> {
    if (this.#end ?? signal?.aborted) throw new SilentWoodError(this.#end ?? CANCELLED);
    const id = ++this.#lastId;
    const cancel = () => this.#thread.send({ id, method: "cancel" });
    try {
      return await new Promise<T>((resolve, reject) => {
        this.#thread.send({ id, ...call });
        this.#pending.set(id, { resolve: (value) => resolve(value as T), reject, onDone });
        this.#thread.setBusy(true);
        signal?.addEventListener("abort", cancel);
      });
    } finally {
      signal?.removeEventListener("abort", cancel);
      this.#pending.delete(id);
      this.#thread.setBusy(this.#pending.size > 0);
    }
  }

  /** Ends the worker, and fails this and every later call in this way. */
  close(end: Failure): void {
    this.#end ??= end;
    this.#thread.stop();
    for (const pending of this.#pending.values()) pending.reject(new SilentWoodError(end));
  }

  #receive(message: FromWorker): void {
    const pending = this.#pending.get(message.id);
    if ("done" in message) pending?.onDone?.(message.done);
    else if ("failure" in message) pending?.reject(new SilentWoodError(message.failure));
    else pending?.resolve(message.value);
  }
}
