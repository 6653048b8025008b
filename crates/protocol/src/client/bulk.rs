//! A client's ways into sheets and tickets, and out of them.

use std::sync::Arc;

use rayon::prelude::*;
use silentwood_core::layout::{Outcome, SheetLayout, SheetRow, cell_keys};

use super::holder::KeyHolder;
use super::sheet::ClientSheet;
use super::states::Answer;
use super::ticket::{BlankTicket, Spending, Ticket};
use crate::error::Error;

/// A client of a model that has sheets.
#[derive(Clone)]
pub struct SheetClient {
    holder: Arc<KeyHolder>,
    pub sheet: Arc<SheetLayout>,
}

impl SheetClient {
    pub fn of(holder: &Arc<KeyHolder>) -> Option<Self> {
        Some(Self { holder: holder.clone(), sheet: holder.agreement.sheet.clone()? })
    }

    /// A sheet of these rows.
    pub fn score(&self, rows: &[Vec<f64>]) -> Result<ClientSheet<SheetRow>, Error> {
        let agreement = &self.holder.agreement;
        agreement.check_cells(rows)?;
        let row =
            |cells: &Vec<f64>| SheetRow::new(&self.sheet, &cell_keys(&agreement.manifest, cells));
        Ok(ClientSheet::new(
            self.sheet.clone(),
            agreement.kernel,
            rows.par_iter().map(row).collect(),
        ))
    }

    /// A sheet that makes a book of tickets.
    pub fn make_tickets(&self) -> ClientSheet<BlankTicket> {
        let blanks = BlankTicket::book(&self.sheet);
        ClientSheet::new(self.sheet.clone(), self.holder.agreement.kernel, blanks)
    }

    /// Starts on rows that have one cell per feature, with a ticket for each.
    pub fn spend(&self, tickets: Vec<Ticket>, rows: &[Vec<f64>]) -> (Spending, Vec<u8>) {
        let keys = rows.iter().map(|cells| cell_keys(&self.holder.agreement.manifest, cells));
        Spending::start(self.sheet.clone(), tickets.into_iter().zip(keys))
    }

    pub fn answer(&self, outcome: Outcome) -> Answer {
        Answer::new(self.holder.clone(), outcome)
    }
}
