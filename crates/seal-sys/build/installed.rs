//! Links a SEAL 4.x that CMake has installed.

use std::path::Path;

use crate::Result;

pub fn link(mut shim: cc::Build, prefix: &Path) -> Result<()> {
    let unusable = |missing: &str| {
        format!(
            "SEAL_DIR is {}, which has no {missing}. Set it to the absolute path given to \
             `cmake --install --prefix` for a static SEAL 4.x, or unset it to use the bundled SEAL",
            prefix.display()
        )
    };
    let versions = prefix.join("include").read_dir().into_iter().flatten().flatten();
    let minor = versions
        .filter_map(|entry| {
            entry.file_name().to_str()?.strip_prefix("SEAL-4.")?.parse::<u32>().ok()
        })
        .max()
        .ok_or_else(|| unusable("include/SEAL-4.x"))?;
    let archive = format!("libseal-4.{minor}.a");
    let libraries = ["lib", "lib64"]
        .map(|folder| prefix.join(folder))
        .into_iter()
        .find(|folder| folder.join(&archive).is_file())
        .ok_or_else(|| unusable(&format!("lib/{archive}")))?;

    crate::compile(
        shim.include(prefix.join(format!("include/SEAL-4.{minor}"))),
        "silentwood_seal",
    )?;
    println!("cargo::rerun-if-changed={}", libraries.join(archive).display());
    println!("cargo::rustc-link-search=native={}", libraries.display());
    println!("cargo::rustc-link-lib=static=seal-4.{minor}");
    Ok(())
}
