//! Tables 2 and 3: operations as the ring counts them, beside the paper's formulas.

use anyhow::{Result, ensure};
use silentwood_federated::internals::{STRIP, Schedule, Scheme};

use super::methods::{Method, Shape};
use super::trial::{Cost, Trial};
use crate::table::{Cell, Table};

/// One for each column of Table 3.
pub const PARTITIONED: [Shape; 3] = [(4 * STRIP, 64), (64, 4 * STRIP), (2 * STRIP, 2 * STRIP)];

const COLUMNS: [&str; 6] = [
    "additions",
    "products",
    "rotations",
    "hoisted rotations",
    "ciphertexts in",
    "ciphertexts out",
];
const HOISTED: Method = Method::PackVfl(Schedule::Hoisted);
const BABY_GIANT: Method = Method::PackVfl(Schedule::BabyGiant);

/// In the order of [`COLUMNS`].
type Counts = [usize; 6];

pub fn table2(scheme: &Scheme, shape: Shape) -> Result<Table> {
    let runs = Method::ALL.map(|method| (method, shape));
    table(scheme, "table2", "Operations of one product", runs.into_iter())
}

pub fn table3(scheme: &Scheme, shapes: &[Shape]) -> Result<Table> {
    let runs = shapes.iter().flat_map(|&shape| [(HOISTED, shape), (BABY_GIANT, shape)]);
    table(scheme, "table3", "Operations of one partitioned product", runs)
}

fn table(
    scheme: &Scheme,
    file: &str,
    title: &str,
    runs: impl Iterator<Item = (Method, Shape)>,
) -> Result<Table> {
    let columns = COLUMNS.map(String::from).into();
    let mut table = Table { rows_are: "method", columns, ..Table::new(file, title) };
    let cells = |counts: Counts| counts.map(|count| Cell::Number(count as f64)).into();
    for (method, shape @ (rows, columns)) in runs {
        let (ours, papers) = (counted(scheme, method, shape)?, published(method, shape));
        let name = format!("{rows} x {columns}, {}", method.name());
        ensure!(
            is_within(method, ours, papers),
            "{name}: {ours:?} is above the paper's {papers:?}"
        );
        if method != BABY_GIANT {
            table.rows.push((format!("{name}, paper"), cells(papers)));
        }
        table.rows.push((name, cells(ours)));
    }
    Ok(table)
}

fn counted(scheme: &Scheme, method: Method, shape: Shape) -> Result<Counts> {
    let Cost { operations: done, ciphertexts: [there, back] } =
        Trial::new(scheme, method, shape)?.check()?;
    Ok([done.additions, done.products, done.rotations, done.hoisted_rotations, there, back])
}

/// The paper's ring has the same degree, and one strip of slots.
fn published(method: Method, (m, n): Shape) -> Counts {
    let products = (m * n).div_ceil(STRIP);
    let (there, back) = (n.div_ceil(STRIP), m.div_ceil(STRIP));
    let row_steps = m * n.ilog2() as usize + m - 1;
    match method {
        Method::Naive => [row_steps, 2 * m, row_steps, 0, 1, 1],
        Method::ColumnOrder => [n - 1, n, 0, 0, n, 1],
        Method::Gala => [products - 1, products, products - 1, 0, 1, 1],
        // For a matrix that fits one polynomial. Its results are LWE ciphertexts.
        Method::Cheetah => [0, 1, 0, 0, 1, m],
        Method::PackVfl(_) => match (m > STRIP, n > STRIP) {
            (false, false) => [products - 1, products, 0, products - 1, 1, 1],
            (true, false) => [products - back, products, 0, n - 1, 1, back],
            (false, true) => [products - 1, products, 0, products - there, there, 1],
            (true, true) => [products - 1, products, 0, n - there, there, back],
        },
    }
}

fn is_within(method: Method, mut ours: Counts, papers: Counts) -> bool {
    if method == BABY_GIANT {
        // It trades many hoisted rotations for a few plain ones.
        ours[3] += std::mem::take(&mut ours[2]);
    }
    method == Method::Cheetah || ours.iter().zip(papers).all(|(&ours, papers)| ours <= papers)
}
