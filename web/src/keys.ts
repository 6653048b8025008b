// Keys that a browser keeps between visits, in the form of the command line's --key-file.

import { SilentWoodError } from "./errors.js";

const DATABASE = "silentwood";
const STORE = "keys";

export function keptKeys(place: string): Promise<Uint8Array | undefined> {
  return inStore("readonly", (store) => store.get(place) as IDBRequest<Uint8Array | undefined>);
}

export async function keepKeys(place: string, keys: Uint8Array): Promise<void> {
  await inStore("readwrite", (store) => store.put(keys, place));
}

/** Removes all keys that `keepKeys` has left in this browser for this page's origin. */
export async function forgetKeys(): Promise<void> {
  await inStore("readwrite", (store) => store.clear());
}

async function inStore<T>(
  mode: IDBTransactionMode,
  ask: (store: IDBObjectStore) => IDBRequest<T>,
): Promise<T> {
  try {
    return await new Promise((resolve, reject) => {
      const opening = indexedDB.open(DATABASE, 1);
      opening.onupgradeneeded = () => opening.result.createObjectStore(STORE);
      opening.onerror = reject;
      opening.onsuccess = () => {
        const transaction = opening.result.transaction(STORE, mode);
        const request = ask(transaction.objectStore(STORE));
        transaction.oncomplete = () => resolve(request.result);
        transaction.onabort = reject;
        opening.result.close();
      };
    });
  } catch {
    const message =
      "keys cannot be kept here, as there is no IndexedDB or it is full; do without keeping them";
    throw new SilentWoodError({ kind: "keys", message });
  }
}
