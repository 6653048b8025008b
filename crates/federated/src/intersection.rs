//! Private set intersection, by Diffie-Hellman in the Ristretto group.
//!
//! Each party hashes its IDs to points and multiplies them by a fresh secret. The other multiplies
//! them by its own secret and returns them. An ID that both have ends as the same point, and any
//! other looks random. So each learns the common IDs, and how many the other has. A party that
//! lies about its own IDs can test guesses, one for each ID that it claims.

use std::collections::HashSet;

use curve25519_dalek::ristretto::CompressedRistretto;
use curve25519_dalek::{RistrettoPoint, Scalar};
use rand::Rng;
use rayon::prelude::*;
use sha2::{Digest, Sha512};
use zeroize::Zeroizing;

use crate::link::Link;
use crate::{Channel, Error, Role};

const DOMAIN: &[u8] = b"silentwood intersection 1\0";
const MOST_IDS: usize = 1 << 26;
const POINTS_PER_MESSAGE: usize = 1 << 15;

type Point = [u8; 32];

/// What a party learns from [`intersect`].
#[non_exhaustive]
pub struct Intersection {
    /// The places of the common IDs among this party's, sorted by ID: both parties get one order.
    pub rows: Vec<usize>,
    /// How many IDs the other party has.
    pub their_count: usize,
}

/// Finds which of `ids` the other party has too. One party is the guest, and the other the host.
pub fn intersect(
    role: Role,
    ids: &[String],
    peer: &mut dyn Channel,
) -> Result<Intersection, Error> {
    if ids.len() > MOST_IDS {
        return Err(Error::Data { fault: "it has more than 67 million rows; take a sample" });
    } else if ids.iter().collect::<HashSet<_>>().len() < ids.len() {
        return Err(Error::Data { fault: "an ID occurs twice; keep one row for each" });
    }
    let link = &mut Link::to_peer_of(role, peer);
    let secret = fresh_secret();
    let blind = |point: RistrettoPoint| (point * *secret).compress().to_bytes();

    // Sorting by point hides the order of the file.
    let mut ours: Vec<_> = ids.par_iter().map(|id| blind(hash(id))).zip(0..ids.len()).collect();
    ours.par_sort_unstable();
    let (ours, places): (Vec<_>, Vec<_>) = ours.into_iter().unzip();
    let theirs = swap(link, &ours)?;

    let again = |point: &Point| CompressedRistretto(*point).decompress().map(blind);
    let theirs: Vec<_> =
        theirs.par_iter().map(again).collect::<Option<_>>().ok_or_else(|| link.malformed())?;
    let ours = swap(link, &theirs)?;
    if ours.len() != ids.len() {
        return Err(link.malformed());
    }

    let their_count = theirs.len();
    let theirs: HashSet<_> = theirs.into_iter().collect();
    let common = ours.iter().zip(places).filter(|(point, _)| theirs.contains(*point));
    let mut rows: Vec<_> = common.map(|(_, place)| place).collect();
    rows.sort_unstable_by_key(|&place| &ids[place]);
    Ok(Intersection { rows, their_count })
}

fn fresh_secret() -> Zeroizing<Scalar> {
    let mut bytes = Zeroizing::new([0; 64]);
    silentwood_bfv::rng().fill_bytes(&mut *bytes);
    Zeroizing::new(Scalar::from_bytes_mod_order_wide(&bytes))
}

fn hash(id: &str) -> RistrettoPoint {
    let digest = Sha512::new().chain_update(DOMAIN).chain_update(id).finalize();
    RistrettoPoint::from_uniform_bytes(&digest.into())
}

/// The guest speaks first here, unlike in [`Link::exchange`].
fn swap(link: &mut Link, points: &[Point]) -> Result<Vec<Point>, Error> {
    if link.role() == Role::Guest {
        send(link, points)?;
        return receive(link);
    }
    let received = receive(link)?;
    send(link, points).map(|()| received)
}

