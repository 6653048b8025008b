//! CatBoost's binary file, from FlatBuffers to the splits that its statistics become.

#![no_main]

use libfuzzer_sys::{Corpus, fuzz_target};

fuzz_target!(|file: &[u8]| -> Corpus { silentwood_fuzz::check_import(b"CBM1", file) });
