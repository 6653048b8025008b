//! LightGBM's text.

#![no_main]

use libfuzzer_sys::{Corpus, fuzz_target};

fuzz_target!(|file: &[u8]| -> Corpus { silentwood_fuzz::check_import(b"tree\n", file) });