/// A list goes in full messages, and then one that is not full.
fn send(link: &mut Link, points: &[Point]) -> Result<(), Error> {
    let full = points.chunks_exact(POINTS_PER_MESSAGE);
    let last = full.remainder();
    full.chain([last]).try_for_each(|part| link.send_all(&[part.concat()]))
}

fn receive(link: &mut Link) -> Result<Vec<Point>, Error> {
    let mut points = Vec::new();
    while points.len() <= MOST_IDS {
        let message = link.next(POINTS_PER_MESSAGE * size_of::<Point>())?;
        let (part, []) = message.as_chunks() else { break };
        points.extend(part);
        if part.len() < POINTS_PER_MESSAGE {
            return Ok(points);
        }
    }
    Err(link.malformed())
}

#[cfg(test)]
mod tests {
    use std::thread;

    use super::*;
    use crate::MemoryChannel;

    fn ids(text: &str) -> Vec<String> {
        text.split_whitespace().map(str::to_owned).collect()
    }

    /// What the guest gets, while `host` plays the other side.
    fn against<T: Send>(
        guest: &str,
        host: impl FnOnce(&mut MemoryChannel) -> T + Send,
    ) -> (Result<Intersection, Error>, T) {
        let (mut near, mut far) = MemoryChannel::pair();
        thread::scope(|scope| {
            let host = scope.spawn(move || host(&mut far));
            let outcome = intersect(Role::Guest, &ids(guest), &mut near);
            drop(near);
            (outcome, host.join().unwrap())
        })
    }

    #[test]
    fn both_parties_find_the_common_ids_in_one_order() {
        for (guest, host, common) in
            [("d 7 b é a", "é x a 07 B d", "a d é"), ("a b", "c", ""), ("a", "", "")]
        {
            let (first, second) = against(guest, |peer| intersect(Role::Host, &ids(host), peer));
            for (found, own, other) in [(first, guest, host), (second, host, guest)] {
                let (found, own) = (found.unwrap(), ids(own));
                let names: Vec<_> = found.rows.iter().map(|&row| own[row].clone()).collect();
                assert_eq!((names, found.their_count), (ids(common), ids(other).len()));
            }
        }
    }

    #[test]
    fn what_is_sent_shows_neither_an_id_nor_its_place() {
        const GUEST: &str = "a b c d e f g h i j k l m n o p";
        let opening = || against(GUEST, |peer| receive(&mut Link::new(Role::Guest, peer))).1;
        let (first, second) = (opening().unwrap(), opening().unwrap());
        let hashes = ids(GUEST).into_iter().map(|id| hash(&id).compress().to_bytes());
        let all: HashSet<_> = hashes.chain(first.clone()).chain(second).collect();
        assert_eq!(all.len(), 3 * 16);
        assert!(first.is_sorted());
    }

    #[test]
    fn lists_of_any_length_cross_whole() {
        for length in [POINTS_PER_MESSAGE, 2 * POINTS_PER_MESSAGE + 1] {
            let points: Vec<_> = (0..length).map(|index| [(index % 251) as u8; 32]).collect();
            let (mut near, mut far) = MemoryChannel::pair();
            thread::scope(|scope| {
                scope.spawn(|| send(&mut Link::new(Role::Guest, &mut far), &points));
                assert!(receive(&mut Link::new(Role::Host, &mut near)).unwrap() == points);
            });
        }
    }

    #[test]
    fn duplicates_and_damaged_messages_are_errors() {
        assert!(matches!(against("a b a", |_| ()).0, Err(Error::Data { .. })));
        let valid = hash("a").compress().to_bytes().to_vec();
        // Not a whole point, not a point of the group, and too few points returned.
        for replies in [vec![vec![0; 31]], vec![vec![0xff; 32]], vec![valid.clone(), valid]] {
            let (outcome, ()) = against("a b", |peer| {
                for reply in &replies {
                    peer.receive(usize::MAX).unwrap();
                    peer.send(reply).unwrap();
                }
            });
            assert!(matches!(outcome, Err(Error::Malformed { peer: Role::Host })));
        }
    }
}
