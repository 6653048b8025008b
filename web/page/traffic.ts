// What left the device, from the counts at the sockets.

import type { Client } from "silentwood";

import { make, named } from "./dom.js";

export async function trafficOf(client: Client): Promise<Node[]> {
  const { sentBytes, receivedBytes, keyBytes, sample } = await client.traffic();
  const { name, version, hash } = client.manifest;
  const megabytes = (bytes: number) => `${(bytes / 1e6).toFixed(2)} MB`;
  const entry = (term: string, ...text: (Node | string)[]) => [
    make("dt", {}, term),
    make("dd", {}, ...text),
  ];
  const digits = Array.from(sample, (byte) => byte.toString(16).padStart(2, "0")).join("");
  return [
    ...entry(
      "What left this device",
      `${megabytes(keyBytes)} of public keys, and ${megabytes(sentBytes - keyBytes)} of encrypted answers. `,
      `${megabytes(receivedBytes)} came back. The last bytes to leave looked like this: `,
      make("code", {}, digits),
    ),
    ...entry(
      "It sees",
      "Your network address, your browser's kind, this page's site, your token, when you ask, how many rows you " +
        "send, and whether you ask for reasons.",
    ),
    ...entry(
      "It cannot see",
      "Your answers, which of them are unknown, the result, the reasons or your secret key.",
    ),
    ...entry(
      "The model",
      named(name),
      ", version ",
      named(version),
      ", with the manifest ",
      make("code", {}, hash),
    ),
  ];
}
