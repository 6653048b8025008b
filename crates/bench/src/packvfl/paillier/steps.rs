//! The encrypted work of one batch, up to the gradients. None computes a loss.

use anyhow::Result;
use silentwood_federated::ndarray::{Array1, Array2, ArrayView2};
use silentwood_phe::paillier::{Ciphertext, SecretKey};
use silentwood_phe::{Packed, PackedSecret, Value};

use super::{PLACES, Run, dot, masks, random_matrix, random_vector};

/// CAESAR's sigmoid: the coefficients of `1`, `z` and `z^3`.
pub const SIGMOID: [f64; 3] = [0.5, 0.197, -0.004];
const SIGMOID_PLACES: u32 = 20;

/// A batch of a regression, in fixed point. Pairs are the host's and the guest's.
pub struct Batch {
    pub columns: [Array2<i128>; 2],
    pub weights: [Array1<i128>; 2],
    pub labels: Array1<i128>,
}

/// A batch at the host's half of the interactive layer, in fixed point.
pub struct Layer {
    /// The host's, a row for each example.
    pub activations: Array2<i128>,
    /// The guest's and the host's shares of the weights, a row for each activation.
    pub weights: [Array2<i128>; 2],
    /// The guest's errors of the layer's outputs, a row for each example.
    pub errors: Array2<i128>,
}

impl Batch {
    pub fn random(rows: usize, columns_each: usize) -> Self {
        Self {
            columns: [(); 2].map(|()| random_matrix((rows, columns_each))),
            weights: [(); 2].map(|()| random_vector(columns_each)),
            labels: random_vector(rows).mapv(|value| i128::from(value > 0) << PLACES),
        }
    }
}

impl Layer {
    pub fn random(rows: usize, inputs: usize, outputs: usize) -> Self {
        Self {
            activations: random_matrix((rows, inputs)),
            weights: [(); 2].map(|()| random_matrix((inputs, outputs))),
            errors: random_matrix((rows, outputs)),
        }
    }
}

/// VFL-LinR. Each party's gradient, with three times the binary places.
pub fn linear(run: &mut Run, arbiter: &SecretKey, batch: &Batch) -> Result<[Array1<i128>; 2]> {
    let Batch { columns: [host, guest], weights, labels } = batch;
    let zeros = vec![arbiter.public().constant(&[Value::ZERO]); labels.len()];
    let from_host = run.pass(arbiter, &zeros, &host.dot(&weights[0]))?;
    let own = guest.dot(&weights[1]) - labels * (1 << PLACES);
    let residuals = run.pass(arbiter, &from_host, &own)?;
    let mut gradient = |columns: &Array2<i128>| {
        let encrypted = run.product(arbiter, columns.t(), &residuals)?;
        run.unmask(arbiter, &encrypted)
    };
    Ok([gradient(host)?, gradient(guest)?])
}

/// CAESAR, by its Algorithm 1. Each party's gradient as the sum of its two shares.
pub fn logistic(run: &mut Run, keys: &[SecretKey; 2], batch: &Batch) -> Result<[Array1<i128>; 2]> {
    let (Batch { columns, weights, labels }, [host_key, guest_key]) = (batch, keys);
    let mut margins = [(); 2].map(|()| Array1::zeros(labels.len()));
    for (owner, other) in [(0, 1), (1, 0)] {
        let theirs = masks(weights[owner].len());
        let shares = [&weights[owner] - &theirs, theirs];
        let [own, theirs] = shared_product(run, &keys[other], columns[owner].view(), shares)?;
        margins[owner] += &own;
        margins[other] += &theirs;
    }

    let errors = encrypted_errors(run, host_key, margins, labels)?;
    let error_shares = run.share(host_key, &errors, 2 * PLACES + SIGMOID_PLACES)?;
    let of_guest = run.product(host_key, columns[1].t(), &errors)?;
    let of_guest = run.share(host_key, &of_guest, 3 * PLACES + SIGMOID_PLACES)?;
    let of_host = shared_product(run, guest_key, columns[0].t(), error_shares)?;
    Ok([of_host, of_guest].map(|[first, second]| first + second))
}

