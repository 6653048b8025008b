// Times the client in Chromium beside the native one, and a first score on a slow link.
//
// node scripts/measure.js ../target/release/silentwood ~/corpus/paper/{breast,spam}

import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createServer as createHttpServer } from "node:http";
import { createConnection, createServer } from "node:net";
import { tmpdir } from "node:os";
import { basename, extname, join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { gzipSync } from "node:zlib";

import Papa from "papaparse";

import { launchChromium, root, serve } from "./programs.js";

const ROWS = 30;
const BYTES_PER_MS = 10e6 / 8 / 1000;
const ROUND_TRIP_MS = 50;
/** @type {Record<string, string>} */
const TYPES = {
  ".html": "text/html",
  ".js": "text/javascript",
  ".css": "text/css",
  ".wasm": "application/wasm",
};

/** @param {import("node:net").Server} server */
async function listen(server) {
  await once(server.listen(0, "127.0.0.1").unref(), "listening");
  return `127.0.0.1:${/** @type {import("node:net").AddressInfo} */ (server.address()).port}`;
}

/** Serves web/ compressed, as a host of static files would, and counts the bytes. */
function staticHost() {
  const packed = new Map();
  const server = createHttpServer(({ url = "" }, response) => {
    const file = join(root, "web", new URL(url, "http://host").pathname);
    if (!(extname(file) in TYPES && existsSync(file)))
      return void response.writeHead(404).end("absent");
    packed.set(file, packed.get(file) ?? gzipSync(readFileSync(file)));
    response.writeHead(200, { "content-type": TYPES[extname(file)], "content-encoding": "gzip" });
    response.end(packed.get(file));
  });
  const pageBytes = () =>
    [...packed].reduce((sum, [file, bytes]) => sum + (file.includes("site") ? bytes.length : 0), 0);
  return { server, pageBytes };
}

/** When each direction of the slow link is next free. All connections share it. */
const freeAt = [0, 0];

/** @param {string} address */
function behindSlowLink(address) {
  const relay = createServer({ noDelay: true }, (near) => {
    const far = createConnection({
      host: "127.0.0.1",
      port: Number(address.split(":")[1]),
      noDelay: true,
    });
    // TCP's own handshake takes a round trip.
    const opened = performance.now() + ROUND_TRIP_MS;
    [near, far].forEach((from, way) => {
      const to = way === 0 ? far : near;
      let earlier = Promise.resolve();
      from.on("error", () => {}).on("close", () => earlier.then(() => to.end()));
      from.on("data", (bytes) => {
        const sent =
          Math.max(performance.now(), opened, freeAt[way] ?? 0) + bytes.length / BYTES_PER_MS;
        const arrived = setTimeout((freeAt[way] = sent) + ROUND_TRIP_MS / 2 - performance.now());
        earlier = Promise.all([earlier, arrived]).then(() => void to.write(bytes));
      });
    });
  });
  return listen(relay);
}

const [program = "", ...cases] = process.argv.slice(2);
const [browser, files, scratch] = [
  await launchChromium(),
  staticHost(),
  mkdtempSync(join(tmpdir(), "silentwood-")),
];
const fastSite = await listen(files.server);
const slowSite = await behindSlowLink(fastSite);

/** @param {string} address @param {string[][]} lines @param {number[]} margins */
async function inChromium(address, [header = [], ...rows], margins) {
  const page = await browser.newPage();
  await page.goto(`http://${fastSite}/absent`);
  const times = await page.evaluate(
    async ({ entry, address, header, rows, margins }) => {
      const { connect } = await import(entry);
      const start = performance.now();
      const client = await connect(address);
      const connected = performance.now();
      for (const [at, row] of rows.entries()) {
        const [found] = await client.predict({ header, rows: [row] });
        const expected = margins[at] ?? NaN;
        if (!(Math.abs(found.margins[0] - expected) <= 1e-5 + 1e-5 * Math.abs(expected)))
          throw new Error("a wrong score");
      }
      const row = (performance.now() - connected) / rows.length;
      return { connect: connected - start, row, keyBytes: (await client.traffic()).keyBytes };
    },
    { entry: "/dist/browser.js", address, header, rows, margins },
  );
  await page.close();
  return times;
}

/** @param {string} address @param {string[][]} lines */
function natively(address, lines) {
  const [rows, stats] = [join(scratch, "rows.csv"), join(scratch, "stats.json")];
  writeFileSync(rows, Papa.unparse(lines));
  execFileSync(program, ["predict", rows, "--server", address, "--batch=1", "--stats", stats], {
    stdio: "ignore",
  });
  const { seconds_per_row: seconds, key_bytes: keyBytes } = JSON.parse(readFileSync(stats, "utf8"));
  return { row: 1000 * seconds, keyBytes };
}

/** Seconds from an empty cache to the real page's result. @param {string} address @param {boolean} fewestKeys */
async function firstScore(address, fewestKeys) {
  const page = await browser.newPage();
  // The page has no control for this setting.
  await page.addInitScript((fewestKeys) => {
    const post = Worker.prototype.postMessage;
    Worker.prototype.postMessage = function (/** @type {{settings?: object}} */ message) {
      post.call(this, { ...message, settings: { ...message.settings, fewestKeys } });
    };
  }, fewestKeys);
  const start = performance.now();
  await page.goto(`http://${slowSite}/site/index.html#server=${address}`);
  await page.press("#address", "Enter");
  await page.waitForFunction(() => document.activeElement?.id === "answers-title");
  await page.press("#inputs input", "Enter");
  await page.waitForFunction(() => document.querySelector(".headline"));
  const seconds = (performance.now() - start) / 1000;
  await page.close();
  return seconds;
}

console.log(
  "| Set | ms to connect | ms a row | ms, native | Ratio | MB of keys | MB, all keys | s, first score | s, all keys |",
);
const sums = Array(8).fill(0);
/** @param {string} name @param {number[]} figures */
const print = (name, figures) =>
  console.log(`| ${name} | ${figures.map((x) => x.toPrecision(3)).join(" | ")} |`);
for (const folder of cases) {
  const read = (/** @type {string} */ name) =>
    /** @type {string[][]} */ (Papa.parse(readFileSync(join(folder, name), "utf8")).data).slice(
      0,
      ROWS + 1,
    );
  const [lines, margins] = [
    read("rows.csv"),
    read("expected.csv")
      .slice(1)
      .map((line) => Number(line[0])),
  ];
  const model =
    ["model.json", "model.ubj"].map((name) => join(folder, name)).find(existsSync) ?? "";
  const { address, stop } = await serve(program, [
    model,
    `--allow-origin=http://${fastSite},http://${slowSite}`,
  ]);
  const [native, ours, slow] = [
    natively(address, lines),
    await inChromium(address, lines, margins),
    await behindSlowLink(address),
  ];
  const figures = [
    ours.connect,
    ours.row,
    native.row,
    ours.row / native.row,
    ours.keyBytes / 1e6,
    native.keyBytes / 1e6,
  ];
  figures.push(await firstScore(slow, true), await firstScore(slow, false));
  figures.forEach((figure, at) => (sums[at] += figure / cases.length));
  print(basename(folder), figures);
  await stop();
}
print("mean", sums);
console.log(`The page with its engine is ${Math.round(files.pageBytes() / 1000)} kB in gzip.`);
await browser.close();
rmSync(scratch, { recursive: true });
