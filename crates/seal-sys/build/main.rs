//! Compiles the C++ shim against the SEAL in `SEAL_DIR` or, by default, the bundled one.

mod bundled;
mod installed;

use std::path::Path;
use std::process::ExitCode;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

fn main() -> ExitCode {
    println!("cargo::rerun-if-env-changed=SEAL_DIR");
    println!("cargo::rerun-if-changed=cpp");
    println!("cargo::rerun-if-changed=src/ffi.rs");
    println!("cargo::rerun-if-env-changed=DOCS_RS");
    // Documentation links nothing, and docs.rs has no network to fetch SEAL with.
    if std::env::var_os("DOCS_RS").is_some() {
        return ExitCode::SUCCESS;
    }
    if let Err(error) = build() {
        eprintln!("{error}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}

fn build() -> Result<()> {
    let mut shim = cxx_build::bridge("src/ffi.rs");
    tune(&mut shim).std("c++17").file("cpp/shim.cpp");
    match std::env::var_os("SEAL_DIR").filter(|prefix| !prefix.is_empty()) {
        Some(prefix) => installed::link(shim, Path::new(&prefix)),
        None => bundled::compile(shim),
    }
}

/// SEAL is unusably slow without optimisation, so debug builds get it too.
fn tune(build: &mut cc::Build) -> &mut cc::Build {
    build.opt_level(3).debug(false).define("NDEBUG", None).warnings(false)
}

fn compile(build: &cc::Build, library: &str) -> Result<()> {
    build.try_compile(library).map_err(|error| {
        format!(
            "{error}\nSEAL needs a C++17 compiler: install g++ or clang++, or name one in CXX and CC"
        )
        .into()
    })
}
