//! VFL-NN: the host's bottom layer feeds the guest's interactive layer under the host's key.
//!
//! The weights between them are shared, or the guest could solve the host's *term*, activations
//! times weights, for the activations. The original's "accumulated noise" is the host's share.
//!
//! An exact product of two integer matrices gives both away to lattice reduction, so each product
//! that is opened is first blurred by the other party.

use ndarray::{Array2, ArrayView1, ArrayView2};
use rand::rngs::ChaCha20Rng;
use rand::{CryptoRng, RngExt, SeedableRng};
use sha2::{Digest, Sha256};
use silentwood_bfv::rng;
use zeroize::Zeroizing;

use super::batches::{Batch, Batches};
use super::layers::{Bottom, GuestLayers};
use super::range::{Quantity, Range, VALUE_BITS, step_factor};
use super::state::Weights;
use super::{Method, Setup, rescale};
use crate::Error;
use crate::link::Link;
use crate::product::{EncryptedMatrix, Packing};
use crate::scheme::{Evaluator, KeyHolder, Rotations, Scheme, field};

/// The most steps by which a product is blurred. That is 2^-10, and four times what one step of an
/// activation or error moves it by through a weight of 1.
const BLUR: u64 = 1 << 17;

pub struct Guest {
    evaluator: Evaluator,
    layers: GuestLayers,
    share: Array2<u64>,
    loss: f64,
}

pub struct Host {
    holder: KeyHolder,
    bottom: Bottom,
    share: Array2<u64>,
}

impl Guest {
    pub fn start(
        setup: &Setup,
        layers: GuestLayers,
        share: Array2<u64>,
        peer: &mut Link,
    ) -> Result<Self, Error> {
        Self::new(&setup.scheme, &rotations(setup.batches, &share), layers, share, peer)
    }

    /// Prediction needs no rotations.
    pub fn new(
        scheme: &Scheme,
        rotations: &Rotations,
        layers: GuestLayers,
        share: Array2<u64>,
        peer: &mut Link,
    ) -> Result<Self, Error> {
        Ok(Self { evaluator: peer.receive_keys(scheme, rotations)?, layers, share, loss: 0.0 })
    }

    /// The host's activations, encrypted, and its term in the clear.
    pub fn forward(
        &self,
        peer: &mut Link,
        rows: usize,
        range: &mut Range,
    ) -> Result<(EncryptedMatrix, Array2<f64>), Error> {
        let (packing, shape) = (activations(rows, &self.share), (rows, self.share.ncols()));
        let encrypted = EncryptedMatrix::new(
            packing,
            peer.receive_encrypted(&self.evaluator, packing.inputs())?,
        );
        let products = encrypted.multiply(&self.evaluator, self.share.view());
        let masks = field::random(shape.0 * shape.1);
        peer.send_all(&self.evaluator.reply(products, &packing.sums(), &masks))?;
        self.evaluator.prepare_replies();

        let mut term = matrix(shape, peer.receive_residues(masks.len())?);
        subtract(&mut term, masks);
        Ok((encrypted, range.decode(Quantity::Layer, &term)))
    }
}

impl Method for Guest {
    fn step(&mut self, peer: &mut Link, batch: &Batch, range: &mut Range) -> Result<(), Error> {
        let rows = batch.labels.len();
        let (encrypted, term) = self.forward(peer, rows, range)?;
        let (evaluator, packing) = (&self.evaluator, weights(rows, &self.share));
        let other_share =
            EncryptedMatrix::new(packing, peer.receive_encrypted(evaluator, packing.inputs())?);
        let (loss, errors) = self.layers.descend(batch, term);
        let errors = range.encode(Quantity::Errors, errors.view());
        self.loss += loss;

        // For the host: the errors of its activations.
        let clear = blurred(&field::product(self.share.view(), errors.t()), rng());
        let products = other_share.multiply(evaluator, errors.t());
        peer.send_all(&evaluator.reply(products, &packing.sums(), &clear))?;

        // For neither: the gradient of the shared weights.
        let products = encrypted.transposed(evaluator).multiply(evaluator, errors.view());
        let sums = activations(rows, &self.share).transposed().sums();
        let (replies, gradient) = evaluator.share(products, &sums, &vec![0; sums.count()]);
        peer.send_all(&replies)?;
        subtract(
            &mut self.share,
            rescale::as_evaluator(evaluator, peer, &gradient, step_factor(batch.rate))?,
        );
        Ok(())
    }

    fn take_loss(&mut self, _: &mut Link, _: &mut Range) -> Result<Option<f64>, Error> {
        Ok(Some(std::mem::take(&mut self.loss)))
    }

    fn weights(&self) -> Weights {
        Weights::GuestNetwork { layers: self.layers.clone(), share: self.share.clone() }
    }
}

impl Host {
    pub fn start(
        setup: &Setup,
        bottom: Bottom,
        share: Array2<u64>,
        peer: &mut Link,
    ) -> Result<Self, Error> {
        Self::new(&setup.scheme, &rotations(setup.batches, &share), bottom, share, peer)
    }

