//! Samples from a reply, and tests that they are uniform.

use silentwood_bfv::linear::{Groups, MODULUS};

/// The levels of every group, in one lane of a reply.
pub fn groups_of(reply: &[Vec<u32>], groups: Groups, lane: usize) -> Vec<Vec<u32>> {
    let values = groups.lanes.extract(reply, lane);
    let group =
        |group| (0..groups.height).map(|level| values[groups.position(group, level)]).collect();
    (0..values.len() / groups.height).map(group).collect()
}

pub fn zeros(group: &[u32]) -> Vec<usize> {
    (0..group.len()).filter(|&level| group[level] == 0).collect()
}

/// A chi-squared test that samples from `0..kinds` are uniform.
#[track_caller]
pub fn assert_uniform(what: &str, kinds: usize, samples: impl IntoIterator<Item = usize>) {
    let mut counts = vec![0.0; kinds];
    samples.into_iter().for_each(|sample| counts[sample] += 1.0);
    let expected = counts.iter().sum::<f64>() / kinds as f64;
    assert!(expected >= 10.0, "{what}: too few samples");
    let statistic: f64 = counts.iter().map(|count| (count - expected).powi(2) / expected).sum();
    // Exceeded with probability below e^-25 (Laurent and Massart).
    let bound = kinds as f64 + 10.0 * (kinds as f64).sqrt() + 50.0;
    assert!(statistic < bound, "{what} is not uniform: {statistic} against {bound}");
}

#[track_caller]
pub fn assert_uniform_values(what: &str, values: &[u32]) {
    assert_uniform(what, 64, values.iter().map(|&value| value as usize % 64));
    assert_uniform(what, 64, values.iter().map(|&value| value as usize * 64 / MODULUS as usize));
    assert_uniform(
        what,
        64,
        values.chunks_exact(2).map(|two| (two[0] % 8 * 8 + two[1] % 8) as usize),
    );
}
