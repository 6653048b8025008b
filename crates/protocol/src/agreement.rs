//! What both sides derive from the manifest: the ring, the keys, and the size of every message.

use std::sync::{Arc, OnceLock};

use silentwood_bfv::linear::{MODULUS, Rotation};
use silentwood_bfv::{Kernel, KeySet, ReplyFormat, Ring, Seed};
use silentwood_core::layout::{
    Comparison, Copied, Layout, LockLayout, Manifest, Parameters, Round, SheetLayout, layout_of,
    parameters_of,
};

use crate::error::Error;
use crate::wire::{FIRST_VERSION, GUARDED, Kind, LABEL_VERSION, MessageFormat};

/// Keys that only save time are added while all keys stay below this size.
const KEY_BYTES: usize = 5_900_000;

/// The public side of the protocol for one manifest.
pub struct Agreement {
    pub manifest: Manifest,
    pub ring: Arc<Ring>,
    pub keys: KeySet,
    /// Without those that only save time.
    pub fewest_keys: KeySet,
    /// Whether a client has put the fewest in the place of `keys`, and that made a difference.
    #[cfg_attr(not(feature = "net"), expect(dead_code))]
    pub has_left_keys_out: bool,
    /// If the model has sheets.
    pub sheet: Option<Arc<SheetLayout>>,
    #[cfg_attr(not(feature = "net"), expect(dead_code))]
    pub kernel: Kernel,
    /// The place of the coin at each position. Empty if no coins are sent.
    pub bit_layout: Vec<Option<u32>>,
    /// Those of the locks of cells and of coins, which are the same for any number of rows.
    copies: [OnceLock<Arc<[Copied]>>; 2],
}

impl Agreement {
    pub fn new(manifest: &Manifest, kernel: Kernel) -> Result<Self, Error> {
        let ring = Arc::new(Ring::new(kernel, parameters_of(manifest).ring())?);
        let [keys, fewest_keys] = [KEY_BYTES, 0].map(|room| key_set(manifest, &ring, room));
        // A browser cannot make a server wait, so it would have to hold all of a sheet's replies.
        let has_sheets = !cfg!(target_arch = "wasm32");
        let sheet = has_sheets.then(|| SheetLayout::of(manifest)).flatten().map(Arc::new);
        let is_blind = manifest.caps().comparison() == Comparison::Blind;
        let bit_layout = if is_blind { layout_of(manifest).paths.bit_layout() } else { Vec::new() };
        let (manifest, copies) = (manifest.clone(), Default::default());
        let has_left_keys_out = false;
        Ok(Self {
            manifest,
            ring,
            keys,
            fewest_keys,
            has_left_keys_out,
            sheet,
            kernel,
            bit_layout,
            copies,
        })
    }

    /// For a client that makes only the keys which a server cannot do without.
    #[cfg(feature = "net")]
    pub fn with_fewest_keys(self) -> Self {
        Self {
            has_left_keys_out: self.keys != self.fewest_keys,
            keys: self.fewest_keys.clone(),
            ..self
        }
    }

    pub fn layout(&self) -> &Layout {
        layout_of(&self.manifest)
    }

    pub fn parameters(&self) -> &Parameters {
        parameters_of(&self.manifest)
    }

    pub fn is_blind(&self) -> bool {
        self.manifest.caps().comparison() == Comparison::Blind
    }

    pub fn check_rows(&self, found: usize) -> Result<(), Error> {
        let most = self.manifest.rows_per_query();
        if (1..=most).contains(&found) { Ok(()) } else { Err(Error::RowCount { most, found }) }
    }

    pub fn check_cells(&self, rows: &[Vec<f64>]) -> Result<(), Error> {
        let expected = self.manifest.schema().features.len();
        let wrong = rows.iter().map(Vec::len).find(|&found| found != expected);
        wrong.map_or(Ok(()), |found| Err(Error::RowLength { expected, found }))
    }

    /// The format of every reply but the scores.
    pub fn slot_format(&self) -> ReplyFormat {
        ReplyFormat::new(
            self.parameters().ring(),
            MODULUS.into(),
            self.parameters().path_primes,
            self.ring.degree(),
        )
    }

    /// The format of the scores, for each limb.
    pub fn score_formats(&self) -> Vec<ReplyFormat> {
        let (primes, stride) = (self.parameters().leaf_primes, self.layout().leaves.stride);
        self.parameters()
            .limb_moduli()
            .map(|modulus| ReplyFormat::new(self.parameters().ring(), modulus, primes, stride))
            .collect()
    }

    /// The primes of the ciphertexts in a client's message.
    pub fn primes(&self, kind: Kind) -> usize {
        match kind {
            Kind::Marks => self.parameters().leaf_primes,
            Kind::Bits | Kind::Evidence => self.parameters().path_primes,
            _ => self.parameters().primes,
        }
    }

    /// The lock that a reply starts with, if any.
    pub fn lock(&self, reply: Kind, rows: usize) -> Option<LockLayout> {
        let round = self.layout().rounds().find(|&round| Kind::reply(round) == reply)?;
        self.layout().lock(round, rows)
    }

