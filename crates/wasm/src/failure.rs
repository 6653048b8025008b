//! Errors, by what their user can do about them.

use serde::Serialize;
use silentwood::net::{Error, Refusal};
use wasm_bindgen::JsValue;

#[derive(Serialize)]
pub struct Failure {
    /// An `ErrorKind` of `web/src/errors.ts`.
    kind: &'static str,
    message: String,
}

impl Failure {
    pub fn new(kind: &'static str, message: impl ToString) -> Self {
        Self { kind, message: message.to_string() }
    }

    pub fn of_option(message: impl ToString) -> Self {
        Self::new("option", message)
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        use Refusal::*;
        use silentwood::Error::{KeysDamaged, Version};
        let kind = match &error {
            Error::InvalidUrl(_) | Error::NotSilentWood => "address",
            Error::InvalidToken
            | Error::Refused(CredentialRequired | UnknownToken | UnknownCertificate) => "token",
            Error::Refused(UnknownModel { .. } | SeveralModels { .. } | UnknownVersion { .. })
            | Error::ModelChanged { .. }
            | Error::NoExplanation => "model",
            Error::Manifest(_) | Error::OtherManifest { .. } => "manifest",
            Error::Refused(Quota { .. }) => "quota",
            Error::Refused(Busy | Full(_) | Draining) => "busy",
            Error::Connect { .. }
            | Error::Lost(_)
            | Error::Timeout { .. }
            | Error::Refused(TimedOut) => "connection",
            Error::Protocol(KeysDamaged | Version { .. }) => "keys",
            _ => "server",
        };
        Self::new(kind, error)
    }
}

impl From<Failure> for JsValue {
    fn from(failure: Failure) -> Self {
        to_js(&failure)
    }
}

pub fn to_js(value: &impl Serialize) -> JsValue {
    serde_wasm_bindgen::to_value(value).expect("plain data always converts")
}
