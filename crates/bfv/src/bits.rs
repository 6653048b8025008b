//! Numbers packed at their bit width, least significant bit first.

/// The bytes that `count` numbers take.
pub fn packed_len(count: usize, width: u32) -> usize {
    (count * width as usize).div_ceil(8)
}

/// Appends numbers below `2^width`, for a width of at most 56.
pub fn pack(values: &[u64], width: u32, out: &mut Vec<u8>) {
    let (start, length) = (out.len(), packed_len(values.len(), width));
    out.resize(start + length + 8, 0);
    let bytes = &mut out[start..];
    let (mut at, mut pending, mut pending_bits) = (0, 0, 0);
    for value in values {
        pending |= value << pending_bits;
        pending_bits += width;
        bytes[at..at + 8].copy_from_slice(&pending.to_le_bytes());
        at += pending_bits as usize / 8;
        pending >>= pending_bits & !7;
        pending_bits %= 8;
    }
    out.truncate(start + length);
}

/// Reads `values.len()` numbers from at least their `packed_len` bytes.
pub fn unpack(bytes: &[u8], width: u32, values: &mut [u64]) {
    // Eight numbers end with a byte, so each of them always lies at the same place in its run.
    let (step, mask) = (width as usize, (1 << width) - 1);
    let mut done = 0;
    for (run, first) in values.as_chunks_mut::<8>().0.iter_mut().zip((0..).step_by(step)) {
        let Some(window) = bytes[first..].first_chunk::<72>() else { break };
        for (n, value) in run.iter_mut().enumerate() {
            let word =
                window[n * step / 8 % 64..].first_chunk().expect("the window is wide enough");
            *value = u64::from_le_bytes(*word) >> (n * step % 8) & mask;
        }
        done += 8;
    }
    for (index, value) in values.iter_mut().enumerate().skip(done) {
        let bit = index * width as usize;
        let rest = &bytes[bit / 8..];
        let word = match rest.first_chunk() {
            Some(word) => u64::from_le_bytes(*word),
            None => rest.iter().rfold(0, |word, &byte| word << 8 | u64::from(byte)),
        };
        *value = word >> (bit % 8) & mask;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_width_and_length_round_trips() {
        for (width, count) in
            (1..=56).flat_map(|width| [1, 7, 64, 1003].map(|count| (width, count)))
        {
            let values: Vec<u64> = (1..=count)
                .map(|n: u64| n.wrapping_mul(0xfedc_ba98_7654_3211) >> (64 - width))
                .collect();
            let (mut bytes, mut back) = (Vec::new(), vec![0; values.len()]);
            pack(&values, width, &mut bytes);
            unpack(&bytes, width, &mut back);
            assert_eq!((bytes.len(), back), (packed_len(values.len(), width), values));
        }
    }
}
