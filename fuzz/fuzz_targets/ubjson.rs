//! XGBoost's UBJSON.

#![no_main]

use libfuzzer_sys::{Corpus, fuzz_target};

fuzz_target!(|file: &[u8]| -> Corpus { silentwood_fuzz::check_import(b"{L", file) });
