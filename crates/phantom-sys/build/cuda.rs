//! Compiles the shim and the kernels with nvcc, and binds the shim.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

pub fn build() -> Result<()> {
    let out = PathBuf::from(env::var("OUT_DIR")?);
    bindgen::builder()
        .header("cuda/shim.h")
        .allowlist_function("sw_.*")
        .generate()?
        .write_to_file(out.join("shim.rs"))?;

    // Documentation and type checks link nothing, so they need neither nvcc nor PhantomFHE.
    if variable("DOCS_RS").is_some() {
        return Ok(fs::write(out.join("kernels.fatbin"), [])?);
    }

    let phantom = PathBuf::from(variable("PHANTOM_DIR").ok_or(
        "the cuda feature needs PhantomFHE: install it as docs/gpu.md says, and set PHANTOM_DIR",
    )?);
    let toolkit = PathBuf::from(variable("CUDA_HOME").unwrap_or("/usr/local/cuda".into()));
    let architecture = variable("CUDA_ARCH").unwrap_or("sm_90".into());
    check_library(&phantom.join("lib/libPhantom.so"))?;

    let nvcc = || {
        let mut nvcc = Command::new(toolkit.join("bin/nvcc"));
        nvcc.args(["-O3", "-std=c++17", "-arch"]).arg(&architecture);
        nvcc
    };
    run(nvcc().args(["--fatbin", "cuda/kernels.cu", "-o"]).arg(out.join("kernels.fatbin")))?;
    run(nvcc()
        .args(["--lib", "--default-stream=per-thread", "-Xcompiler=-fPIC", "cuda/shim.cu"])
        .arg("-isystem")
        .arg(phantom.join("include/phantom"))
        .arg("-o")
        .arg(out.join("libsilentwood_phantom.a")))?;

    for folder in [out, phantom.join("lib"), toolkit.join("targets/x86_64-linux/lib")] {
        println!("cargo::rustc-link-search=native={}", folder.display());
    }
    for library in ["static=silentwood_phantom", "Phantom", "cudart", "stdc++"] {
        println!("cargo::rustc-link-lib={library}");
    }
    Ok(())
}

fn variable(name: &str) -> Option<OsString> {
    println!("cargo::rerun-if-env-changed={name}");
    env::var_os(name).filter(|value| !value.is_empty())
}

/// With a CUDA runtime of its own, PhantomFHE's failed launches would be hidden from the shim.
fn check_library(path: &Path) -> Result<()> {
    const SHARED_RUNTIME: &[u8] = b"libcudart.so";
    let name = path.display();
    println!("cargo::rerun-if-changed={name}");
    let library = fs::read(path).map_err(|error| {
        format!("cannot read {name} ({error}); set PHANTOM_DIR to PhantomFHE's absolute prefix")
    })?;
    if library.windows(SHARED_RUNTIME.len()).any(|bytes| bytes == SHARED_RUNTIME) {
        return Ok(());
    }
    Err(format!(
        "{name} has a static CUDA runtime, which hides its errors; \
         build it with -DCMAKE_CUDA_RUNTIME_LIBRARY=Shared"
    )
    .into())
}

fn run(nvcc: &mut Command) -> Result<()> {
    let status = nvcc.status().map_err(|error| {
        format!("cannot run {:?} ({error}); set CUDA_HOME to a CUDA toolkit", nvcc.get_program())
    })?;
    status.success().then_some(()).ok_or_else(|| format!("{nvcc:?} failed").into())
}
