/** A number, a category's name or a truth value. `null`, `undefined` and `NaN` are missing. */
export type Cell = number | bigint | string | boolean | null | undefined;

/** Cells by column name. Other keys are ignored, and one that only some rows lack is missing. */
export type Row = Readonly<Record<string, Cell>>;

/** A CSV file, split into cells. They are read as the command line reads them, so `NA` is missing. */
export interface TextTable {
  readonly header: readonly string[];
  readonly rows: readonly (readonly string[])[];
  /** It helps to tell a decimal comma. The default is `,`. */
  readonly separator?: string;
}

export type Rows = readonly Row[] | TextTable;

export interface ConnectOptions {
  /** The credential. It travels inside the connection, never in a URL. */
  token?: string;
  /** Which of the server's models to use. */
  model?: string;
  /** Accepts only this version of the model. */
  version?: string;
  /** Accepts only the manifest with this hash, which `silentwood inspect` prints. */
  manifestHash?: string;
  /** Keeps the keys in the browser's IndexedDB. They decrypt every query that was made with them. */
  keepKeys?: boolean;
  /** Unless false, leaves out the keys that only save the server time. */
  fewestKeys?: boolean;
  /** Allows `ws://` beyond loopback, where anyone on the path can read the token and alter scores. */
  plaintext?: boolean;
  /** Seconds for which the server may be silent: 30. */
  timeout?: number;
  /** Seconds for which to keep trying after a lost connection or a busy server: 30. */
  retryFor?: number;
  signal?: AbortSignal;
}

export interface CallOptions {
  /** Abandons the call. The client stays usable. */
  signal?: AbortSignal;
  onProgress?: (done: number, total: number) => void;
}

/** What the server discloses. All of its text is the server's, so show it as text only. */
export interface Manifest {
  readonly name: string;
  readonly version: string;
  readonly hash: string;
  readonly features: readonly Feature[];
  readonly classes: readonly string[];
  /** The names of a prediction's margins, probabilities, values and label, in that order. */
  readonly outputs: readonly string[];
  readonly isGuarded: boolean;
  /** Set if the server offers contributions. */
  readonly explains?: "shap" | "path";
}

export interface Feature {
  readonly name: string;
  readonly kind: "number" | "category";
  readonly categories: readonly string[];
  /** Whether a name that is not listed means something to the model. */
  readonly takesOtherNames: boolean;
  /** Whether a row without this cell is unreadable. */
  readonly isRequired: boolean;
}

/** A list is empty where the model has no such output. */
export interface Prediction {
  readonly margins: number[];
  /** In the order of the manifest's classes. */
  readonly probabilities: number[];
  readonly values: number[];
  readonly label?: string;
  readonly error?: undefined;
}

/** A margin's contributions and its baseline add up to that margin. */
export interface Explanation {
  /** By margin, and then by feature. */
  readonly contributions: number[][];
  readonly baselines: number[];
  readonly error?: undefined;
}

/** A row that was sent as a dummy. The server decides what is readable, so do not let it see you react. */
export interface Unreadable {
  readonly error: string;
}

/** One result for each row, in order. */
export type Results<T> = (T | Unreadable)[] & {
  /** The columns in which a category that the model has not seen was taken as missing. */
  readonly unseen: readonly string[];
};

/** A class, or for a model without classes the number of a margin. */
export type Direction = { towards: string } | { awayFrom: string };

export interface Reason {
  readonly feature: string;
  /** How far it pushed that way, in the units of the margin. */
  readonly push: number;
}

/** What has crossed the network so far. */
export interface Traffic {
  readonly sentBytes: number;
  readonly receivedBytes: number;
  /** The part of what was sent that is public keys. */
  readonly keyBytes: number;
  /** Some bytes from the middle of the last ciphertext that was sent. */
  readonly sample: Uint8Array;
}
