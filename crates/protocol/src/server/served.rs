//! What all sessions of a model share: its circuit, and randomness that is ready for use.

use std::sync::{Arc, OnceLock};

use silentwood_bfv::{Backend, Cpu, Kernel, Pool};
use silentwood_core::model::{Model, plan_of};
use silentwood_core::plan::sheet::SheetMaps;

use super::circuit::{Blinding, Circuit};
use super::memory::prepared_blindings;
use crate::agreement::Agreement;
use crate::error::Error;

pub struct Served {
    pub circuit: Circuit,
    blindings: Pool<Blinding>,
    /// Made for the first sheet.
    #[cfg_attr(not(feature = "net"), expect(dead_code))]
    pub sheet_maps: OnceLock<Arc<SheetMaps>>,
    pub explanation: Option<Arc<Self>>,
}

impl Served {
    pub fn new(
        model: &Model,
        agreement: Agreement,
        backend: Box<dyn Backend>,
    ) -> Result<Self, Error> {
        let blindings = Pool::new(prepared_blindings(&agreement).count);
        let circuit = Circuit::new(plan_of(model).clone(), agreement, backend)?;
        Ok(Self { circuit, blindings, sheet_maps: OnceLock::new(), explanation: None })
    }

    pub fn on_cpu(model: &Model, kernel: Kernel) -> Result<Self, Error> {
        let agreement = Agreement::new(model.manifest(), kernel)?;
        let backend = Box::new(Cpu(agreement.ring.clone()));
        Self::new(model, agreement, backend)
    }

    /// Adds a blinding to the pool, and returns whether there was room.
    pub fn prepare(&self) -> bool {
        self.blindings.top_up(|| self.circuit.prepare().ok())
    }

    /// The randomness for a query: prepared if there is any, and never used before.
    pub fn blinding(&self, rows: usize) -> Blinding {
        let prepared = if rows == 1 { self.blindings.take() } else { None };
        prepared.unwrap_or_else(|| self.circuit.draw(rows))
    }
}
