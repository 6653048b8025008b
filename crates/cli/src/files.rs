//! Files that the program writes.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

use anyhow::{Context, Result};
use same_file::Handle;

use crate::Usage;

/// Refuses to write over a file that the command also reads or writes.
pub fn keep_apart(outputs: &[Option<&Path>], inputs: &[Option<&Path>]) -> Result<()> {
    for (index, output) in outputs.iter().enumerate() {
        let Some(output) = output else { continue };
        if *output == Path::new("-") {
            let text =
                "- is not a file to write; name one (results go to standard output without -o)";
            return Err(Usage(text.into()).into());
        }
        if inputs.iter().chain(&outputs[..index]).flatten().any(|other| are_same(output, other)) {
            let output = output.display();
            let text = format!("writing {output} would destroy a file in use; choose another name");
            return Err(Usage(text).into());
        }
    }
    Ok(())
}

fn are_same(output: &Path, other: &Path) -> bool {
    if !output.exists() {
        return std::path::absolute(output).ok() == std::path::absolute(other).ok();
    }
    if other.is_dir() {
        let paths = output.canonicalize().ok().zip(other.canonicalize().ok());
        return paths.is_some_and(|(output, folder)| output.starts_with(folder));
    }
    // Opening a named pipe would block, and writing to one destroys nothing.
    let handle = |path: &Path| path.is_file().then(|| Handle::from_path(path).ok()).flatten();
    let other = if other == Path::new("-") { Handle::stdin().ok() } else { handle(other) };
    other.is_some() && handle(output) == other
}

pub fn create(path: &Path) -> Result<File> {
    File::create(path).with_context(|| cannot_write(path))
}

/// Leaves either the old file or the whole new one, which only its owner can read.
pub fn write_atomically(path: &Path, bytes: &[u8]) -> Result<()> {
    replace(path, bytes).with_context(|| cannot_write(path))
}

/// [`write_atomically`], with the system's own error.
pub fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let mut file = tempfile::NamedTempFile::new_in(folder(path))?;
    file.write_all(bytes)?;
    file.as_file().sync_all()?;
    file.persist(path).map(drop).map_err(|failure| failure.error)
}

pub fn folder(file: &Path) -> &Path {
    file.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."))
}

pub fn cannot_write(path: &Path) -> String {
    format!("cannot write {}", path.display())
}