    /// What each position of one of its sections holds.
    pub fn copies(&self, lock: &LockLayout) -> Arc<[Copied]> {
        let find = || lock.copies(self.layout(), &self.bit_layout).into();
        match lock.round {
            Round::Compare => self.copies[0].get_or_init(find).clone(),
            Round::Paths => self.copies[1].get_or_init(find).clone(),
            _ => find(),
        }
    }

    /// The ciphertexts in a message of a query.
    pub fn count(&self, kind: Kind, rows: usize) -> usize {
        let Layout { shards, compare, paths, leaves, label, .. } = self.layout();
        let (select, route, limbs) = (compare.select, paths.route, self.parameters().limbs);
        let (compared, routed) =
            (rows.div_ceil(select.lanes.count), rows.div_ceil(route.lanes.count));
        let unguarded = match kind {
            Kind::Keys => self.keys.lengths(&self.ring).len(),
            Kind::Query => compared * select.inputs,
            Kind::Comparisons => compared * shards * select.outputs,
            Kind::Coins => routed * shards * route.inputs,
            Kind::Paths => routed * shards * route.outputs,
            Kind::Marks => limbs * leaves.ciphertexts(rows),
            Kind::Scores => limbs * rows * leaves.replies().len(),
            Kind::Bits | Kind::Duels => label.map_or(0, |label| label.duel_ciphertexts(rows)),
            Kind::Evidence | Kind::Verdicts => {
                label.map_or(0, |label| label.verdict_ciphertexts(rows))
            }
        };
        unguarded + self.lock(kind, rows).map_or(0, |lock| lock.outputs())
    }

    /// Every message of a query, in order.
    pub fn messages(&self) -> impl Iterator<Item = Kind> + use<> {
        self.layout().rounds().flat_map(|round| [Kind::upload(round), Kind::reply(round)])
    }

    /// The ciphertexts that one side sends for one row: [`Kind::upload`] or [`Kind::reply`].
    pub fn total(&self, side: fn(Round) -> Kind) -> usize {
        self.layout().rounds().map(|round| self.count(side(round), 1)).sum()
    }

    /// The format of a message for `rows` rows; keys are for none. A query ends with the seeds
    /// that the next one will start with.
    pub fn format(&self, kind: Kind, rows: usize) -> MessageFormat {
        let each = |length| vec![length; self.count(kind, rows)];
        let lengths = match kind {
            Kind::Keys => return self.key_format(&self.keys),
            Kind::Query => {
                let announcement = self.count(kind, 1) * size_of::<Seed>();
                [each(self.ring.seeded_len(self.primes(kind))), vec![announcement]].concat()
            }
            Kind::Coins | Kind::Marks | Kind::Bits | Kind::Evidence => {
                each(self.ring.seeded_len(self.primes(kind)))
            }
            Kind::Comparisons | Kind::Paths | Kind::Duels | Kind::Verdicts => {
                each(self.slot_format().len(self.ring.degree()))
            }
            Kind::Scores => each(self.score_formats()[0].len(self.ring.degree())),
        };
        let Layout { label, is_guarded, .. } = self.layout();
        let version =
            label.map_or(FIRST_VERSION, |_| LABEL_VERSION) + GUARDED * u16::from(*is_guarded);
        MessageFormat { version, kind, rows, lengths }
    }

    /// Keys serve any model with the same parameters, whatever it reveals.
    pub fn key_format(&self, keys: &KeySet) -> MessageFormat {
        let lengths = keys.lengths(&self.ring);
        MessageFormat { version: FIRST_VERSION, kind: Kind::Keys, rows: 0, lengths }
    }
}

fn key_set(manifest: &Manifest, ring: &Ring, room: usize) -> KeySet {
    let (layout @ Layout { compare, paths, label, .. }, parameters) =
        (layout_of(manifest), parameters_of(manifest));
    let mut maps = vec![
        (compare.select, parameters.primes),
        (compare.groups.shape(), parameters.path_primes),
        (paths.route, parameters.path_primes),
        (paths.groups.shape(), parameters.path_primes),
    ];
    let label_groups = label.iter().flat_map(|label| [label.duels, label.verdicts]);
    maps.extend(label_groups.map(|groups| (groups.shape(), parameters.path_primes)));
    let mut keys = KeySet { relinearizes: compare.code.weight > 1, ..KeySet::default() };
    let add = |keys: &mut KeySet, rotation, primes: usize| {
        let most = keys.rotations.entry(rotation).or_default();
        *most = primes.max(*most);
    };
    for &(shape, primes) in &maps {
        shape.rotations().for_each(|rotation| add(&mut keys, rotation, primes));
    }

    // With a key for two baby steps, every other one is hoisted.
    maps.sort_by_key(|(shape, _)| std::cmp::Reverse(shape.distinct_sources() * shape.babies()));
    for (shape, primes) in maps.into_iter().filter(|(shape, _)| shape.babies() > 2) {
        let mut more = keys.clone();
        add(&mut more, Rotation::Left(2 * shape.baby_stride()), primes);
        if more.lengths(ring).iter().sum::<usize>() <= room {
            keys = more;
        }
    }
    let locks = layout.rounds().filter_map(|round| layout.lock(round, 1));
    let rotations = locks.flat_map(|lock| lock.window.rotations());
    rotations.for_each(|rotation| add(&mut keys, rotation, parameters.primes));
    keys
}
