import assert from "node:assert/strict";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after } from "node:test";

import Papa from "papaparse";

import { findChromium, root, serve } from "../scripts/programs.js";

export const program = process.env.SILENTWOOD_PROGRAM ?? join(root, "target/debug/silentwood");
export const fixture = (path) => join(root, "fixtures", path);
export const MODEL = fixture("xgb_categorical/model.json");

export const scratch = mkdtempSync(join(tmpdir(), "silentwood-"));
after(() => rmSync(scratch, { recursive: true }));

assert.ok(findChromium() || !process.env.CI, "CI needs chromium");
export const withChromium = { skip: !findChromium() && "chromium is not installed" };

export const parse = (text) => Papa.parse(text, { header: true, skipEmptyLines: true }).data;
export const table = (path) => parse(readFileSync(fixture(path), "utf8"));

/** The rows of a case as a program would hold them. */
export function records(name) {
  const cell = (text) => (text === "" ? null : Number.isNaN(Number(text)) ? text : Number(text));
  const record = (row) =>
    Object.fromEntries(Object.entries(row).map(([key, text]) => [key, cell(text)]));
  return table(`${name}/rows.csv`).map(record);
}

export async function served(t, ...flags) {
  const server = await serve(program, flags);
  t.after(server.stop);
  return server;
}

export function assertClose(found, expected) {
  const isClose = Math.abs(found - expected) <= 1e-5 + 1e-5 * Math.abs(expected);
  assert.ok(found !== "" && isClose, `${found} is not ${expected}`);
}

export function assertScores(found, expected) {
  assert.equal(found.length, expected.length);
  found.forEach(({ margins, probabilities, label }, row) => {
    assertClose(margins[0], expected[row].margin_0);
    assertClose(probabilities[1], expected[row].prob_1);
    assert.equal(label, expected[row].label);
  });
}
