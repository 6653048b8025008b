//! Bipartite matching, which finds room for thresholds in places and for bits in blocks.

use std::collections::VecDeque;

/// Gives claimant `c` exactly `demands[c]` of the seats in `choices[c]`, and returns the holder of
/// each seat, or `None` if that cannot be done.
pub(super) fn assign(
    seats: usize,
    choices: &[Vec<usize>],
    demands: &[usize],
) -> Option<Vec<Option<usize>>> {
    let mut holders = vec![None; seats];
    // A seat never becomes free again, so each list is searched for one only once.
    let mut untried: Vec<_> = choices.iter().map(|choices| choices.iter()).collect();
    // For a claimant met in the current search: the search, who wants its seat, and which.
    let mut met = vec![(0, 0, 0); choices.len()];
    let (mut search, mut queue) = (0, VecDeque::new());

    for (claimant, &demand) in demands.iter().enumerate() {
        for _ in 0..demand {
            search += 1;
            met[claimant].0 = search;
            queue.clear();
            queue.push_back(claimant);
            let (mut mover, mut seat) = loop {
                let mover = queue.pop_front()?;
                if let Some(&seat) = untried[mover].find(|&&seat| holders[seat].is_none()) {
                    break (mover, seat);
                }
                for &seat in &choices[mover] {
                    if let Some(holder) =
                        holders[seat].filter(|&holder: &usize| met[holder].0 != search)
                    {
                        met[holder] = (search, mover, seat);
                        queue.push_back(holder);
                    }
                }
            };
            holders[seat] = Some(mover);
            while mover != claimant {
                (_, mover, seat) = met[mover];
                holders[seat] = Some(mover);
            }
        }
    }
    Some(holders)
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
