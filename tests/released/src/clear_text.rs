//! `silentwood_core`. It promises only what `silentwood` re-exports, so the rest keeps just its paths.

#![allow(unused_imports, reason = "naming them is the test")]

use silentwood_core::codeword::{ConstantWeightCode as _, point as _, range as _};
use silentwood_core::compiled::{CompiledError as _, MAX_BYTES as _};
use silentwood_core::compression::Compression as _;
use silentwood_core::conversion::{Code as _, Form as _, Rule as _, Shuffle as _, Symbol as _};
use silentwood_core::forest::{Forest as _, Node as _, Split as _, Tree as _};
use silentwood_core::grid::Grid as _;
use silentwood_core::import::{ImportError as _, ImportOptions as _, import as _};
use silentwood_core::key::{
    Key as _, KeySet as _, MISSING as _, from_f32 as _, from_f64 as _, to_f32 as _, to_f64 as _,
};
use silentwood_core::limits::{
    CATEGORIES as _, CLASSES as _, CUTS as _, DEPTH as _, FEATURES as _, FILE_BYTES as _,
    FILE_VALUES as _, Invalid as _, LABEL_CLASSES as _, LEAF_VALUES as _, LEAVES as _,
    NAME_BYTES as _, NESTING as _, OPERATORS as _, STRING_BYTES as _, TREES as _,
};
use silentwood_core::linear::{
    Groups as _, Lanes as _, LinearMap as _, MODULUS as _, Rotation as _, Shape as _, Source as _,
    reduce as _,
};
use silentwood_core::lossy::apply as _;
use silentwood_core::model::{Model as _, ModelError as _};
use silentwood_core::options::{Options as _, OptionsError as _, Validation as _};
use silentwood_core::output::{
    LabelRule as _, Link as _, Output as _, Prediction as _, Reveal as _, TIE as _,
};
use silentwood_core::plan::cost::{Work as _, encoded_diagonals as _, map as _, one_row as _};
use silentwood_core::plan::noise::{compare as _, label as _, leaves as _, paths as _};
use silentwood_core::plan::{
    Caps as _, Comparison as _, Flips as _, LeafOrder as _, Manifest as _, ManifestError as _,
    MinimumCaps as _, Parameters as _, Part as _, Plan as _, PlanError as _,
};
use silentwood_core::report::{Change as _, Metric as _, Report as _, Size as _};
use silentwood_core::round::compare::CompareLayout as _;
use silentwood_core::round::label::{LabelLayout as _, Share as _, Veil as _, WIDEST_SCORE as _};
use silentwood_core::round::leaves::{LeafLayout as _, fractions as _, inverse as _};
use silentwood_core::round::paths::PathLayout as _;
use silentwood_core::round::twin::{LabelView as _, Twin as _, View as _};
use silentwood_core::round::{Layout as _, Slots as _, parts as _};
use silentwood_core::schema::{
    Categories as _, Feature as _, Precision as _, Schema as _, Unseen as _,
};
use silentwood_core::simplify::simplify as _;
