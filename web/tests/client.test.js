// The package in Node.js, against real servers.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { test } from "node:test";

import { connect } from "silentwood";

import {
  MODEL,
  assertClose,
  assertScores,
  fixture,
  program,
  records,
  served,
  table,
} from "./support.js";

const [rows, expected] = [records("xgb_categorical"), table("xgb_categorical/expected.csv")];

async function connected(t, flags, options) {
  const client = await connect((await served(t, ...flags)).address, options);
  t.after(() => client.close());
  return client;
}

test("scores are the library's, with progress, and an unreadable row costs the same bytes", async (t) => {
  const client = await connected(t, [MODEL]);
  const seen = [];
  assertScores(
    await client.predict(rows, { onProgress: (...counts) => seen.push(counts) }),
    expected,
  );
  assert.deepEqual(seen.at(-1), [rows.length, rows.length]);

  const cost = async (row) => {
    const before = await client.traffic();
    const [result] = await client.predict([row]);
    return [(await client.traffic()).sentBytes - before.sentBytes, result.error];
  };
  const [[bytes], ...others] = [
    await cost(rows[0]),
    await cost({ ...rows[0], colour: new Date() }),
    await cost({}),
  ];
  assert.deepEqual(
    others.map(([sent]) => sent),
    [bytes, bytes],
  );
  assert.match(others[0][1], /column "colour"/);
  assert.match(others[1][1], /lacks "age"/);
  await assert.rejects(client.predict(rows[0]), { kind: "input" });
});

test("labels and the guard work, alone and together, and so do all keys", async (t) => {
  const labels = expected.slice(0, 5).map((row) => row.label);
  for (const flags of [["--guard"], ["--reveal=label"], ["--guard", "--reveal=label"]]) {
    const client = await connected(t, [MODEL, ...flags], { fewestKeys: flags.length === 1 });
    const found = await client.predict(rows.slice(0, 5));
    assert.deepEqual(
      found.map((row) => row.label),
      labels,
    );
    assert.equal(found[0].margins.length, flags.includes("--reveal=label") ? 0 : 1);
  }
});

test("float64 thresholds, hashed categories and the range cover give the library's labels", async (t) => {
  for (const [name, file, ...flags] of [
    ["lgb_categorical", "model.txt"],
    ["cat_one_hot", "model.cbm"],
    ["xgb_binary", "model.json", "--comparison=range-cover"],
  ]) {
    const client = await connected(t, [fixture(`${name}/${file}`), ...flags]);
    const [first] = table(`${name}/rows.csv`);
    const [found] = await client.predict({
      header: Object.keys(first),
      rows: [Object.values(first)],
    });
    assertClose(found.margins[0], table(`${name}/expected.csv`)[0].margin_0);
  }
});

test("contributions are XGBoost's, and give reasons", async (t) => {
  const client = await connected(t, [fixture("xgb_binary/model.json"), "--explain=shap"]);
  const names = client.manifest.features.map((feature) => feature.name);
  const [recorded] = table("contributions/xgb_binary.shap.csv");
  const [found] = await client.contributions([
    Object.fromEntries(names.map((name) => [name, +recorded[name]])),
  ]);
  const wanted = names.map((name) => +recorded[`contribution_0_${name}`]);
  wanted.forEach((amount, at) => assertClose(found.contributions[0][at], amount));
  const [reason] = await client.reasons(
    found,
    { awayFrom: Math.max(...wanted) > 0 ? "0" : "1" },
    1,
  );
  assert.equal(reason.feature, names[wanted.indexOf(Math.max(...wanted))]);
});

test("a cancelled call keeps its results, and the client goes on", async (t) => {
  const [client, job] = [await connected(t, [MODEL]), new AbortController()];
  const many = Array(200).fill(rows).flat();
  const error = await client
    .predict(many, { signal: job.signal, onProgress: () => job.abort() })
    .catch((e) => e);
  assert.equal(error.kind, "cancelled");
  assert.ok(error.results.length > 0 && error.results.length < many.length);
  assertScores(await client.predict(rows.slice(0, 1)), expected.slice(0, 1));
  await assert.rejects(client.contributions(rows), { kind: "model" });
  client.close();
  await assert.rejects(client.predict(rows), { kind: "closed" });
});

test("only the pinned manifest is accepted, and a quota gives its rows first", async (t) => {
  const { address } = await served(t, MODEL, "--rows-per-hour=3");
  const { manifest_hash: manifestHash } = JSON.parse(
    execFileSync(program, ["inspect", MODEL, "--json"]),
  );
  await assert.rejects(connect(address, { manifestHash: "0".repeat(64) }), { kind: "manifest" });
  await assert.rejects(connect(address, { token: 7 }), { kind: "option" });
  await assert.rejects(connect("ws://scores.invalid"), { kind: "address", message: /write wss:/ });
  const client = await connect(address, { manifestHash });
  const error = await client.predict(rows).catch((thrown) => thrown);
  assert.equal(error.kind, "quota");
  assertScores(error.results, expected.slice(0, 3));
  client.close();
});
