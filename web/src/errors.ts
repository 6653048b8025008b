import type { Explanation, Prediction, Results } from "./types.js";

export type ErrorKind =
  /** Nothing that speaks SilentWood answers at the address. */
  | "address"
  /** The server answers, and takes no WebSocket from this page. */
  | "origin"
  /** The token is missing, wrong or revoked. */
  | "token"
  /** The server lacks the model, the version or an explanation. */
  | "model"
  /** The manifest is not the pinned one, or is invalid, insecure or too large. */
  | "manifest"
  | "quota"
  | "busy"
  /** The connection was lost, and did not come back in time. */
  | "connection"
  /** The server broke the protocol, or failed. */
  | "server"
  /** The rows are no table, or a file's header lacks a column. Nothing was sent. */
  | "input"
  | "option"
  /** The kept keys cannot be read or stored. */
  | "keys"
  | "cancelled"
  /** The client was closed, or its worker cannot run. */
  | "closed";

/** An error as it crosses from the worker. */
export interface Failure {
  kind: ErrorKind;
  message: string;
}

/** Every error of this package. Its message names the cause and the remedy. */
export class SilentWoodError extends Error {
  override readonly name = "SilentWoodError";
  readonly kind: ErrorKind;
  /** The results of the rows that were done before it. Like them, it stays out of a log's listing. */
  declare readonly results?: Results<Prediction | Explanation>;

  constructor({ kind, message }: Failure, results?: Results<Prediction | Explanation>) {
    super(message);
    this.kind = kind;
    Object.defineProperty(this, "results", { value: results });
  }
}

/** A failure of the engine's as it is, and anything else as one of this kind. */
export function asFailure(thrown: unknown, kind: ErrorKind): Failure {
  if (typeof thrown === "object" && thrown !== null && "kind" in thrown) {
    const { kind, message } = thrown as Failure;
    return { kind, message };
  }
  return { kind, message: thrown instanceof Error ? thrown.message : String(thrown) };
}
