//! One party's side of the rows that both have.

use ndarray::{Array1, Array2, ArrayView1, ArrayView2};

use crate::{Error, Role};

/// The most columns of one party.
pub(crate) const MOST_COLUMNS: usize = 1 << 16;

/// A party's columns, with the rows in the order that both parties agreed on. Secret.
#[derive(Clone)]
pub struct Data {
    features: Array2<f64>,
    labels: Option<Array1<f64>>,
}

impl Data {
    /// The guest's data. It may have no columns. A classifier's labels are 0 and 1.
    pub fn guest(features: Array2<f64>, labels: Array1<f64>) -> Result<Self, Error> {
        Self { features, labels: Some(labels) }.checked()
    }

    /// The host's data.
    pub fn host(features: Array2<f64>) -> Result<Self, Error> {
        Self { features, labels: None }.checked()
    }

    /// Whose data it is.
    pub fn role(&self) -> Role {
        if self.labels.is_some() { Role::Guest } else { Role::Host }
    }

    /// A row for each ID.
    pub fn features(&self) -> ArrayView2<'_, f64> {
        self.features.view()
    }

    /// The guest's labels.
    pub fn labels(&self) -> Option<ArrayView1<'_, f64>> {
        self.labels.as_ref().map(|labels| labels.view())
    }

    fn checked(self) -> Result<Self, Error> {
        let (rows, columns) = self.features.dim();
        let fault = if rows == 0 {
            "it has no rows"
        } else if columns == 0 && self.labels.is_none() {
            "the host has no columns; give it at least one"
        } else if columns > MOST_COLUMNS {
            "it has more than 65536 columns; drop some"
        } else if self.labels.as_ref().is_some_and(|labels| labels.len() != rows) {
            "it does not have one label for each row"
        } else if !self.features.iter().chain(self.labels.iter().flatten()).all(|x| x.is_finite()) {
            "a value is missing or infinite; fill it in, or drop its row"
        } else {
            return Ok(self);
        };
        Err(Error::Data { fault })
    }
}
