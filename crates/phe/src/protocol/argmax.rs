//! The paper's protocols 3 and 4, as one tournament with two brackets.
//!
//! The paper shows the key holder who wins each match, under a secret permutation. Ties would show
//! through that, and only the evaluator could name the winner. Here every candidate's value and
//! index stay shared, as does the outcome of each match, and only the last index is opened.

use rand::CryptoRng;

use super::compare::check_sizes;
use super::party::{Evaluator, Holder, Party};
use super::shares::Ring;
use super::turn::{Outcome, Turn};
use super::{Secrets, raw, secrets};
use crate::wire::Kind;
use crate::{Blinding, Error, Packed, PackedSecret};

const MOST_CANDIDATES: usize = 1 << 16;

/// Tells the key holder which of the evaluator's encrypted values is largest: the first, if several
/// are. It learns nothing else, and the evaluator nothing.
///
/// The evaluator sends the first message. Each round of the bracket then takes two round trips.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Argmax {
    /// Who meets whom.
    pub bracket: Bracket,
    /// The values to choose from: 2 to 65,536.
    pub candidates: usize,
    /// The independent choices to make at once.
    pub batch: usize,
    /// The values have this many bits, from 1 to 64: all signed or all unsigned. Larger ones give
    /// a wrong index, and may show through their masks. In wide slots, each match compares the bits
    /// of an index as well.
    pub bits: u32,
    /// Whether all values are in one ciphertext, with each candidate's batch after the last's.
    /// Otherwise each candidate has a ciphertext, with a slot per choice.
    pub in_one_ciphertext: bool,
}

/// The matches of a round.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Bracket {
    /// The paper's ParArgmax: the best so far meets the next, in a round for all candidates but one.
    #[doc(alias = "ParArgmax")]
    Linear,
    /// The paper's LogArgmax: all meet in pairs at once, so each round halves them.
    #[doc(alias = "LogArgmax")]
    Logarithmic,
}

/// One party's shares of a candidate. The first `batch` of them are compared, and the last `batch`
/// end in a tag that counts the candidates backwards.
///
/// In wide slots those are the same, with the tag below the value. A prime has no room for that.
type Entry = Secrets<i128>;

