//! The paper's applications: classifiers whose client learns the class and nothing else, and whose
//! owner learns nothing.
//!
//! The client holds the keys. It encrypts its rows, a ciphertext per feature and a slot per row.
//! The owner computes a score per class, and a logarithmic [`Argmax`](crate::protocol::Argmax)
//! gives the client the first class with the highest.

mod bayes;
mod linear;

pub use self::bayes::{BayesShape, NaiveBayes};
pub use self::linear::{LinearModel, LinearShape};
