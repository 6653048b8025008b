//! The products, held against the clear one and against the paper's counts.

use std::sync::LazyLock;

use ndarray::Array2;
use proptest::prelude::*;
use silentwood_bfv::instruments::{Meter, Operations};

use super::layout::Layout;
use super::*;
use crate::scheme::tests::{Pair, random_matrix};
use crate::scheme::{SLOTS, STRIP, field};

/// With the keys of either schedule for up to 64 diagonals.
static PAIR: LazyLock<Pair> =
    LazyLock::new(|| Pair::new(&Product::with_schedule(128, STRIP, Schedule::Hoisted).rotations()));

fn flat(matrix: Array2<u64>) -> Vec<u64> {
    matrix.into_iter().collect()
}

/// Checks a product, and gives its operations and its ciphertexts there and back.
fn checked(pair: &Pair, shape: (usize, usize), schedule: Schedule) -> (Operations, [usize; 2]) {
    let product = Product::with_schedule(shape.0, shape.1, schedule);
    let (matrix, vector) = (random_matrix(shape.0, shape.1), random_matrix(shape.1, 1));
    let inputs = pair.encrypt(product.pack(vector.as_slice().unwrap()));
    let meter = Meter::new(pair.evaluator.ring());
    let outputs = product.multiply(&pair.evaluator, matrix.view(), &inputs);
    let cost = (meter.operations(), [inputs.len(), outputs.len()]);

    let totals = product.sums().total(&pair.seen(outputs, &product.sums()));
    assert!(totals == flat(field::product(matrix.view(), vector.view())), "{shape:?}");
    cost
}

fn check_encrypted((rows, columns): (usize, usize), count: usize) {
    let (packing, matrix) = (Packing::new(rows, columns, count), random_matrix(rows, columns));
    let straight = EncryptedMatrix::new(packing, PAIR.encrypt(packing.pack(matrix.view())));
    let transposed = straight.transposed(&PAIR.evaluator);
    for (encrypted, clear, sums) in [
        (straight, matrix.view(), packing.sums()),
        (transposed, matrix.t(), packing.transposed().sums()),
    ] {
        let vectors = random_matrix(clear.ncols(), count);
        let seen = PAIR.seen(encrypted.multiply(&PAIR.evaluator, vectors.view()), &sums);
        assert!(sums.total(&seen) == flat(field::product(clear, vectors.view())), "{packing:?}");
    }
}

/// Shapes of about 2^`bits` entries at most: wide, tall and square alike.
fn shapes(bits: f64) -> impl Strategy<Value = (usize, usize)> {
    (bits - 8.0..bits, 0.0..1.0).prop_map(|(bits, tall): (f64, f64)| {
        ((bits * tall).exp2() as usize, (bits * (1.0 - tall)).exp2() as usize)
    })
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(24))]

    #[test]
    fn a_clear_matrix_of_any_shape_multiplies(shape in shapes(17.0), is_hoisted: bool) {
        checked(&PAIR, shape, if is_hoisted { Schedule::Hoisted } else { Schedule::BabyGiant });
    }

    #[test]
    fn an_encrypted_matrix_of_any_shape_and_its_transpose_multiply(
        shape in shapes(14.0),
        vectors in 1..12usize,
    ) {
        check_encrypted(shape, vectors);
    }

    #[test]
    fn every_entry_lies_in_one_slot(shape in shapes(19.0), lanes in 0..14u32) {
        let layout = Layout::new(shape.0, shape.1, SLOTS >> lanes);
        let mut times = Array2::<u8>::zeros(shape);
        let diagonals = (layout.row_blocks(), layout.column_blocks(), layout.width, layout.span);
        for (rows, columns, offset, slot) in ndarray::indices(diagonals) {
            if let Some(place) = layout.row(rows, slot).zip(layout.column(columns, slot, offset)) {
                times[place] += 1;
            }
        }
        prop_assert!(times.iter().all(|&times| times == 1));
    }
}

