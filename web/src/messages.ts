// What a client and its worker say to each other.

import type { Failure } from "./errors.js";
import type { Cell, ConnectOptions, Explanation, Prediction, Unreadable } from "./types.js";

export type Settings = Omit<ConnectOptions, "signal">;

/** `Cells` of crates/wasm/src/table.rs. */
export interface Cells {
  names: readonly string[];
  rows: readonly (readonly Cell[])[];
  separator?: string;
}

/** A prediction has the number of its class in place of a label. */
export interface Scored {
  rows: ((Prediction | Explanation | Unreadable) & { class?: number })[];
  unseen: string[];
  failure?: Failure;
}

export type Call =
  | { method: "connect"; address: string; settings: Settings }
  | { method: "score"; cells: Cells; explains: boolean }
  | { method: "reasons"; numbers: number[]; className: string; isTowards: boolean; count: number }
  | { method: "traffic" };

export type ToWorker = { id: number } & (Call | { method: "cancel" });

export type FromWorker =
  { id: number; done: number } | { id: number; value: unknown } | { id: number; failure: Failure };

/** A worker as the client sees it, on either platform. */
export interface Thread {
  send(message: ToWorker): void;
  /** Says whether a call is waiting, for which Node.js must stay alive. */
  setBusy(isBusy: boolean): void;
  stop(): void;
}

export type StartThread = (
  onMessage: (message: FromWorker) => void,
  onCrash: (cause: string) => void,
) => Thread;
