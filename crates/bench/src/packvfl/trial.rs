//! One method, with its keys, a random matrix and a random encrypted vector.

use anyhow::{Result, ensure};
use silentwood_bfv::Ciphertext;
use silentwood_bfv::instruments::{Meter, Operations};
use silentwood_federated::internals::{Evaluator, KeyHolder, SLOTS, Scheme, Sums, field};
use silentwood_federated::ndarray::Array2;

use super::methods::{Method, Multiplier, Shape};

/// A product that is ready to be computed.
pub struct Trial {
    multiplier: Box<dyn Multiplier>,
    holder: KeyHolder,
    evaluator: Evaluator,
    matrix: Array2<u64>,
    vector: Vec<u64>,
    inputs: Vec<Ciphertext>,
}

/// What a product takes.
pub struct Cost {
    /// Of the party with the matrix.
    pub operations: Operations,
    /// To that party, and back.
    pub ciphertexts: [usize; 2],
}

impl Trial {
    /// Makes the keys and encrypts the vector.
    pub fn new(scheme: &Scheme, method: Method, shape @ (rows, columns): Shape) -> Result<Self> {
        let multiplier = method.for_shape(shape);
        let (holder, keys) = KeyHolder::generate(scheme, &multiplier.rotations())?;
        let evaluator = Evaluator::new(scheme, &multiplier.rotations(), &keys)?;
        let matrix = Array2::from_shape_vec(shape, field::random(rows * columns))?;
        let vector = field::random(columns);
        let packed = multiplier.pack(scheme.ring(), &vector);
        let inputs = packed.iter().map(|slots| evaluator.read(&holder.encrypt(slots)));
        let inputs = inputs.collect::<Result<_, _>>()?;
        Ok(Self { multiplier, holder, evaluator, matrix, vector, inputs })
    }

    /// All that the matrix's party does before it replies, with the encoding of the matrix.
    pub fn multiply(&self) -> Vec<Ciphertext> {
        self.multiplier.multiply(&self.evaluator, self.matrix.view(), &self.inputs)
    }

    /// Multiplies once, and holds the decrypted result against the clear product.
    pub fn check(&self) -> Result<Cost> {
        let ring = self.evaluator.ring();
        let meter = Meter::new(ring);
        let outputs = self.multiply();
        let cost = Cost {
            operations: meter.operations(),
            ciphertexts: [self.inputs.len(), outputs.len()],
        };

        let every_slot = Sums::in_order(outputs.len() * SLOTS);
        let replies = self.evaluator.reply(outputs, &every_slot, &vec![0; every_slot.count()]);
        let found = self.multiplier.unpack(ring, &self.holder.decrypt(&replies)?);
        let column = Array2::from_shape_vec((self.vector.len(), 1), self.vector.clone())?;
        let expected = field::product(self.matrix.view(), column.view());
        ensure!(found.iter().eq(&expected), "a product of shape {:?} is wrong", self.matrix.dim());
        Ok(cost)
    }
}
