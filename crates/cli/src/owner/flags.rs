//! The owner's options for another program, which may hold the model and its rows in memory.

use std::path::Path;

use anyhow::Result;
use clap::builder::Resettable;
use silentwood::{Model, ModelError, Options, Schema};

use super::{CapsArgs, OwnerArgs, ValidationRows, progress, read_model};
use crate::files;
use crate::rows::Dialect;

/// The owner's options, as `silentwood compile` takes them, without the program's name.
///
/// In each method, `rows` stand in place of `--validation`, and the caller shows the model's
/// warnings and report.
#[derive(clap::Parser)]
#[command(no_binary_name = true)]
#[command(mut_arg("quantize", |flag| flag.requires(Resettable::Reset)))]
#[command(mut_arg("cluster", |flag| flag.requires(Resettable::Reset)))]
pub struct OwnerFlags {
    #[command(flatten)]
    caps: CapsArgs,
    #[command(flatten)]
    owner: OwnerArgs,
    #[command(flatten)]
    dialect: Dialect,
}

impl OwnerFlags {
    /// Whether categorical cells hold codes, also in the validation rows.
    pub fn has_category_codes(&self) -> bool {
        self.dialect.category_codes
    }

    /// Loads a model file.
    pub fn load_file(&self, path: &Path, rows: Option<ValidationRows>) -> Result<Model> {
        self.load(&path.display().to_string(), &read_model(path)?, rows)
    }

    /// Loads the `bytes` of a model file, which messages call `name`.
    pub fn load(&self, name: &str, bytes: &[u8], rows: Option<ValidationRows>) -> Result<Model> {
        let load = |options| self.owner.load_bytes(name, bytes, &self.dialect, options, rows);
        self.caps.load(self.owner.options(self.dialect.category_codes), load)
    }

    /// Writes a compiled model as `silentwood compile` does.
    pub fn save(model: &Model, path: &Path) -> Result<()> {
        files::write_atomically(path, &model.compile())
    }

    /// Lets `prepare` make a model of `schema` with these options.
    pub fn prepare(
        &self,
        schema: &Schema,
        rows: Option<ValidationRows>,
        prepare: impl FnOnce(&Options) -> Result<Model, ModelError>,
    ) -> Result<Model> {
        self.caps.load(self.owner.options(self.dialect.category_codes), |mut options| {
            options.validation = self.owner.read_validation(schema, &self.dialect, rows)?;
            Ok(progress::showing("the model", options, prepare)?)
        })
    }
}
