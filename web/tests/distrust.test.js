// A relay before a real server forges its frames. docs/wire.md has their form.

import assert from "node:assert/strict";
import { randomFillSync } from "node:crypto";
import { once } from "node:events";
import { createConnection } from "node:net";
import { test } from "node:test";
import { crc32 } from "node:zlib";

import { connect } from "silentwood";
import { WebSocketServer } from "ws";

import { MODEL, records, served } from "./support.js";

const [GREETING, HEADER, DATA] = [6, 20, 1];
const rows = records("xgb_categorical");

/** `forge` gets each data frame's payload and number, and returns what to send in its place. */
async function relay(t, address, forge) {
  const server = new WebSocketServer({ host: "127.0.0.1", port: 0 });
  t.after(() => server.close());
  server.on("connection", (client) => {
    const upstream = createConnection(+address.split(":")[1], "127.0.0.1").on("error", () => {});
    client.on("message", (bytes) => upstream.write(bytes)).on("close", () => upstream.destroy());
    let [held, isGreeted, number] = [Buffer.alloc(0), false, 0];
    const take = (length) => ([held] = [held.subarray(length), held.subarray(0, length)])[1];
    upstream.on("data", (bytes) => {
      held = Buffer.concat([held, bytes]);
      if (!isGreeted && (isGreeted = true)) client.send(take(GREETING));
      while (held.length >= HEADER && held.length >= HEADER + held.readUInt32LE(8)) {
        const header = take(HEADER);
        const real = take(header.readUInt32LE(8));
        const payload = header.readUInt32LE(4) === DATA ? forge(real, number++) : real;
        header.writeUInt32LE(payload.length, 8);
        header.writeUInt32LE(crc32(payload), 16);
        client.send(Buffer.concat([header, payload]));
      }
    });
  });
  await once(server, "listening");
  return `127.0.0.1:${server.address().port}`;
}

test("forged replies change nothing that is sent", async (t) => {
  const { address } = await served(t, MODEL, "--guard");
  const garble = (reply, number) =>
    number > 0 ? randomFillSync(reply, reply.length - 4096) : reply;
  const [sent, margins] = [[], []];
  for (const forge of [(reply) => reply, garble]) {
    const client = await connect(await relay(t, address, forge));
    margins.push((await client.predict(rows.slice(0, 2)))[1].margins[0]);
    sent.push((await client.traffic()).sentBytes);
    client.close();
  }
  assert.equal(sent[0], sent[1]);
  assert.notEqual(margins[0], margins[1]);
});

test("caps that overflow 32 bits are refused like any that are too large", async (t) => {
  const { address } = await served(t, MODEL);
  // The caps follow the comparison and a degree of 8,192. Each is a varint.
  const DEGREE = Buffer.from([0, 251, 0, 32]);
  const varint = (number) => Buffer.from([252, ...new Uint8Array(Uint32Array.of(number).buffer)]);
  const [SHARDS, THRESHOLDS, SOURCES, WIDTH, LEAVES, PATH_WIDTH] = [1, 2, 4, 5, 6, 8];
  const forged = (changes) => (manifest) => {
    let at = manifest.indexOf(DEGREE) + DEGREE.length;
    const parts = [manifest.subarray(0, at)];
    for (let field = 0; field <= PATH_WIDTH; field++) {
      const real = manifest.subarray(at, (at += { 251: 3, 252: 5 }[manifest[at]] ?? 1));
      parts.push(field in changes ? varint(changes[field]) : real);
    }
    return Buffer.concat([...parts, manifest.subarray(at)]);
  };
  (await connect(await relay(t, address, forged({ [SHARDS]: 1 })))).close();
  for (const changes of [
    { [THRESHOLDS]: 2 ** 24, [LEAVES]: 2 ** 24 },
    { [THRESHOLDS]: 2 ** 24, [LEAVES]: 2 ** 24, [WIDTH]: 256, [PATH_WIDTH]: 256, [SOURCES]: 2 },
    { [THRESHOLDS]: 2 ** 24, [SOURCES]: 2 ** 24, [WIDTH]: 2 ** 24 },
    { [SHARDS]: 2 ** 12, [THRESHOLDS]: 2 ** 12 },
    { [SHARDS]: 2 ** 31, [LEAVES]: 2 ** 31 },
  ]) {
    await assert.rejects(connect(await relay(t, address, forged(changes))), { kind: "manifest" });
  }
});
