//! The choice of a back end.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use silentwood_core::plan::Manifest;

use super::{Backend, Cpu};
use crate::Error;
use crate::bfv::Ring;

/// Where a server computes on ciphertexts. Clients cannot tell, except by the time it takes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum BackendKind {
    /// This processor.
    #[default]
    Cpu,
    /// The first visible NVIDIA GPU, in a build with the `cuda` feature. It has not yet run on one.
    Cuda,
}

impl BackendKind {
    /// Opens the back end, and checks that it has room for the model with this manifest.
    #[doc(hidden)]
    #[cfg_attr(not(feature = "cuda"), expect(unused_variables))]
    pub fn open(
        self,
        ring: &Arc<Ring>,
        manifest: Option<&Manifest>,
    ) -> Result<Box<dyn Backend>, Error> {
        match self {
            Self::Cpu => Ok(Box::new(Cpu(ring.clone()))),
            #[cfg(feature = "cuda")]
            Self::Cuda => match super::cuda::Cuda::open(ring.clone(), manifest) {
                Ok(cuda) => Ok(Box::new(cuda)),
                Err(error) => Err(Error::BackendUnavailable { reason: error.to_string() }),
            },
            #[cfg(not(feature = "cuda"))]
            Self::Cuda => Err(Error::BackendUnavailable {
                reason: "it is not in this build; build with `--features cuda`".to_owned(),
            }),
        }
    }
}

impl FromStr for BackendKind {
    type Err = &'static str;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        let is_named = |kind: &Self| kind.to_string() == name;
        [Self::Cpu, Self::Cuda].into_iter().find(is_named).ok_or("expected cpu or cuda")
    }
}

impl fmt::Display for BackendKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Cpu => "cpu",
            Self::Cuda => "cuda",
        })
    }
}
