//! The public layout: all that follows from a manifest, and the client's steps on clear slots.
//!
//! Nothing here can name a forest or a plan. Encryption adds nothing to the meaning of a round.

mod caps;
mod code;
mod combination;
mod compare;
pub mod cost;
mod ends;
mod fuses;
mod label;
mod leaves;
mod lock;
mod manifest;
pub mod noise;
mod parameters;
mod parts;
mod paths;
mod query;
mod sheet;
mod sheet_cost;
mod sheet_lock;
mod sheet_row;
mod sizing;

pub use self::caps::{Caps, Comparison};
pub(crate) use self::caps::{DEGREES, LARGEST_CAP, MOST_LANES, RANGE_BITS, WEIGHTS};
pub use self::code::{Code, Rule, Symbol};
pub use self::combination::{Combination, TRIALS, TrialSums, Wrapping};
pub use self::compare::CompareLayout;
pub(crate) use self::compare::{DIGIT_STEPS, cell_bits};
pub use self::ends::{Outcome, cell_keys, lay_out_rows};
pub use self::fuses::{FUSE_SUMS, FUSES, fuse_deviation};
pub(crate) use self::label::LOW_BITS;
pub use self::label::{LabelLayout, Share, WIDEST_SCORE};
pub use self::leaves::{LeafLayout, Weights};
pub(crate) use self::lock::WORD;
pub use self::lock::{Copied, LockLayout};
pub use self::manifest::{Manifest, ManifestError, layout_of, parameters_of};
pub use self::parameters::{Limb, Parameters};
pub use self::parts::{Part, ScorePart, Slots, parts, score_parts};
pub use self::paths::PathLayout;
pub use self::query::{Layout, Round};
pub use self::sheet::{Exchange, SHEET_ROWS, SheetLayout};
pub use self::sheet_cost::least_sheet_rows;
pub use self::sheet_lock::SheetLock;
pub use self::sheet_row::SheetRow;
pub(crate) use self::sizing::choose_parameters;
