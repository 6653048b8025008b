import { SilentWoodError, connect, forgetKeys } from "silentwood";
import type { Client, Prediction, Results, Row } from "silentwood";

import { readCsv, writeCsv } from "./csv.js";
import { find, named, onSubmit, sentence } from "./dom.js";
import { buildForm } from "./form.js";
import { reasonsOf, resultOf } from "./result.js";
import { trafficOf } from "./traffic.js";

/** Seconds. Long enough for another replica to take over, and short enough for a person. */
const RETRY_FOR = 5;
const SECTIONS = ["answers", "seen", "batch"];

let client: Client;
let readRow: () => Row;
let fileJob: AbortController | undefined;

const input = (id: string) => find<HTMLInputElement>(id);
const typed = (id: string) => input(id).value.trim() || undefined;
const showTraffic = async () => find("traffic").replaceChildren(...(await trafficOf(client)));

// A link may fill in the settings, but never a token.
const linked = new URLSearchParams(location.hash.slice(1) || location.search);
for (const [id, key] of Object.entries({ address: "server", model: "model", hash: "manifest" })) {
  input(id).value = linked.get(key) ?? "";
}

onSubmit("connect", "connect-error", async () => {
  client?.close();
  for (const id of SECTIONS) find(id).hidden = true;
  const status = find("connect-status");
  status.textContent = "Making keys, and sending their public part…";
  const options = { token: typed("token"), model: typed("model"), manifestHash: typed("hash") };
  client = await connect(input("address").value, {
    ...options,
    keepKeys: input("keep").checked,
    retryFor: RETRY_FOR,
  }).finally(() => status.replaceChildren());

  status.append("Connected to ", named(client.manifest.name), ".");
  readRow = buildForm(find("inputs"), client.manifest.features);
  for (const id of ["result", "reasons", "row-error", "file-status", "file-error"])
    find(id).replaceChildren();
  find("why-choice").hidden = !client.manifest.explains;
  await showTraffic();
  for (const id of SECTIONS) find(id).hidden = false;
  find("answers-title").focus();
});

find("forget").addEventListener("click", () => {
  const say = (text: string) => (find("connect-status").textContent = text);
  forgetKeys().then(
    () => say("No keys are kept in this browser now."),
    (error: Error) => say(sentence(error.message)),
  );
});

onSubmit("row", "row-error", async () => {
  const [rows, result, reasons] = [[readRow()], find("result"), find("reasons")];
  result.replaceChildren("Scoring…");
  reasons.replaceChildren();
  // Both are asked at once, so that no result decides whether or when the second is.
  const scoring = client.predict(rows);
  const explaining =
    client.manifest.explains && input("why").checked ? client.contributions(rows) : undefined;
  const settled = Promise.allSettled([scoring, explaining]);
  try {
    const [prediction] = await scoring.finally(() => result.replaceChildren());
    if (!prediction || prediction.error !== undefined) throw new Error(prediction?.error);
    result.append(...resultOf(client.manifest, prediction));
    if (!explaining) return;
    reasons.append("Asking for the reasons…");
    const [explanation] = await explaining.finally(() => reasons.replaceChildren());
    if (explanation && explanation.error === undefined) {
      reasons.append(...(await reasonsOf(client, explanation, prediction.label)));
    }
  } finally {
    await settled;
    await showTraffic();
  }
});

onSubmit("file-form", "file-error", async () => {
  const [progress, link] = [
    find<HTMLProgressElement>("progress"),
    find<HTMLAnchorElement>("download"),
  ];
  const [file, status] = [input("file").files![0]!, find("file-status")];
  link.hidden = true;
  status.replaceChildren();
  const table = await readCsv(file);
  const offer = (results: Results<Prediction>) => {
    const unreadable = results.filter((result) => result.error !== undefined).length;
    status.textContent = `${results.length - unreadable} of ${table.rows.length} rows are scored.`;
    if (unreadable > 0)
      status.append(` ${unreadable} cannot be read; the column "error" says why.`);
    const blank = table.rows.filter((cells) => !cells.join("").trim()).length;
    if (blank > 0) status.append(` Lines of separators alone, taken as all unknown: ${blank}.`);
    if (results.unseen.length > 0) {
      status.append(
        " Unseen categories count as unknown in ",
        named(results.unseen.join(", ")),
        ".",
      );
    }
    URL.revokeObjectURL(link.href);
    link.href = URL.createObjectURL(writeCsv(table, client.manifest, results));
    link.download = `${file.name.replace(/\.\w+$/, "")}-scores.csv`;
    link.hidden = false;
  };

  fileJob = new AbortController();
  Object.assign(progress, { hidden: false, max: table.rows.length, value: 0 });
  find("cancel").hidden = false;
  try {
    offer(
      await client.predict(table, {
        signal: fileJob.signal,
        onProgress: (done) => (progress.value = done),
      }),
    );
  } catch (error) {
    if (!(error instanceof SilentWoodError)) throw error;
    if (error.kind === "input") error.message += ", and remove any title above the header";
    if (error.results?.length) offer(error.results as Results<Prediction>);
    if (error.kind !== "cancelled") throw error;
    status.prepend("Cancelled. ");
  } finally {
    progress.hidden = find("cancel").hidden = true;
    await showTraffic();
  }
});

find("cancel").addEventListener("click", () => fileJob?.abort());
