use silentwood_federated::Algorithm;
use silentwood_federated::internals::{STRIP, Scheme};
use silentwood_federated::ndarray::{Array1, Array2};
use silentwood_phe::KeySize;

use super::epochs::Case;
use super::methods::Method;
use super::paillier::steps::{self, Batch, Layer, SIGMOID};
use super::paillier::{self, PLACES, Run};
use super::trial::Trial;
use super::{counts, epochs, times};
use crate::table::Table;

const SIZE: KeySize = KeySize::Insecure512;

fn numbers(table: &Table, row: &str) -> Vec<f64> {
    let (_, cells) = table.rows.iter().find(|(name, _)| name == row).expect(row);
    assert_eq!(cells.len(), table.columns.len());
    cells.iter().map(|cell| cell.number().unwrap()).collect()
}

#[test]
fn every_baseline_gives_the_clear_product() {
    let scheme = Scheme::new().unwrap();
    let check = |method, shape| Trial::new(&scheme, method, shape).unwrap().check().unwrap();
    for method in [Method::Gala, Method::Cheetah] {
        for shape in [(1, 1), (64, 64), (512, 256), (8, STRIP), (STRIP, 8)] {
            check(method, shape);
        }
    }
    for shape in [(1, 1), (2, STRIP), (32, 4)] {
        check(Method::Naive, shape);
    }
    for shape in [(1, 1), (STRIP, 2), (4, 64)] {
        check(Method::ColumnOrder, shape);
    }
}

#[test]
fn the_baselines_do_the_papers_operations_with_twice_its_slots() {
    let scheme = Scheme::new().unwrap();
    let table = counts::table2(&scheme, (16, 32)).unwrap();
    for name in ["naive", "column-order", "GALA"].map(|method| format!("16 x 32, {method}")) {
        assert_eq!(numbers(&table, &name), numbers(&table, &format!("{name}, paper")));
    }
    let cost = |method| Trial::new(&scheme, method, (256, 512)).unwrap().check().unwrap();
    let (gala, cheetah) = (cost(Method::Gala).operations, cost(Method::Cheetah));
    assert_eq!([gala.additions, gala.products, gala.rotations], [15, 16, 15]);
    assert_eq!((cheetah.operations.products, cheetah.ciphertexts), (16, [4, 4]));

    let table = counts::table3(&scheme, &[(4 * STRIP, 4)]).unwrap();
    assert_eq!(numbers(&table, "16384 x 4, hoisted, paper"), [12.0, 16.0, 0.0, 3.0, 1.0, 4.0]);
    assert_eq!(numbers(&table, "16384 x 4, hoisted"), [6.0, 8.0, 0.0, 3.0, 1.0, 2.0]);
}

#[test]
fn linear_regression_on_paillier_gives_the_clear_gradients() {
    let batch @ Batch { columns, weights, labels } = &Batch::random(9, 4);
    let margins = columns[0].dot(&weights[0]) + columns[1].dot(&weights[1]);
    let residuals = margins - labels * (1 << PLACES);
    let found = steps::linear(&mut Run::whole(), &paillier::key(SIZE), batch).unwrap();
    assert_eq!(found, columns.each_ref().map(|columns| columns.t().dot(&residuals)));
}

#[test]
fn caesar_on_paillier_gives_the_clear_gradients() {
    let real = |value: i128| value as f64 / f64::from(1 << PLACES);
    let batch = Batch::random(9, 4);
    let columns: [Array2<f64>; 2] = batch.columns.each_ref().map(|columns| columns.mapv(real));
    let margins: Array1<f64> =
        columns[0].dot(&batch.weights[0].mapv(real)) + columns[1].dot(&batch.weights[1].mapv(real));
    let [q0, q1, q3] = SIGMOID;
    let errors = margins.mapv(|z| q0 + q1 * z + q3 * z.powi(3)) - batch.labels.mapv(real);

    let keys = [(); 2].map(|()| paillier::key(SIZE));
    let found = steps::logistic(&mut Run::whole(), &keys, &batch).unwrap();
    for (found, columns) in found.iter().zip(&columns) {
        let difference = found.mapv(real) - columns.t().dot(&errors);
        assert!(difference.iter().all(|difference| difference.abs() < 0.01), "{difference}");
    }
}

#[test]
fn the_interactive_layer_on_paillier_gives_the_clear_products() {
    let layer @ Layer { activations, errors, .. } = &Layer::random(5, 4, 3);
    let weights = &layer.weights[0] + &layer.weights[1];
    let expected =
        [activations.dot(&weights), activations.t().dot(errors), errors.dot(&weights.t())];
    assert_eq!(steps::neural(&mut Run::whole(), &paillier::key(SIZE), layer).unwrap(), expected);
}

#[test]
fn a_sample_counts_the_bytes_of_the_whole() {
    let (key, batch) = (paillier::key(SIZE), Batch::random(40, 3));
    for mut run in [Run::whole(), Run::sampled(1)] {
        steps::linear(&mut run, &key, &batch).unwrap();
        assert_eq!(run.bytes, (2 * 40 + 2 * 3) * 128);
    }
}

#[test]
fn the_timed_tables_check_their_results_and_fill_every_cell() {
    let is_full =
        |table: &Table, row: &str| numbers(table, row).iter().all(|n| n.is_normal() && *n > 0.0);
    let table = times::table5(&Scheme::new().unwrap(), &[(16, 4)], SIZE).unwrap();
    assert!(is_full(&table, "16 x 4"), "{table}");
    for algorithm in [Algorithm::Linear, Algorithm::Logistic, Algorithm::Neural] {
        let table = epochs::table(&[Case { algorithm, batch: 8, features: 4 }], SIZE).unwrap();
        assert!(is_full(&table, &format!("{algorithm}, 8 x 4")), "{table}");
    }
}
