import { CANCELLED, Calls } from "./calls.js";
import { SilentWoodError, asFailure } from "./errors.js";
import type { Cells, Scored, StartThread } from "./messages.js";
import type * as t from "./types.js";

/** One version of a server's model. Its keys and all of its computing are in a worker. */
export class Client {
  readonly manifest: t.Manifest;
  readonly #calls: Calls;

  private constructor(calls: Calls, manifest: t.Manifest) {
    this.#calls = calls;
    this.manifest = manifest;
  }

  /** @internal */
  static async connect(
    start: StartThread,
    address: string,
    options: t.ConnectOptions,
  ): Promise<Client> {
    const { signal, ...settings } = options;
    const calls = new Calls(start);
    const cancel = () => calls.close(CANCELLED);
    signal?.addEventListener("abort", cancel);
    try {
      const call = { method: "connect", address: String(address), settings } as const;
      return new Client(calls, await calls.make(call, signal));
    } catch (error) {
      cancel();
      throw error instanceof SilentWoodError
        ? error
        : new SilentWoodError(asFailure(error, "option"));
    } finally {
      signal?.removeEventListener("abort", cancel);
    }
  }

  /** Scores rows. Calls take their turns in the order in which they were made. */
  predict(rows: t.Rows, options: t.CallOptions = {}): Promise<t.Results<t.Prediction>> {
    return this.#score(rows, false, options);
  }

  /** What each feature adds to each margin, if the server offers that. The first call sends more keys. */
  contributions(rows: t.Rows, options: t.CallOptions = {}): Promise<t.Results<t.Explanation>> {
    return this.#score(rows, true, options);
  }

  /** Up to `count` features that pushed most in a direction, the strongest first. It sends nothing. */
  reasons(explanation: t.Explanation, direction: t.Direction, count: number): Promise<t.Reason[]> {
    const { contributions, baselines } = explanation;
    const numbers = contributions.flatMap((own, margin) => [...own, baselines[margin] ?? 0]);
    const isTowards = "towards" in direction;
    const className = String(isTowards ? direction.towards : direction.awayFrom);
    return this.#calls.make({ method: "reasons", numbers, className, isTowards, count });
  }

  traffic(): Promise<t.Traffic> {
    return this.#calls.make({ method: "traffic" });
  }

  /** Ends the worker and its connections. Keys that were not kept are gone. */
  close(): void {
    this.#calls.close({ kind: "closed", message: "the client was closed; connect again" });
  }

  async #score<T>(rows: t.Rows, explains: boolean, options: t.CallOptions): Promise<t.Results<T>> {
    const cells = cellsOf(rows);
    const onDone = (done: number) => options.onProgress?.(done, cells.rows.length);
    const call = { method: "score", cells, explains } as const;
    const {
      rows: done,
      unseen,
      failure,
    } = await this.#calls.make<Scored>(call, options.signal, onDone);
    const { classes } = this.manifest;
    const labelled = done.map(({ class: at, ...row }) =>
      at === undefined ? row : { ...row, label: classes[at] },
    );
    const results = Object.defineProperty(labelled, "unseen", {
      value: unseen,
    }) as t.Results<never>;
    if (failure) throw new SilentWoodError(failure, results);
    return results;
  }
}

function cellsOf(rows: t.Rows): Cells {
  if (
    Array.isArray(rows) &&
    rows.every((row) => row && typeof row === "object" && !Array.isArray(row))
  ) {
    const records = (rows as t.Row[]).map((row) => new Map(Object.entries(row)));
    const names = [...new Set(records.flatMap((record) => [...record.keys()]))];
    return { names, rows: records.map((record) => names.map((name) => plain(record.get(name)))) };
  }
  const table = rows as Partial<t.TextTable> | undefined;
  if (table?.header?.map && table.rows?.every((row) => Array.isArray(row))) {
    const separator = table.separator?.[0] ?? ",";
    return {
      names: table.header.map(String),
      rows: table.rows.map((row) => row.map(plain)),
      separator,
    };
  }
  const message = "the rows are no table; give an array of objects, and put one row in an array";
  throw new SilentWoodError({ kind: "input", message });
}

/** No cell is an error here, since only the engine may decide that a row is unreadable. */
function plain(cell: t.Cell): t.Cell {
  if (cell === null || cell === undefined) return null;
  return typeof cell === "number" || typeof cell === "boolean" ? cell : String(cell);
}
