//! Bipartite matching, which finds room for thresholds in places and for bits in blocks.

use std::collections::VecDeque;

/// Gives claimant `c` exactly `demands[c]` of the spots in `choices[c]`, and returns the holder of
/// each spot, or `None` if that cannot be done.
pub(super) fn assign(
    spots: usize,
    choices: &[Vec<usize>],
    demands: &[usize],
) -> Option<Vec<Option<usize>>> {
    let mut holders = vec![None; spots];
    // A spot never becomes free again, so each list is searched for one only once.
    let mut untried: Vec<_> = choices.iter().map(|choices| choices.iter()).collect();
    let mut met = vec![Meeting::default(); choices.len()];
    let (mut search, mut queue) = (0, VecDeque::new());

    for (claimant, &demand) in demands.iter().enumerate() {
        for _ in 0..demand {
            search += 1;
            met[claimant].search = search;
            queue.clear();
            queue.push_back(claimant);
            let (mut mover, mut spot) = loop {
                let mover = queue.pop_front()?;
                if let Some(&spot) = untried[mover].find(|&&spot| holders[spot].is_none()) {
                    break (mover, spot);
                }
                for &spot in &choices[mover] {
                    if let Some(holder) =
                        holders[spot].filter(|&holder: &usize| met[holder].search != search)
                    {
                        met[holder] = Meeting { search, mover, spot };
                        queue.push_back(holder);
                    }
                }
            };
            holders[spot] = Some(mover);
            while mover != claimant {
                Meeting { mover, spot, .. } = met[mover];
                holders[spot] = Some(mover);
            }
        }
    }
    Some(holders)
}

/// How a search last came to a claimant: `mover` wants its `spot`.
#[derive(Clone, Copy, Default)]
struct Meeting {
    search: usize,
    mover: usize,
    spot: usize,
}

#[cfg(test)]
mod tests {
    use super::assign;

    #[test]
    fn earlier_claimants_move_to_make_room() {
        let choices = [vec![0, 1, 2], vec![2, 3], vec![0]];
        assert_eq!(assign(4, &choices, &[2, 1, 1]), Some([2, 0, 0, 1].map(Some).to_vec()));
        assert_eq!(assign(4, &choices, &[2, 2, 1]), None);
    }
}
