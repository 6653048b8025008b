//! The file that lists a service's models and clients. It names secrets and holds none.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use silentwood::net::Grant;
use silentwood::{Reveal, Schema};

use crate::secrets;

const FORMAT: u32 = 1;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Config {
    #[serde(rename = "format")]
    _format: u32,
    /// Of every model.
    #[serde(default)]
    require: Vec<Defence>,
    models: BTreeMap<String, ModelEntry>,
    #[serde(default)]
    clients: BTreeMap<String, ClientEntry>,
    /// Never implied, or revoking the last client would admit everybody.
    anonymous: Option<ClientEntry>,
    #[serde(skip)]
    folder: PathBuf,
}

/// Read first, since a later format may have other fields.
#[derive(Deserialize)]
struct Preamble {
    format: u32,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ModelEntry {
    file: PathBuf,
    version: Option<String>,
    #[serde(default)]
    require: Vec<Defence>,
}

/// What a model must have been compiled with, so that a forgotten flag stops a start or a reload.
#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Defence {
    Guard,
    Label,
}

impl Defence {
    pub fn check(self, schema: &Schema) -> Result<()> {
        let (is_met, flag) = match self {
            Self::Guard => (schema.guard, "--guard"),
            Self::Label => (schema.output.reveal() == Reveal::Label, "--reveal label"),
        };
        ensure!(is_met, "the configuration requires {flag} of it; compile it with that");
        Ok(())
    }
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct ClientEntry {
    models: Option<Vec<String>>,
    token_files: Vec<PathBuf>,
    token_variables: Vec<String>,
    certificate_files: Vec<PathBuf>,
    rows_per_hour: Option<u64>,
    explanations_per_hour: Option<u64>,
}

impl Config {
    pub fn read(path: &Path) -> Result<Self> {
        let name = path.display();
        let text = fs::read_to_string(path).with_context(|| format!("cannot read {name}"))?;
        let Preamble { format } = parse(path, &text)?;
        ensure!(
            format == FORMAT,
            "{name} has format {format} and this build reads {FORMAT}; upgrade silentwood"
        );
        let config: Self = parse(path, &text)?;
        ensure!(!config.models.is_empty(), "{name} lists no model; add a [models.NAME] table");
        if config.clients.is_empty() && config.anonymous.is_none() {
            tracing::warn!("{name} admits nobody; add a [clients.NAME] or an [anonymous] table");
        }
        Ok(Self { folder: path.parent().unwrap_or(path).to_owned(), ..config })
    }

    /// Each model's name, file and version, and what it must have.
    pub fn models(&self) -> impl Iterator<Item = (&str, PathBuf, Option<&str>, Vec<Defence>)> {
        self.models.iter().map(|(name, model)| {
            let required = [&self.require[..], &model.require].concat();
            (name.as_str(), self.folder.join(&model.file), model.version.as_deref(), required)
        })
    }

    pub fn grants(&self, verifies_certificates: bool) -> Result<Vec<Grant>> {
        let named = self.clients.iter().map(|(name, client)| {
            ensure!(
                verifies_certificates || client.certificate_files.is_empty(),
                "client {name} has a certificate; name its authority with --client-ca"
            );
            self.grant(Grant::client(name)?, client).with_context(|| format!("client {name}"))
        });
        named.chain(self.anonymous.iter().map(|entry| self.grant(Grant::anyone(), entry))).collect()
    }

    fn grant(&self, mut grant: Grant, client: &ClientEntry) -> Result<Grant> {
        for file in &client.token_files {
            grant = grant.token(&secrets::token_in_file(&self.folder.join(file))?);
        }
        for variable in &client.token_variables {
            let token = secrets::token_in_variable(variable)?;
            grant = grant.token(&token.context("one of its token_variables is not set; set it")?);
        }
        for file in client.certificate_files.iter().map(|file| self.folder.join(file)) {
            grant = grant
                .certificate(&secrets::read_credential("the certificate file", &file)?)
                .with_context(|| file.display().to_string())?;
        }
        if let Some(models) = &client.models {
            grant = grant.models(models);
        }
        if let Some(rows) = client.rows_per_hour {
            grant = grant.rows_per_hour(rows);
        }
        if let Some(rows) = client.explanations_per_hour {
            grant = grant.explanations_per_hour(rows);
        }
        Ok(grant)
    }
}

/// The parser's own report quotes the line, where somebody may have pasted a token.
fn parse<T: DeserializeOwned>(path: &Path, text: &str) -> Result<T> {
    toml::from_str(text).map_err(|error| {
        let before = text.bytes().take(error.span().map_or(0, |span| span.start));
        let line = 1 + before.filter(|&byte| byte == b'\n').count();
        let problem = match error.message().rsplit_once(", expected ") {
            Some((found, expected)) if found.contains('"') => format!("expected {expected}"),
            _ => error.message().to_owned(),
        };
        anyhow!("{}, line {line}: {problem}", path.display())
    })
}