#[test]
fn shapes_at_the_edges_of_a_block_multiply() {
    for shape in [(1, 1), (SLOTS + 1, 3), (3, STRIP + 1), (SLOTS, 1), (1, STRIP)] {
        checked(&PAIR, shape, Schedule::Hoisted);
        checked(&PAIR, shape, Schedule::BabyGiant);
        check_encrypted(shape, 2);
    }
    check_encrypted((200, 130), 40);
}

/// Additions, products, hoisted rotations, and ciphertexts there and back, by the paper's Tables 2
/// and 3. It has no other rotations, and a strip's slots to a ciphertext.
fn published((m, n): (usize, usize)) -> [usize; 5] {
    let products = (m * n).div_ceil(STRIP);
    match (m > STRIP, n > STRIP) {
        (false, false) => [products - 1, products, products - 1, 1, 1],
        (true, false) => [(m * n - m) / STRIP, products, n - 1, 1, m / STRIP],
        (false, true) => [products - 1, products, (m * n - n) / STRIP, n / STRIP, 1],
        (true, true) => [products - 1, products, n - n / STRIP, n / STRIP, m / STRIP],
    }
}

#[test]
fn operations_are_no_more_than_the_papers() {
    let pair = Pair::new(&Product::with_schedule(64, STRIP, Schedule::Hoisted).rotations());
    for shape in [(64, 64), (512, 64), (64, 512), (512, 512), (4 * STRIP, 16), (16, 4 * STRIP)] {
        for schedule in [Schedule::Hoisted, Schedule::BabyGiant] {
            let (done, [there, back]) = checked(&pair, shape, schedule);
            let rotations = done.hoisted_rotations + done.rotations;
            let ours = [done.additions, done.products, rotations, there, back];
            assert!(ours.iter().zip(published(shape)).all(|(&a, b)| a <= b), "{shape:?}: {ours:?}");
            assert!(done.products >= shape.0 * shape.1 / SLOTS, "the counters count");
            if schedule == Schedule::Hoisted {
                assert_eq!(done.rotations, 0);
                assert!(3 * done.hoists <= done.hoisted_rotations, "{shape:?}: {done:?}");
            }
        }
    }
}

/// The last column of Table 3 starts at 8,192 products. The test above finds one product for each
/// diagonal and one rotation for each offset but the first, so this one counts those.
#[test]
fn blocks_both_ways_have_no_more_diagonals_than_the_papers() {
    for shape in [(2 * STRIP, 2 * STRIP), (8 * STRIP, 4 * STRIP)] {
        let layout = Layout::new(shape.0, shape.1, SLOTS);
        let (there, back) = (layout.column_blocks(), layout.row_blocks());
        let products = there * back * layout.width;
        let ours = [products - back, products, there * (layout.width - 1), there, back];
        assert!(ours.iter().zip(published(shape)).all(|(&a, b)| a <= b), "{shape:?}: {ours:?}");
    }
}

#[test]
fn a_reply_shows_the_totals_and_no_partial_sum() {
    let product = Product::new(3, 100);
    let matrix = Array2::from_shape_fn((3, 100), |(_, column)| u64::from(column < 50));
    let inputs = PAIR.encrypt(product.pack(&[2; 100]));
    let outputs = product.multiply(&PAIR.evaluator, matrix.view(), &inputs);
    let [first, second] = [(); 2].map(|()| PAIR.seen(outputs.clone(), &product.sums()));

    assert_eq!(product.sums().total(&first), [100; 3]);
    assert!(first.iter().zip(&second).all(|(first, second)| first != second));
    let mut sixteenths = [0usize; 16];
    first.iter().for_each(|slot| sixteenths[(slot >> (field::BITS - 4)) as usize] += 1);
    assert!(sixteenths.iter().all(|count| count.abs_diff(SLOTS / 16) < 160), "{sixteenths:?}");
}
