//! What a server tells its clients, and the checks that make a stranger's manifest safe to use.

use serde::{Deserialize, Serialize};

use super::caps::{Caps, Comparison, DEGREES, LARGEST_CAP, MOST_LANES, RANGE_BITS, WEIGHTS};
use super::cost;
use super::parameters::{MOST_LIMBS, MOST_PRIMES, PRIME_BITS, Parameters, WIDEST_LIMB};
use super::query::Layout;
use super::sizing::choose_parameters;
use crate::schema::{self, Schema};

const VERSION: u16 = schema::NEWEST_FORMAT;
/// From this version the schema is JSON text, which names its fields.
const JSON_SCHEMA: u16 = 3;
const LARGEST_MANIFEST: usize = 64 << 20;
/// A client holds one query's ciphertexts in memory.
const LARGEST_QUERY: usize = 512 << 20;

/// All that a client learns of a model, besides its own results.
///
/// Message sizes, keys and operation counts follow from it alone.
#[derive(Clone, Debug, Serialize)]
pub struct Manifest {
    schema: Schema,
    caps: Caps,
    parameters: Parameters,
    #[serde(skip)]
    layout: Layout,
}

/// Why a manifest cannot be used.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ManifestError {
    /// It comes from a newer release.
    #[error(
        "the manifest has format version {found}, and this build reads up to {VERSION}; upgrade silentwood"
    )]
    Version {
        /// The manifest's version.
        found: u16,
    },
    /// It is damaged, or contradicts itself.
    #[error("the manifest is not valid ({reason}); fetch it again, or tell the model's owner")]
    Invalid {
        /// What is wrong with it.
        reason: String,
    },
    /// Its parameters would not protect the client's rows.
    #[error("the manifest asks for encryption below 128-bit security; do not use this server")]
    Insecure,
    /// Its queries would exhaust the client.
    #[error(
        "one query would take {bytes} bytes, over the limit of {LARGEST_QUERY}; the model must be made smaller"
    )]
    TooLarge {
        /// The size of one query's messages.
        bytes: usize,
    },
}

impl Manifest {
    /// Checks everything that later code relies on. `parameters` are chosen if not given.
    pub(crate) fn new(
        schema: Schema,
        caps: Caps,
        parameters: Option<Parameters>,
    ) -> Result<Self, ManifestError> {
        let layout = checked_layout(&schema, &caps)
            .ok_or_else(|| invalid("its caps do not fit together"))?;
        let parameters =
            parameters.or_else(|| choose_parameters(&layout)).ok_or(ManifestError::Insecure)?;
        if !are_consistent(&parameters, &layout) {
            return Err(invalid("its parameters do not fit its caps"));
        }
        if !parameters.is_secure() {
            return Err(ManifestError::Insecure);
        }
        match (cost::one_row(&layout, &parameters) * layout.rows_per_query()).bytes {
            bytes if bytes > LARGEST_QUERY => Err(ManifestError::TooLarge { bytes }),
            _ => Ok(Self { schema, caps, parameters, layout }),
        }
    }

    /// The model's columns and outputs.
    pub fn schema(&self) -> &Schema {
        &self.schema
    }

    /// The bounds on the model's size.
    pub fn caps(&self) -> &Caps {
        &self.caps
    }

    /// The most rows in one query. Rows that share a query share its ciphertexts, and cost less.
    pub fn rows_per_query(&self) -> usize {
        self.layout.rows_per_query()
    }

    /// The messages that a client sends for one query.
    pub fn round_trips(&self) -> usize {
        self.layout.rounds().count()
    }

    /// The versioned form that [`Manifest::from_bytes`] reads.
    pub fn to_bytes(&self) -> Vec<u8> {
        let Self { schema, caps, parameters, .. } = self;
        match schema::format_version(schema) {
            version @ JSON_SCHEMA.. => {
                let json = serde_json::to_string(schema).expect("a schema has no maps");
                encode((version, json, caps, parameters))
            }
            version => encode((version, schema, caps, parameters)),
        }
    }

