//! The choice of a back end.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::cpu::Cpu;
use super::interface::{Backend, Workload};
use crate::error::Error;
use crate::ring::Ring;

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

/// Opens a back end, and checks that it has room for the workload.
#[cfg_attr(not(feature = "cuda"), expect(unused_variables))]
pub fn open_backend(
    kind: BackendKind,
    ring: &Arc<Ring>,
    workload: &Workload,
) -> Result<Box<dyn Backend>, Error> {
    match kind {
        BackendKind::Cpu => Ok(Box::new(Cpu(ring.clone()))),
        #[cfg(feature = "cuda")]
        BackendKind::Cuda => match super::cuda::Cuda::open(ring.clone(), workload) {
            Ok(cuda) => Ok(Box::new(cuda)),
            Err(error) => Err(Error::BackendUnavailable { reason: error.to_string() }),
        },
        #[cfg(not(feature = "cuda"))]
        BackendKind::Cuda => Err(Error::BackendUnavailable {
            reason: "it is not in this build; build with `--features cuda`".to_owned(),
        }),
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
