//! Lattice reduction, as a curious guest would use it.

use ndarray::{Array1, Array2, ArrayView2, Axis, concatenate};

/// The `count` shortest integer vectors that LLL finds to be orthogonal to each of `targets`' columns,
/// to within about `1 / weight`.
pub fn orthogonal(targets: ArrayView2<f64>, weight: f64, count: usize) -> Array2<f64> {
    let length = targets.nrows();
    let weighted = targets.mapv(|target| (target * weight).round());
    let mut basis = concatenate![Axis(1), Array2::eye(length), weighted];
    reduce(&mut basis);
    Array2::from_shape_fn((count, length), |place| basis[place])
}

/// The rows are integers below 2^53, so they stay exact.
fn reduce(basis: &mut Array2<f64>) {
    // The Gram-Schmidt vectors of the rows that are reduced.
    let mut done: Vec<Array1<f64>> = Vec::new();
    while done.len() < basis.nrows() {
        let row = done.len();
        let along = |vector: &Array1<f64>, axis: &Array1<f64>| vector.dot(axis) / axis.dot(axis);
        let mut vector = basis.row(row).to_owned();
        for (earlier, axis) in done.iter().enumerate().rev() {
            vector -= &(&basis.row(earlier) * along(&vector, axis).round());
        }
        basis.row_mut(row).assign(&vector);

        // What is left of it beside all reduced rows but the last.
        let Some((last, others)) = done.split_last() else {
            done.push(vector);
            continue;
        };
        others.iter().for_each(|axis| vector -= &(axis * along(&vector, axis)));
        if vector.dot(&vector) < 0.99 * last.dot(last) {
            (0..basis.ncols()).for_each(|column| basis.swap((row, column), (row - 1, column)));
            done.pop();
        } else {
            vector -= &(last * along(&vector, last));
            done.push(vector);
        }
    }
}