impl Argmax {
    /// Starts the key holder, whose output is an index per choice.
    pub fn holder<'k, C: PackedSecret, V: PackedSecret>(
        self,
        comparing: &'k C,
        values: &'k V,
    ) -> Result<Turn<'k, Vec<usize>>, Error> {
        let ring = self.ring(comparing.public(), values.public())?;
        let (party, (ciphertexts, count)) = (Holder { comparing, values, ring }, self.inputs());
        Ok(ring.await_shares(values, ciphertexts, count, move |shares, rng| {
            let entries = self.entries(ring, &shares, |index| self.candidates - 1 - index);
            self.play(party, entries, rng)?.then(rng, move |tags, _| Ok(self.open(ring, tags)))
        }))
    }

    /// Starts the evaluator, with the values.
    pub fn evaluator<'k, C: Blinding, V: Blinding>(
        self,
        comparing: &'k C,
        values: &'k V,
        scores: &[V::Ciphertext],
        rng: &mut dyn CryptoRng,
    ) -> Result<Turn<'k, ()>, Error> {
        let ring = self.ring(comparing, values)?;
        let (party, (ciphertexts, count)) = (Evaluator { comparing, values, ring }, self.inputs());
        Error::require(
            scores.len() == ciphertexts,
            "the ciphertexts do not match the argmax",
            "give one per candidate, or one in all with `in_one_ciphertext`",
        )?;
        let played = ring.share(values, scores, count, rng)?.then(rng, move |shares, rng| {
            self.play(party, self.entries(ring, &shares, |_| 0), rng)
        })?;
        played.then(rng, |tags, _| {
            let body: Vec<_> = tags.iter().flat_map(|&tag| (tag as u32).to_be_bytes()).collect();
            Ok(Turn::done(()).after_sending(Kind::IndexShare, &body))
        })
    }

    /// The ciphertexts of the input, and the slots in use in each.
    fn inputs(self) -> (usize, usize) {
        match self.in_one_ciphertext {
            true => (1, self.candidates.saturating_mul(self.batch)),
            false => (self.candidates, self.batch),
        }
    }

    fn tag_bits(self) -> u32 {
        (self.candidates - 1).ilog2() + 1
    }

    /// Checks everything, so that no party fails midway.
    pub(crate) fn ring(self, comparing: &impl Packed, values: &impl Packed) -> Result<Ring, Error> {
        let in_range = (2..=MOST_CANDIDATES).contains(&self.candidates);
        Error::require(in_range, "the candidates are too few or too many", "give 2 to 65,536")?;
        check_sizes(values, self.inputs().1, self.bits)?;
        let bits = self.bits + if values.modulus(0).is_none() { self.tag_bits() } else { 0 };
        let most_at_once = self.candidates.saturating_mul(self.batch);
        let ring = Ring::new(values, most_at_once, bits)?;
        if let Ring::Prime(modulus) = ring
            && (modulus as usize) < self.candidates
        {
            return Err(Error::NarrowSlot { modulus, needed: self.candidates as u128 });
        }
        raw::check(comparing, most_at_once, ring.compared_bits()).map(|()| ring)
    }

    fn entries(self, ring: Ring, values: &[i128], tag: impl Fn(usize) -> usize) -> Vec<Entry> {
        let entry = |(index, values): (usize, &[i128])| {
            let (values, tag) = (values.iter().copied(), tag(index) as i128);
            match ring {
                Ring::Bits(_) => secrets(values.map(|x| ring.reduce(x << self.tag_bits() | tag))),
                Ring::Prime(_) => secrets(values.chain(std::iter::repeat_n(tag, self.batch))),
            }
        };
        values.chunks(self.batch).enumerate().map(entry).collect()
    }

    /// Plays the remaining rounds, and gives shares of the winners' tags. Neighbours meet, and the
    /// left one wins a tie.
    fn play<'k>(
        self,
        party: impl Party<'k>,
        mut entries: Vec<Entry>,
        rng: &mut dyn CryptoRng,
    ) -> Outcome<'k, Secrets<i128>> {
        let (ring, width) = (party.ring(), entries[0].len());
        let matches = match (entries.len(), self.bracket) {
            (1, _) => {
                let tags = entries[0][width - self.batch..].iter();
                return Ok(Turn::done(secrets(tags.map(|&tag| self.tag_ring(ring).reduce(tag)))));
            }
            (_, Bracket::Linear) => 1,
            (left, Bracket::Logarithmic) => left / 2,
        };
        let byes = entries.split_off(2 * matches);
        let lead = |pair: &[Entry]| {
            secrets(pair[0].iter().zip(&*pair[1]).map(|(left, right)| ring.reduce(left - right)))
        };
        let leads: Vec<_> = entries.chunks(2).map(lead).collect();
        let compared = secrets(leads.iter().flat_map(|lead| &lead[..self.batch]).copied());

        party.signs(&compared, rng).then(rng, move |left_wins, rng| {
            let terms = left_wins.chunks(self.batch).zip(&leads);
            let terms = terms.flat_map(|(bits, lead)| bits.iter().cycle().zip(lead.iter()));
            let terms = secrets(terms.map(|(&bit, &lead)| (bit, lead)));
            party.products(terms, rng).then(rng, move |gains, rng| {
                let winner = |(pair, gains): (&[Entry], &[i128])| {
                    secrets(
                        pair[1].iter().zip(gains).map(|(right, gain)| ring.reduce(right + gain)),
                    )
                };
                let winners = entries.chunks(2).zip(gains.chunks(width)).map(winner);
                self.play(party, winners.chain(byes).collect(), rng)
            })
        })
    }

    fn tag_ring(self, ring: Ring) -> Ring {
        match ring {
            Ring::Bits(_) => Ring::Bits(self.tag_bits()),
            Ring::Prime(_) => ring,
        }
    }

    /// Adds the evaluator's shares of the winners' tags to the key holder's.
    ///
    /// A tag of no candidate gives the first. An error would tell a cheating evaluator about the tag.
    fn open<'k>(self, ring: Ring, tags: Secrets<i128>) -> Turn<'k, Vec<usize>> {
        Turn::wait(Kind::IndexShare, self.batch * size_of::<u32>(), move |theirs, _| {
            let index = |(own, &theirs)| {
                let tag = self.tag_ring(ring).reduce(own + i128::from(u32::from_be_bytes(theirs)));
                (self.candidates - 1).saturating_sub(tag as usize)
            };
            Ok(Turn::done(tags.iter().zip(theirs.as_chunks().0).map(index).collect()))
        })
    }
}
