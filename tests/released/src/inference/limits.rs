//! `silentwood::limits`.

use std::fmt::{Debug, Display};

use silentwood::ImportError;
use silentwood::limits::{
    CATEGORIES, CLASSES, CUTS, DEPTH, FEATURES, FILE_BYTES, FILE_VALUES, Invalid, LABEL_CLASSES,
    LEAF_VALUES, LEAVES, NAME_BYTES, NESTING, OPERATORS, STRING_BYTES, TREES,
};

use crate::{Shared, Unwinds, is};

const _: usize = FILE_BYTES;
const _: usize = NESTING;
const _: usize = FILE_VALUES;
const _: usize = STRING_BYTES;
const _: usize = OPERATORS;
const _: usize = FEATURES;
const _: usize = TREES;
const _: usize = LEAVES;
const _: usize = LEAF_VALUES;
const _: usize = CUTS;
const _: usize = DEPTH;
const _: usize = CLASSES;
const _: usize = LABEL_CLASSES;
const _: usize = CATEGORIES;
const _: usize = NAME_BYTES;

fn invalid_variants(this: Invalid) {
    match this {
        Invalid::TooLarge { what, limit } => is::<(&'static str, usize)>((what, limit)),
        Invalid::Damaged(a) => is::<String>(a),
        _ => {}
    }
}

implements!(Invalid: Shared, Clone, Debug, PartialEq, Eq, std::error::Error, Display, Unwinds);
implements!(ImportError: From<Invalid>);
