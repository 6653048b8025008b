// The packed package, in a new project.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { before, test } from "node:test";

import { build, createServer } from "vite";

import { host, launchChromium, root } from "../scripts/programs.js";
import { MODEL, assertClose, records, scratch, served, table, withChromium } from "./support.js";

const [{ margin_0: margin }] = table("xgb_categorical/expected.csv");
const run = (program, cwd, ...words) =>
  execFileSync(program, words, { cwd, encoding: "utf8" }).trim();
const source = (address) => `
  import { connect } from "silentwood";
  const client = await connect(${address});
  const [{ margins }] = await client.predict([${JSON.stringify(records("xgb_categorical")[0])}]);`;

before(() => {
  const packed = run(
    "npm",
    join(root, "web"),
    "pack",
    "--silent",
    "--ignore-scripts",
    "--pack-destination",
    scratch,
  );
  writeFileSync(join(scratch, "package.json"), '{"type": "module"}');
  run("npm", scratch, "install", "--silent", `./${packed}`);
});

test("it scores a row in Node.js, which then exits", async (t) => {
  const { address } = await served(t, MODEL);
  writeFileSync(join(scratch, "score.js"), `${source(`"${address}"`)} console.log(margins[0]);`);
  assertClose(run("node", scratch, "score.js"), margin);
});

test("it scores a row in a Vite project, built and in development", withChromium, async (t) => {
  writeFileSync(
    join(scratch, "main.js"),
    `${source("location.hash.slice(1)")} document.body.append(margins[0]);`,
  );
  writeFileSync(
    join(scratch, "index.html"),
    '<body><script type="module" src="/main.js"></script></body>',
  );
  await build({ root: scratch, logLevel: "warn" });
  const [browser, built] = await Promise.all([launchChromium(), host(join(scratch, "dist"))]);
  const developed = await (
    await createServer({ root: scratch, server: { host: "127.0.0.1", port: 0 } })
  ).listen();
  t.after(() => Promise.all([browser.close(), built.stop(), developed.close()]));

  const origins = [built.origin, new URL(developed.resolvedUrls.local[0]).origin];
  const { address } = await served(t, MODEL, `--allow-origin=${origins.join()}`);
  for (const origin of origins) {
    const [page, errors] = [await browser.newPage(), []];
    page.on("pageerror", (error) => errors.push(error));
    await page.goto(`${origin}/#${address}`);
    await page
      .getByText(/\d/)
      .waitFor({ timeout: 120_000 })
      .catch(() => assert.fail(errors.join()));
    assertClose(await page.innerText("body"), margin);
  }
});
