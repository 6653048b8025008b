//! Where rows come from.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use super::error::{Error, Problem};

/// A file to read.
pub struct Input {
    pub name: String,
    pub bytes: Box<dyn Read + Send>,
    /// Whether reading may wait for a writer, as with a pipe.
    pub is_live: bool,
    pub(super) is_for_server: bool,
}

impl Input {
    /// A file, or standard input for `-`.
    pub fn open(path: &Path) -> Result<Self, Error> {
        let is_live = |file: &File| !file.metadata().is_ok_and(|metadata| metadata.is_file());
        if path == Path::new("-") {
            let is_live = same_file::Handle::stdin().map_or(true, |stdin| is_live(stdin.as_file()));
            return Ok(Self { is_live, ..Self::stored("standard input", io::stdin()) });
        }
        let name = path.display().to_string();
        match File::open(path) {
            Ok(file) => Ok(Self { is_live: is_live(&file), ..Self::stored(&name, file) }),
            Err(error) => Err(Error::of_file(Problem::Io(error)).within(&name)),
        }
    }

    /// Bytes that are all there. Messages call them `name`.
    pub fn stored(name: &str, bytes: impl Read + Send + 'static) -> Self {
        Self { name: name.to_owned(), bytes: Box::new(bytes), is_live: false, is_for_server: false }
    }

    /// Says whether a server made the request, and will count the [`Lines`].
    pub fn for_server(self, is_for_server: bool) -> Self {
        Self { is_for_server, ..self }
    }
}
