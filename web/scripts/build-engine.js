// Builds crates/wasm into engine/.

import { execFileSync } from "node:child_process";
import { resolve } from "node:path";

const TARGET = "wasm32-unknown-unknown";
const root = resolve(import.meta.dirname, "../..");
const built = resolve(
  root,
  process.env.CARGO_TARGET_DIR ?? "target",
  TARGET,
  "web/silentwood_wasm.wasm",
);

/** @param {string} command @param {string[]} rest */
function cargo(command, ...rest) {
  execFileSync("cargo", [command, "--locked", "-p", "silentwood-wasm", ...rest], {
    cwd: root,
    stdio: "inherit",
  });
}

const simd = `target.${TARGET}.rustflags = ["-C", "target-feature=+simd128"]`;
cargo("build", "--target", TARGET, "--profile", "web", "--config", simd);
cargo("run", "--features", "bindings", "--", built, "web/engine");