    /// Prediction needs no rotations.
    pub fn new(
        scheme: &Scheme,
        rotations: &Rotations,
        bottom: Bottom,
        share: Array2<u64>,
        peer: &mut Link,
    ) -> Result<Self, Error> {
        let (holder, keys) = KeyHolder::generate(scheme, rotations)?;
        peer.send_all(&keys)?;
        Ok(Self { holder, bottom, share })
    }

    /// Gives the guest the term of these rows. Rows that are alike get the same blur, in this run
    /// and in any other, so the guest cannot average it away.
    pub fn predict(&self, peer: &mut Link, inputs: &Array2<f64>) -> Result<(), Error> {
        let key = Zeroizing::new(digest(&[], &self.bottom.bits()));
        let blur = |row: ArrayView1<u64>| ChaCha20Rng::from_seed(digest(&*key, row));
        self.forward(peer, inputs, blur).map(drop)
    }

    /// Gives the guest the term of these rows, and returns their activations. `blur` gives the
    /// randomness for a row with some encoded activations.
    fn forward(
        &self,
        peer: &mut Link,
        inputs: &Array2<f64>,
        mut blur: impl FnMut(ArrayView1<u64>) -> ChaCha20Rng,
    ) -> Result<Array2<f64>, Error> {
        let (values, packing) =
            (self.bottom.activations(inputs), activations(inputs.nrows(), &self.share));
        let encoded = values.mapv(|value| field::encode(value, VALUE_BITS));
        self.send_encrypted(peer, packing, encoded.view())?;
        let product = field::product(encoded.view(), self.share.view());
        let rows = product.rows().into_iter().zip(encoded.rows());
        let clear: Vec<u64> = rows.flat_map(|(term, row)| blurred(term, blur(row))).collect();
        let masked = peer.receive_totals(&self.holder, &packing.sums())?;
        let sums = clear.into_iter().zip(masked).map(|(a, b)| field::add(a, b));
        peer.send_words(&sums.collect::<Vec<_>>())?;
        Ok(values)
    }

    fn send_encrypted(
        &self,
        peer: &mut Link,
        packing: Packing,
        matrix: ArrayView2<u64>,
    ) -> Result<(), Error> {
        peer.send_all(&self.holder.encrypt_all(&packing.pack(matrix)))
    }
}

impl Method for Host {
    fn step(&mut self, peer: &mut Link, batch: &Batch, range: &mut Range) -> Result<(), Error> {
        let mut fresh = rng();
        let values = self.forward(peer, &batch.inputs, |_| ChaCha20Rng::from_rng(&mut fresh))?;
        let (rows, units) = values.dim();
        let packing = weights(rows, &self.share);
        self.send_encrypted(peer, packing, self.share.view())?;

        let errors = matrix((units, rows), peer.receive_totals(&self.holder, &packing.sums())?);
        self.bottom.descend(
            batch,
            &values,
            range.decode(Quantity::Errors, &errors).reversed_axes(),
        );

        let gradient =
            peer.receive_totals(&self.holder, &activations(rows, &self.share).transposed().sums())?;
        subtract(
            &mut self.share,
            rescale::as_holder(&self.holder, peer, &gradient, step_factor(batch.rate))?,
        );
        Ok(())
    }

    fn take_loss(&mut self, _: &mut Link, _: &mut Range) -> Result<Option<f64>, Error> {
        Ok(None)
    }

    fn weights(&self) -> Weights {
        Weights::HostNetwork { bottom: self.bottom.clone(), share: self.share.clone() }
    }
}

/// The host's activations meet one vector for each interactive unit, both ways round.
fn activations(rows: usize, share: &Array2<u64>) -> Packing {
    Packing::new(rows, share.nrows(), share.ncols())
}

/// The host's share of the weights meets the errors of each row.
fn weights(rows: usize, share: &Array2<u64>) -> Packing {
    Packing::new(share.nrows(), share.ncols(), rows)
}

fn rotations(batches: Batches, share: &Array2<u64>) -> Rotations {
    batches.rotations(|rows| activations(rows, share).rotations())
}

fn blurred<'a>(product: impl IntoIterator<Item = &'a u64>, mut rng: impl CryptoRng) -> Vec<u64> {
    let blur = |&entry| field::add(field::subtract(entry, BLUR), rng.random_range(0..=2 * BLUR));
    product.into_iter().map(blur).collect()
}

/// All calls with one key hash equally many words, so none extends another.
fn digest<'a>(key: &[u8], words: impl IntoIterator<Item = &'a u64>) -> [u8; 32] {
    let add = |hash: Sha256, word: &u64| hash.chain_update(word.to_le_bytes());
    words.into_iter().fold(Sha256::new_with_prefix(key), add).finalize().into()
}

fn matrix(shape: (usize, usize), entries: Vec<u64>) -> Array2<u64> {
    Array2::from_shape_vec(shape, entries).expect("their count follows from the shape")
}

fn subtract(matrix: &mut Array2<u64>, entries: Vec<u64>) {
    matrix.iter_mut().zip(entries).for_each(|(from, entry)| *from = field::subtract(*from, entry));
}
