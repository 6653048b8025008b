//! A client takes its manifest from a stranger.

use silentwood::{Client, Comparison, Manifest, ManifestError, Reveal};
use silentwood_core::layout::parameters_of;

use crate::forests::Recipe;
use crate::options;

fn manifest(comparison: Comparison) -> Manifest {
    Recipe::SMALL.grow().model(&options(comparison)).manifest().clone()
}

#[test]
fn a_modulus_too_large_for_its_ring_is_refused() {
    let manifest = manifest(Comparison::Blind);
    let mut bytes = manifest.to_bytes();
    // The parameters end with: primes, path primes, leaf primes, limbs, limb bits.
    let primes = bytes.len() - 5;
    assert_eq!(usize::from(bytes[primes]), parameters_of(&manifest).primes);
    bytes[primes..][..2].fill(9);
    assert_eq!(Manifest::from_bytes(&bytes).unwrap_err(), ManifestError::Insecure);
}

#[test]
fn a_manifest_that_is_cut_short_or_from_a_later_release_says_so() {
    let bytes = manifest(Comparison::Blind).to_bytes();
    for length in 0..bytes.len() {
        assert!(matches!(
            Manifest::from_bytes(&bytes[..length]),
            Err(ManifestError::Invalid { .. })
        ));
    }
    let as_version = |version| Manifest::from_bytes(&[&[version], &bytes[1..]].concat());
    assert_eq!(as_version(99).unwrap_err(), ManifestError::Version { found: 99 });
    assert!(matches!(as_version(2), Err(ManifestError::Invalid { .. })), "it has scores");
}

/// Every byte in turn becomes a small number, or one of bincode's long forms of a large one.
#[test]
fn any_changed_number_is_refused_or_leaves_a_manifest_that_a_client_can_use() {
    let large = [2, 9, 12, 15, 19, 24, 31, 40, 63]
        .map(|bits| [&[253][..], &(1u64 << bits).to_le_bytes()].concat());
    let numbers: Vec<Vec<u8>> =
        [0, 1, 3, 48, 250].map(|number| vec![number]).into_iter().chain(large).collect();
    let (mut too_large, mut used) = (0, 0);
    let mut label_alone = options(Comparison::Blind);
    label_alone.reveal = Some(Reveal::Label);
    let of_labels = Recipe { margins: 3, ..Recipe::SMALL }.grow().model(&label_alone);
    label_alone.guard = true;
    let guarded = Recipe { margins: 3, ..Recipe::SMALL }.grow().model(&label_alone);
    let of_scores = [Comparison::Blind, Comparison::RangeCover].map(manifest);
    for original in of_scores.iter().chain([of_labels.manifest(), guarded.manifest()]) {
        let (bytes, comparison) = (original.to_bytes(), original.caps().comparison());
        for (at, number) in (0..bytes.len()).flat_map(|at| numbers.iter().map(move |n| (at, n))) {
            let replaced = 1 + 2 * usize::from(bytes[at] == 251);
            let rest = bytes.get(at + replaced..).unwrap_or_default();
            match Manifest::from_bytes(&[&bytes[..at], number, rest].concat()) {
                Err(error) => {
                    too_large += usize::from(matches!(error, ManifestError::TooLarge { .. }))
                }
                Ok(changed) => {
                    let differs = changed.caps() != original.caps()
                        || parameters_of(&changed) != parameters_of(original);
                    if differs
                        && comparison == Comparison::Blind
                        && changed.caps().leaves() < 1 << 16
                    {
                        let row = vec![0.0; changed.schema().features.len()];
                        Client::new(&changed).unwrap().query(&[row]).unwrap();
                        used += 1;
                    }
                }
            }
        }
    }
    assert!(too_large > 0 && used > 0, "{too_large} too large, {used} used");
}
