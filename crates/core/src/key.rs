//! Order-preserving integer keys, and sets of them.
//!
//! A cell becomes a key with the same order as its value. Every split of every library is then a
//! [`KeySet`], so nothing after the importer knows about `<`, `<=`, default directions or categories.

use serde::{Deserialize, Serialize};

/// A cell as an unsigned integer.
pub type Key = u64;

/// The key of a missing cell, below that of every value.
pub const MISSING: Key = 0;

/// The 32-bit key of a float32. NaN is missing, and -0.0 equals 0.0.
pub fn from_f32(value: f32) -> Key {
    if value.is_nan() {
        return MISSING;
    }
    let bits = (value + 0.0).to_bits();
    Key::from(if bits >> 31 == 0 { bits | 1 << 31 } else { !bits })
}

/// The 64-bit key of a float64. NaN is missing, and -0.0 equals 0.0.
pub fn from_f64(value: f64) -> Key {
    if value.is_nan() {
        return MISSING;
    }
    let bits = (value + 0.0).to_bits();
    if bits >> 63 == 0 { bits | 1 << 63 } else { !bits }
}

/// The 32-bit key of a category's name, in a column whose model knows only hashes of names.
pub fn from_name(name: &str) -> Key {
    from_hash(hash(name))
}

/// The key of the name with this hash. The empty name's is [`MISSING`], so that each hash keeps a
/// key to itself.
pub(crate) fn from_hash(hash_of_name: u32) -> Key {
    Key::from(hash_of_name ^ hash(""))
}

/// CatBoost's hash of a category.
fn hash(name: &str) -> u32 {
    naive_cityhash::cityhash64(name.as_bytes()) as u32
}

/// The inverse of [`from_f32`]. Keys outside the infinities give NaN.
pub fn to_f32(key: Key) -> f32 {
    let key = key as u32;
    f32::from_bits(if key >> 31 == 1 { key ^ 1 << 31 } else { !key })
}

/// The inverse of [`from_f64`]. Keys outside the infinities give NaN.
pub fn to_f64(key: Key) -> f64 {
    f64::from_bits(if key >> 63 == 1 { key ^ 1 << 63 } else { !key })
}

/// A union of key intervals, stored as the ascending keys at which membership changes.
///
/// `[t]` is `key >= t`, and `[0, 1, t]` is the same with missing cells included.
#[derive(Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(test, derive(Debug))]
#[serde(from = "Vec<Key>", into = "Vec<Key>")]
pub struct KeySet(Vec<Key>);

impl KeySet {
    /// The keys from `threshold` up.
    pub fn at_least(threshold: Key) -> Self {
        Self(vec![threshold])
    }

    /// The same values, with missing cells included or not.
    #[must_use]
    pub fn with_missing(self, included: bool) -> Self {
        if self.contains(MISSING) == included {
            return self;
        }
        Self::from([&[MISSING, MISSING + 1], self.cuts()].concat())
    }

    /// Every other key.
    #[must_use]
    pub fn complement(&self) -> Self {
        Self::from([&[MISSING], self.cuts()].concat())
    }

    /// The keys in both sets.
    #[must_use]
    pub fn intersection(&self, other: &Self) -> Self {
        let mut candidates = [self.cuts(), other.cuts()].concat();
        candidates.sort_unstable();
        let mut inside = false;
        candidates.retain(|&key| {
            let was_inside =
                std::mem::replace(&mut inside, self.contains(key) && other.contains(key));
            inside != was_inside
        });
        Self(candidates)
    }

    /// Whether `key` is in the set.
    pub fn contains(&self, key: Key) -> bool {
        self.0.partition_point(|&cut| cut <= key) % 2 == 1
    }

    /// Whether no key is in the set.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The ascending keys at which membership changes; the first one enters the set.
    pub fn cuts(&self) -> &[Key] {
        &self.0
    }
}

/// Takes cuts in any order. Two equal cuts cancel.
impl From<Vec<Key>> for KeySet {
    fn from(mut cuts: Vec<Key>) -> Self {
        cuts.sort_unstable();
        let odd_runs = cuts.chunk_by(Key::eq).filter(|run| run.len() % 2 == 1);
        Self(odd_runs.map(|run| run[0]).collect())
    }
}

impl From<KeySet> for Vec<Key> {
    fn from(set: KeySet) -> Self {
        set.0
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn small_set() -> impl Strategy<Value = KeySet> {
        prop::collection::vec(0..12 as Key, 0..6).prop_map(KeySet::from)
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn keys_keep_the_order_of_floats(a in any::<f32>(), b in any::<f32>()) {
            for b in [b, a.next_up(), -a] {
                prop_assert_eq!(Some(from_f32(a).cmp(&from_f32(b))), a.partial_cmp(&b));
                prop_assert_eq!(Some(from_f64(a.into()).cmp(&from_f64(b.into()))), a.partial_cmp(&b));
            }
            prop_assert_eq!(to_f32(from_f32(a)), a);
            prop_assert_eq!(to_f64(from_f64(a.into())), f64::from(a));
        }

        #[test]
        fn set_operations_agree_with_membership(a in small_set(), b in small_set(), key in 0..13 as Key) {
            prop_assert_eq!(a.intersection(&b).contains(key), a.contains(key) && b.contains(key));
            prop_assert_eq!(a.complement().contains(key), !a.contains(key));
            prop_assert_eq!(a.clone().with_missing(true).contains(key), key == MISSING || a.contains(key));
        }
    }

    #[test]
    fn missing_is_below_every_value() {
        assert_eq!(from_f32(f32::NAN), MISSING);
        assert!(from_f32(f32::NEG_INFINITY) > MISSING);
        assert!(from_f64(f64::NEG_INFINITY) > MISSING);
    }
}
