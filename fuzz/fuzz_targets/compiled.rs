//! The compiled model file, and planning within the caps that it states.

#![no_main]

use libfuzzer_sys::{Corpus, fuzz_target};
use sha2::{Digest, Sha256};
use silentwood_core::model::Model;
use silentwood_core::options::Options;

fuzz_target!(|file: &[u8]| -> Corpus {
    let Some((contents, _)) = file.split_last_chunk::<32>() else { return Corpus::Reject };
    if !contents.starts_with(b"\x89SILWOOD") {
        return Corpus::Reject;
    }
    // No mutation would get past the old checksum.
    let file = [contents, &Sha256::digest(contents)].concat();
    if let Ok(model) = Model::load(&file, &Options::default()) {
        silentwood_fuzz::check_forest(model.forest());
        let again = Model::load(&model.compile(), &Options::default()).expect("it loads again");
        assert!(again.forest() == model.forest() && again.manifest() == model.manifest());
    }
    Corpus::Keep
});
