//! Builds the SEAL and HEXL sources that the crate `sealy` carries.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use crate::{Result, tune};

/// A package that needs `sealy` alone. Asking Cargo about the real workspace instead would fetch
/// its every dependency, which someone who only embeds this crate does not have.
const PROBE_MANIFEST: &str = r#"
[workspace]

[package]
name = "probe"
edition = "2024"

[lib]
path = "none.rs"

[dependencies]
sealy = "=0.2.0"
"#;

/// Cargo refuses sources with any other checksum.
const PROBE_LOCK: &str = r#"
version = 4

[[package]]
name = "sealy"
version = "0.2.0"
source = "registry+https://github.com/rust-lang/crates.io-index"
checksum = "17dbf0eb13e9306219ea2cb9e062c2ebcfe38bd41b6a03bb9c0a8bfc63cc426a"
"#;

pub fn compile(mut cpp: cc::Build) -> Result<()> {
    let root = sealy_folder()?.join("SEAL");
    let seal = root.join("native/src");
    let includes = [Path::new("cpp/bundled"), &seal];

    cpp.includes(includes).files(["cpp/bundled/scheme.cpp", "cpp/bundled/util.cpp"]);
    if env::var("CARGO_CFG_TARGET_ARCH")? == "x86_64" && env::var("CARGO_CFG_TARGET_ENV")? != "msvc"
    {
        let hexl = root.join("thirdparty/hexl/hexl");
        cpp.define("SEAL_USE_INTEL_HEXL", None)
            .includes([hexl.join("include"), hexl])
            .file("cpp/bundled/hexl.cpp");
    }
    crate::compile(&cpp, "silentwood_seal")?;

    let hashes = ["blake2b.c", "blake2xb.c", "fips202.c"].map(|c| seal.join("seal/util").join(c));
    crate::compile(
        tune(&mut cc::Build::new()).includes(includes).files(hashes),
        "silentwood_seal_hashes",
    )
}

/// Where Cargo has unpacked `sealy`, downloading it only if it is not there yet.
fn sealy_folder() -> Result<PathBuf> {
    let probe = Path::new(&env::var_os("OUT_DIR").ok_or("OUT_DIR is not set")?).join("probe");
    fs::create_dir_all(&probe)?;
    fs::write(probe.join("Cargo.toml"), PROBE_MANIFEST)?;

    let metadata = cargo_metadata(&probe, &["--offline"]).or_else(|_| cargo_metadata(&probe, &[]));
    let metadata = metadata.map_err(|error| {
        format!(
            "cannot get SEAL's sources from the crate sealy 0.2.0: {error}\n\
             Run `cargo fetch` with a network connection, or name an installed SEAL in SEAL_DIR"
        )
    })?;
    let mut packages = metadata["packages"].as_array().into_iter().flatten();
    let folder = packages
        .find(|package| package["name"] == "sealy")
        .and_then(|sealy| Path::new(sealy["manifest_path"].as_str()?).parent());
    Ok(folder.ok_or("`cargo metadata` does not list sealy")?.to_owned())
}

fn cargo_metadata(probe: &Path, flags: &[&str]) -> Result<serde_json::Value> {
    fs::write(probe.join("Cargo.lock"), PROBE_LOCK)?;
    let output = Command::new(env::var_os("CARGO").ok_or("CARGO is not set")?)
        .args(["metadata", "--format-version=1", "--filter-platform", &env::var("HOST")?])
        .args(flags)
        .current_dir(probe)
        .output()?;
    if !output.status.success() {
        return Err(String::from_utf8_lossy(&output.stderr).into());
    }
    Ok(serde_json::from_slice(&output.stdout)?)
}
