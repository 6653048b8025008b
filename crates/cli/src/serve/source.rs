//! Where a service's models and clients come from.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::SystemTime;

use anyhow::Result;
use silentwood::Model;
use silentwood::net::{Grant, ServerTls};

use super::config::{Config, Defence};
use super::settings::Settings;
use crate::owner::OwnerArgs;
use crate::rows::Dialect;
use crate::secrets;

/// What to serve. A [`Model`] converts into it; by default its name is `model`, and its version is
/// the time of the conversion.
pub struct Source(Kind);

enum Kind {
    Ready(Origin),
    Files(Arc<FileArgs>),
}

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("source").required(true).args(["model", "config"]))]
pub struct FileArgs {
    /// The file that the training library saved, or a compiled one
    #[arg(env = "SILENTWOOD_MODEL")]
    model: Option<PathBuf>,
    /// Serve the models and admit the clients that this file lists
    #[arg(long, value_name = "FILE.toml", env = "SILENTWOOD_CONFIG")]
    #[arg(conflicts_with_all = ["name", "model_version", "token_file", "OwnerArgs", "Dialect"])]
    config: Option<PathBuf>,
    /// The authority that issues the client certificates which --config lists
    #[arg(long, value_name = "FILE.pem", env = "SILENTWOOD_CLIENT_CA")]
    #[arg(requires_all = ["tls_cert", "config"], conflicts_with = "model")]
    client_ca: Option<PathBuf>,
    #[command(flatten)]
    pub owner: OwnerArgs,
    #[command(flatten)]
    pub dialect: Dialect,
}

/// All that a service is to be, short of its models, which take long to load.
pub struct Listing {
    pub models: Vec<Listed>,
    pub grants: Vec<Grant>,
    pub tls: Option<ServerTls>,
    /// Whether the model is open to all only because no flag says otherwise.
    pub is_open_by_default: bool,
}

pub struct Listed {
    pub name: String,
    pub version: Option<String>,
    pub origin: Origin,
    pub required: Vec<Defence>,
}

#[derive(Clone)]
pub enum Origin {
    Ready(Arc<Model>, SystemTime),
    File(PathBuf, Arc<FileArgs>),
}

impl From<Model> for Source {
    fn from(model: Model) -> Self {
        Arc::new(model).into()
    }
}

impl From<Arc<Model>> for Source {
    fn from(model: Arc<Model>) -> Self {
        Self(Kind::Ready(Origin::Ready(model, SystemTime::now())))
    }
}

impl Source {
    pub(super) fn files(args: FileArgs) -> Self {
        Self(Kind::Files(Arc::new(args)))
    }

    /// Reads the configuration, the tokens and the certificates.
    pub(super) fn read(&self, settings: &Settings) -> Result<Listing> {
        let args = match &self.0 {
            Kind::Ready(origin) => return Listing::of_one("model", origin.clone(), settings),
            Kind::Files(args) => args,
        };
        let Some(config) = &args.config else {
            let path = args.model.clone().expect("the flags name a model or a configuration");
            let name = path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
            return Listing::of_one(&name, Origin::File(path, args.clone()), settings);
        };
        let (tls, config) = (settings.tls.load(args.client_ca.as_deref())?, Config::read(config)?);
        let models = config.models().map(|(name, path, version, required)| Listed {
            name: name.to_owned(),
            version: version.map(str::to_owned),
            origin: Origin::File(path, args.clone()),
            required,
        });
        let grants = config.grants(args.client_ca.is_some())?;
        Ok(Listing { models: models.collect(), grants, tls, is_open_by_default: false })
    }
}

impl Listing {
    fn of_one(default_name: &str, origin: Origin, settings: &Settings) -> Result<Self> {
        let tls = settings.tls.load(None)?;
        let token = match &settings.token {
            Some(token) => Some(token.clone()),
            None => secrets::token(settings.token_file.as_deref())?,
        };
        let grant = match &token {
            Some(token) => Grant::client("default")?.token(token),
            None => Grant::anyone(),
        };
        let name = settings.name.as_deref().unwrap_or(default_name).to_owned();
        let version = settings.model_version.clone();
        let models = vec![Listed { name, version, origin, required: Vec::new() }];
        Ok(Self { models, grants: vec![grant], tls, is_open_by_default: token.is_none() })
    }
}