    /// Reads and checks a manifest, which may come from anyone.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, ManifestError> {
        let (found, rest) = decode(bytes)?;
        if !(1..=VERSION).contains(&found) {
            return Err(ManifestError::Version { found });
        }
        let (schema, rest): (Schema, _) = if found >= JSON_SCHEMA {
            let (json, rest) = decode(rest)?;
            (serde_json::from_str(json).map_err(|_| invalid("its schema is damaged"))?, rest)
        } else {
            decode(rest)?
        };
        let ((caps, parameters), rest) = decode(rest)?;
        if !rest.is_empty() {
            return Err(invalid("bytes follow its end"));
        }
        schema.validate().map_err(invalid)?;
        if found != schema::format_version(&schema) {
            return Err(invalid("its outputs do not fit its version"));
        }
        Self::new(schema, caps, Some(parameters))
    }
}

/// Where everything lies in a manifest's queries. As a method, it would be stable API of `silentwood`.
pub fn layout_of(manifest: &Manifest) -> &Layout {
    &manifest.layout
}

/// The ring and moduli of a manifest's queries.
pub fn parameters_of(manifest: &Manifest) -> &Parameters {
    &manifest.parameters
}

/// By bytes, so that a manifest equals itself even if it holds a NaN.
impl PartialEq for Manifest {
    fn eq(&self, other: &Self) -> bool {
        self.to_bytes() == other.to_bytes()
    }
}

fn checked_layout(schema: &Schema, caps: &Caps) -> Option<Layout> {
    let counts = [
        caps.shards.checked_mul(caps.thresholds)?,
        caps.shards.checked_mul(caps.leaves)?,
        caps.compare_sources,
        caps.compare_width,
        caps.path_width,
        caps.block_trees,
    ];
    let (most_lanes, weights) = match caps.comparison {
        Comparison::Blind => (MOST_LANES, &WEIGHTS[..1]),
        Comparison::RangeCover => (1, &WEIGHTS[..]),
    };
    let plausible = counts.iter().all(|count| (1..=LARGEST_CAP).contains(count))
        && DEGREES.contains(&caps.degree)
        && weights.contains(&caps.weight)
        && RANGE_BITS.contains(&caps.range_bits)
        && [caps.compare_lanes, caps.path_lanes]
            .iter()
            .all(|&n| n.is_power_of_two() && n <= most_lanes)
        && caps.block_size.is_power_of_two()
        && (caps.block_trees..=caps.degree / 2 / caps.path_lanes).contains(&caps.block_size)
        && caps.leaves.is_multiple_of(caps.degree / caps.path_lanes);
    let layout = plausible.then(|| Layout::new(schema, caps))??;
    let (select, route) = (layout.compare.select, layout.paths.route);
    let reachable = select.sources <= 2 * select.inputs
        && select.width <= select.lanes.strip()
        && route.width <= route.lanes.strip();
    reachable.then_some(layout)
}

fn are_consistent(parameters: &Parameters, layout: &Layout) -> bool {
    let Parameters { degree, prime_bits, primes, path_primes, leaf_primes, limbs, limb_bits } =
        *parameters;
    degree == layout.compare.select.lanes.degree
        && PRIME_BITS.contains(&prime_bits)
        && primes <= MOST_PRIMES
        && (2..=primes).contains(&path_primes)
        && (2..=primes).contains(&leaf_primes)
        && (layout.compare.comparison == Comparison::RangeCover || path_primes == primes)
        && (1..=MOST_LIMBS).contains(&limbs)
        && (8..=WIDEST_LIMB).contains(&limb_bits)
        && limbs as u32 * limb_bits >= layout.leaves.score_bits
}

fn format() -> impl bincode::config::Config {
    bincode::config::standard().with_limit::<LARGEST_MANIFEST>()
}

fn encode(value: impl Serialize) -> Vec<u8> {
    bincode::serde::encode_to_vec(value, format()).expect("plain data always encodes")
}

fn decode<'a, T: Deserialize<'a>>(bytes: &'a [u8]) -> Result<(T, &'a [u8]), ManifestError> {
    let decoded = bincode::serde::borrow_decode_from_slice(bytes, format());
    let (value, length) = decoded.map_err(|_| invalid("it is cut short or damaged"))?;
    Ok((value, &bytes[length..]))
}

fn invalid(reason: impl ToString) -> ManifestError {
    ManifestError::Invalid { reason: reason.to_string() }
}
