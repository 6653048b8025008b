// Starts the built page beside a server of the demo model.

import { execFileSync } from "node:child_process";
import { resolve } from "node:path";

import { host, root, serve } from "./programs.js";

execFileSync("cargo", ["build", "--locked", "--bin", "silentwood"], {
  cwd: root,
  stdio: "inherit",
});
const program = resolve(root, process.env.CARGO_TARGET_DIR ?? "target", "debug/silentwood");
const { origin } = await host(resolve(root, "web/site"), 5173);
const model = [resolve(root, "fixtures/demo/model.json"), "--name", "tumours", "--explain", "shap"];
const { address, stop } = await serve(program, [...model, "--allow-origin", origin]);
process.on("exit", stop).on("SIGTERM", () => process.exit());

console.log(`\nOpen ${origin}/#server=${address} and press Connect.`);
console.log("fixtures/demo/rows.csv has rows to try. Ctrl-C stops both.");
