//! When a sheet is cheaper than ordinary queries.

use super::cost::{self, Work};
use super::manifest::{Manifest, layout_of, parameters_of};
use super::query::Round;
use super::sheet::{Exchange, SheetLayout};

/// Sampling, rounding and packing one ciphertext, counted in products.
const HANDLING: usize = 30;

/// The fewest rows that cost less on a sheet. A sheet costs the same however few it has.
pub fn least_sheet_rows(manifest: &Manifest, sheet: &SheetLayout) -> usize {
    let parameters = parameters_of(manifest);
    let computing = |exchange: &Exchange| {
        let (primes, outputs) = (exchange.parameters.primes, exchange.outputs.len());
        let is_dense = matches!(exchange.round, Round::Leaves);
        let terms = outputs * if is_dense { exchange.uploads() } else { exchange.height };
        let terms = terms + exchange.lock.map_or(0, |lock| lock.terms() + exchange.uploads());
        let outputs = exchange.replies();
        let work = Work {
            transforms: (terms + exchange.uploads()) * (primes + 1) + outputs * (3 * primes + 4),
            products: terms * 2 * primes + (exchange.uploads() + outputs) * HANDLING,
            ..Work::default()
        };
        work.passes(parameters) as f64 * exchange.parameters.degree as f64
    };
    let sending = cost::BYTE_PRICE as f64 * sheet.bytes() as f64;
    let whole = sheet.exchanges().map(computing).sum::<f64>() + sending;
    (whole / cost::row_in_full_query(layout_of(manifest), parameters) as f64).ceil() as usize
}
