// The built page in Chromium, against real servers.

import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { after, before, describe, test } from "node:test";

import { host, launchChromium, root } from "../scripts/programs.js";
import {
  MODEL,
  assertClose,
  fixture,
  parse,
  scratch,
  served,
  table,
  withChromium,
} from "./support.js";

const [rows, expected] = ["rows", "expected"].map((name) => table(`xgb_categorical/${name}.csv`));

describe("the page", withChromium, () => {
  let browser, site;
  before(
    async () =>
      ([browser, site] = await Promise.all([launchChromium(), host(join(root, "web/site"))])),
  );
  after(() => Promise.all([browser.close(), site.stop()]));

  const allowing = (t, ...flags) => served(t, ...flags, "--allow-origin", site.origin);
  const text = (page, selector) => page.locator(`${selector}:not(:empty)`).innerText();
  const idle = (page, form) =>
    page.locator(`#${form}[aria-busy=false]`).waitFor({ state: "attached" });

  async function open(t, address, token = "") {
    const page = await browser.newPage({ viewport: { width: 360, height: 640 }, locale: "en-US" });
    t.after(() => page.close());
    page.setDefaultTimeout(120_000);
    page.urls = [];
    page.on("request", (request) => page.urls.push(request.url()));
    page.on("websocket", (socket) => page.urls.push(socket.url()));
    await page.goto(`${site.origin}/#server=${address}`);
    await page.fill("#token", token);
    await page.press("#address", "Enter");
    await idle(page, "connect");
    return page;
  }

  async function score(page) {
    await page.press("#inputs input", "Enter");
    await idle(page, "row");
  }

  async function scoreFile(page, buffer) {
    await page.setInputFiles("#file", { name: "rows.csv", mimeType: "text/csv", buffer });
    await page.click("text=Score the file");
    await idle(page, "file-form");
  }

  async function saved(page) {
    const [download] = await Promise.all([page.waitForEvent("download"), page.click("#download")]);
    return parse(readFileSync(await download.path(), "utf8"));
  }

  test("a form that is filled by keyboard on a phone gives the library's score and its reasons", async (t) => {
    const { address } = await allowing(t, MODEL, "--explain=shap");
    const page = await open(t, address);
    const gap = rows.findIndex((row) => Object.values(row).includes(""));
    for (const at of [1, gap]) {
      await page.focus("#answers-title");
      for (const [name, cell] of Object.entries(rows[at])) {
        await page.keyboard.press("Tab");
        await page.keyboard.press(name === "colour" ? "Home" : "Backspace");
        await page.keyboard.type(cell);
      }
      await score(page);
      const shown = await text(page, "#result");
      assert.match(shown, new RegExp(`Result: ${expected[at].label}`));
      assert.ok(shown.includes(`${(100 * expected[at].prob_1).toFixed(2)}%`), shown);
      assert.ok((await page.locator("#reasons .bar").count()) > 1);
    }
    assert.match(await text(page, "#traffic"), /MB of public keys.*[0-9a-f]{96}/);
    assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth));
    assert.deepEqual(
      page.urls.filter((url) => !url.startsWith(site.origin) && url !== `ws://${address}/`),
      [],
    );
  });

  test("a title above the header and a line of separators are named", async (t) => {
    const page = await open(t, (await allowing(t, MODEL)).address);
    const [names, cells] = [Object.keys(rows[0]), Object.values(rows[0])];
    const lines = [names, cells, names.map(() => "")].join("\n");
    await scoreFile(page, Buffer.from(`Applicants\n${lines}`));
    assert.match(await text(page, "#file-error"), /lacks.*title above the header/);
    await scoreFile(page, Buffer.from(lines));
    assert.match(await text(page, "#file-status"), /2 of 2 rows.*separators alone.*: 1\./);
  });

  test("a file gives the library's scores, also as a German spreadsheet saves it", async (t) => {
    const page = await open(t, (await allowing(t, MODEL)).address);
    const german = (row) =>
      Object.values(row)
        .map((cell) => cell.replace(".", ","))
        .join(";");
    const lines = [
      `id;${Object.keys(rows[0]).join(";")}`,
      ...rows.map((row) => `=1+1;${german(row)}`),
      "x;1;2;3;4;mauve",
    ];
    for (const file of [
      readFileSync(fixture("xgb_categorical/rows.csv")),
      Buffer.from(`\uFEFF${lines.join("\r\n")}\r\n`, "utf16le"),
    ]) {
      await scoreFile(page, file);
      const found = await saved(page);
      expected.forEach((row, at) =>
        Object.keys(row).forEach((name) => assertClose(found[at][name], row[name])),
      );
    }
    const found = await saved(page);
    assert.equal(found[0].id, "'=1+1");
    assert.match(found.at(-1).error, /column "colour"/);
    assert.match(await text(page, "#file-status"), /18 of 19 rows are scored. 1 cannot be read/);

    for (const [file, cause] of [
      ["age,colour\n1,blue", /lacks "balance"/],
      ["1,2,3,4,blue\n1,2,3,4,blue", /is no header/],
      ["age,colour\n1,bl\xe5", /save it as CSV UTF-8/],
    ]) {
      await scoreFile(page, Buffer.from(file, "latin1"));
      assert.match(await text(page, "#file-error"), cause);
    }
  });

  test("a wrong address, origin or token, a spent quota and a lost connection each say what to do", async (t) => {
    const foreign = await served(t, MODEL, "--allow-origin=https://app.example");
    const refusal = async (...settings) => text(await open(t, ...settings), "#connect-error");
    assert.ok((await refusal(foreign.address)).includes(`--allow-origin ${site.origin}`));
    await foreign.stop();
    assert.match(
      await refusal(foreign.address),
      /check the address and that the server is running/,
    );

    writeFileSync(join(scratch, "token"), "hunter2");
    const server = await allowing(
      t,
      MODEL,
      "--token-file",
      join(scratch, "token"),
      "--rows-per-hour=1",
    );
    assert.match(await refusal(server.address, "hunter3"), /wrong or revoked; ask its owner/);
    const page = await open(t, server.address, "hunter2");
    await score(page);
    await score(page);
    assert.match(await text(page, "#row-error"), /has 0 left; wait \d+ s/);
    assert.ok(!page.urls.join().includes("hunter2"));
    await server.stop();
    await score(page);
    assert.match(await text(page, "#row-error"), /check the .* is running/);
  });

  test("a server's names stay text", async (t) => {
    const markup = "<img src=x onerror=alert(1)>";
    let model = readFileSync(fixture("xgb13_class_names/model.json"), "utf8");
    for (const name of ["high", "mid", "low"])
      model = model.replaceAll(`\\"${name}\\"`, `\\"${markup}${name}\\"`);
    writeFileSync(join(scratch, "markup.json"), model);
    const page = await open(
      t,
      (await allowing(t, join(scratch, "markup.json"), `--name=${markup}`)).address,
    );
    await score(page);
    assert.ok((await text(page, ".headline")).includes(markup));
    assert.ok((await text(page, "#connect-status")).includes(markup));
    assert.equal(await page.locator("img").count(), 0);
  });

  test("keys that are kept are not sent again, until they are forgotten", async (t) => {
    const page = await open(t, (await allowing(t, MODEL)).address);
    await page.click("summary");
    await page.check("#keep");
    const sendsKeys = async () => {
      await page.press("#address", "Enter");
      await idle(page, "connect");
      return !(await text(page, "#traffic")).includes("0.00 MB of public keys");
    };
    assert.deepEqual([await sendsKeys(), await sendsKeys()], [true, false]);
    await page.click("#forget");
    await page.getByText("No keys are kept").waitFor();
    assert.ok(await sendsKeys());
  });
});
