//! The messages of a ticket: uniform residues, in the clear.
//!
//! A residue modulo 65537 would take 17 bits for the sake of one value. So each run starts with a
//! 16-bit number that it does not hold, which then stands for 65536:
//!
//! ```text
//! residues        0   65536   7   1
//! sent        2   0       2   7   1
//! ```

use silentwood_bfv::{Modulus, bits};
use silentwood_core::layout::Exchange;

const RUN: usize = 4096;
const TOP: u64 = 1 << 16;

/// The size of the client's message in a round, for one row.
pub fn message_len(round: &[Exchange]) -> usize {
    round.iter().map(|exchange| len(exchange.modulus(), exchange.inputs.len())).sum()
}

/// The size of the reply to it.
pub fn reply_len(round: &[Exchange]) -> usize {
    round.iter().map(|exchange| len(exchange.modulus(), exchange.returned())).sum()
}

fn len(modulus: Modulus, count: usize) -> usize {
    match modulus {
        Modulus::SLOTS => 2 * (count + count.div_ceil(RUN)),
        _ => bits::packed_len(count, modulus.bits()),
    }
}

/// Appends residues. Its time depends on them, which is as public as they are about to be.
pub fn write(modulus: Modulus, residues: &[u64], message: &mut Vec<u8>) {
    if modulus != Modulus::SLOTS {
        return bits::pack(residues, modulus.bits(), message);
    }
    for run in residues.chunks(RUN) {
        let is_absent = |number: &u32| run.iter().fold(true, |all, &x| all & (x as u32 != *number));
        let stand_in = (0..TOP as u32).find(is_absent).expect("a run is short") as u16;
        let word =
            |&residue: &u64| if residue as u32 == TOP as u32 { stand_in } else { residue as u16 };
        message.extend(stand_in.to_le_bytes());
        let start = message.len();
        message.resize(start + 2 * run.len(), 0);
        let words = message[start..].as_chunks_mut::<2>().0.iter_mut();
        words.zip(run).for_each(|(bytes, residue)| *bytes = word(residue).to_le_bytes());
    }
}

/// Takes `count` residues off the front of a message that is long enough. Any bytes give some.
pub fn read(modulus: Modulus, count: usize, message: &mut &[u8]) -> Vec<u64> {
    let bytes;
    (bytes, *message) = message.split_at(len(modulus, count));
    if modulus != Modulus::SLOTS {
        let mut residues = vec![0; count];
        bits::unpack(bytes, modulus.bits(), &mut residues);
        residues.iter_mut().for_each(|residue| *residue = modulus.add(*residue, 0));
        return residues;
    }
    let mut residues = Vec::with_capacity(count);
    for run in bytes.as_chunks::<2>().0.chunks(1 + RUN) {
        let (stand_in, words) = (u16::from_le_bytes(run[0]), run[1..].iter().copied());
        let residue = |word| if word == stand_in { TOP as u32 } else { u32::from(word) };
        residues.extend(words.map(u16::from_le_bytes).map(residue).map(u64::from));
    }
    residues
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_residue_comes_back_and_any_bytes_give_residues() {
        let mut message = Vec::new();
        write(Modulus::SLOTS, &[0, TOP, 7, 1], &mut message);
        assert_eq!(message, [2, 0, 0, 0, 2, 0, 7, 0, 1, 0]);

        for modulus in [Modulus::SLOTS, Modulus(68_719_230_977)] {
            let residues: Vec<_> = (0..=TOP).map(|n| (modulus.0 - 1 + n) % modulus.0).collect();
            let mut message = Vec::new();
            write(modulus, &residues, &mut message);
            assert_eq!(message.len(), len(modulus, residues.len()));
            assert_eq!(read(modulus, residues.len(), &mut &message[..]), residues);

            message.fill(0xff);
            assert!(
                read(modulus, residues.len(), &mut &message[..]).iter().all(|&x| x < modulus.0)
            );
        }
    }
}