/// CAESAR's Protocol 1. Shares are first the matrix's owner's, and then the key's holder's.
fn shared_product(
    run: &mut Run,
    key: &SecretKey,
    matrix: ArrayView2<i128>,
    [own, theirs]: [Array1<i128>; 2],
) -> Result<[Array1<i128>; 2]> {
    let encrypted = run.encrypt(key, &theirs.to_vec())?;
    let product = run.product(key, matrix, &encrypted)?;
    let [theirs, kept] = run.share(key, &product, PLACES)?;
    Ok([kept + (matrix.dot(&own) >> i128::from(PLACES)), theirs])
}

/// The host encrypts three powers of its share `a` of each margin. The guest expands the sigmoid of
/// `a + b` in those, and takes the label off.
fn encrypted_errors(
    run: &mut Run,
    key: &SecretKey,
    [of_host, of_guest]: [Array1<i128>; 2],
    labels: &Array1<i128>,
) -> Result<Vec<Ciphertext>> {
    let powers = |&a: &i128| [a.into(), times(a.into(), a), times((a * a).into(), a)];
    let powers = run.encrypt(key, &of_host.iter().flat_map(powers).collect::<Vec<_>>())?;
    let [q0, q1, q3] = SIGMOID.map(|q| (q * f64::from(1 << SIGMOID_PLACES)).round() as i128);
    let q1 = q1 << (2 * PLACES);
    run.each(labels.len(), |row| {
        let (b, powers) = (of_guest[row], &powers[3 * row..][..3]);
        let cube = dot(key, [3 * b * b, 3 * b, 1].into_iter().zip(powers));
        let unknown = dot(key, [(q1, &powers[0]), (q3, &cube)].into_iter());
        let constant = ((q0 << PLACES) - (labels[row] << SIGMOID_PLACES)) << (2 * PLACES);
        let known = times(b.into(), q1) + times(times((b * b).into(), b), q3) + constant.into();
        Ok(key.public().add_plain(&unknown, &[known]))
    })
}

/// A product that may not fit an `i128`.
fn times(value: Value, factor: i128) -> Value {
    let double_and_add = |sum: Value, bit: u32| match factor.unsigned_abs() >> bit & 1 {
        0 => sum + sum,
        _ => sum + sum + value,
    };
    let product = (0..i128::BITS).rev().fold(Value::ZERO, double_and_add);
    if factor < 0 { -product } else { product }
}

/// VFL-NN under the host's key. The layer's outputs, its weights' gradient and its inputs' errors,
/// with twice the binary places.
pub fn neural(run: &mut Run, key: &SecretKey, layer: &Layer) -> Result<[Array2<i128>; 3]> {
    let Layer { activations, weights: [of_guest, of_host], errors } = layer;
    let encrypted = encrypt_matrix(run, key, activations)?;
    let outputs = unmasked_product(run, key, encrypted.view(), of_guest.view())?;
    let gradient = unmasked_product(run, key, encrypted.t(), errors.view())?;

    // The guest adds its own term under encryption, in the place of a mask.
    let hosts_share = encrypt_matrix(run, key, of_host)?;
    let input_errors = matrix_product(run, key, hosts_share.view(), errors.t())?;
    let own = of_guest.dot(&errors.t());
    let input_errors = run.reveal(key, &input_errors, &own.iter().copied().collect())?;
    let input_errors = input_errors.into_shape_with_order(own.dim())?.reversed_axes();
    Ok([outputs + activations.dot(of_host), gradient, input_errors])
}

fn encrypt_matrix(
    run: &mut Run,
    key: &SecretKey,
    matrix: &Array2<i128>,
) -> Result<Array2<Ciphertext>> {
    let values: Vec<_> = matrix.iter().copied().collect();
    Ok(Array2::from_shape_vec(matrix.dim(), run.encrypt(key, &values)?)?)
}

fn unmasked_product(
    run: &mut Run,
    key: &SecretKey,
    left: ArrayView2<Ciphertext>,
    right: ArrayView2<i128>,
) -> Result<Array2<i128>> {
    let product = matrix_product(run, key, left, right)?;
    Ok(run.unmask(key, &product)?.into_shape_with_order((left.nrows(), right.ncols()))?)
}

/// Its entries, row by row.
fn matrix_product(
    run: &mut Run,
    key: &SecretKey,
    left: ArrayView2<Ciphertext>,
    right: ArrayView2<i128>,
) -> Result<Vec<Ciphertext>> {
    run.each(left.nrows() * right.ncols(), |index| {
        let (row, column) = (left.row(index / right.ncols()), right.column(index % right.ncols()));
        Ok(dot(key, column.into_iter().copied().zip(row)))
    })
}
