//! Cycles among threads, of which each waits for at most one other.

/// Each cycle starts at its lowest member, and the cycles are in that order. What only leads to one is left out.
pub fn cycles(waits_for: &[Option<usize>]) -> Vec<Vec<usize>> {
    let mut is_seen = vec![false; waits_for.len()];
    let mut cycles = Vec::new();
    for start in 0..waits_for.len() {
        let (mut path, mut next) = (Vec::new(), Some(start));
        while let Some(thread) = next.filter(|&thread| !is_seen[thread]) {
            is_seen[thread] = true;
            path.push(thread);
            next = waits_for[thread];
        }
        if let Some(entrance) = path.iter().position(|&thread| Some(thread) == next) {
            let mut cycle = path.split_off(entrance);
            let lowest = (0..cycle.len())
                .min_by_key(|&position| cycle[position])
                .unwrap_or(0);
            cycle.rotate_left(lowest);
            cycles.push(cycle);
        }
    }
    cycles.sort();
    cycles
}

#[cfg(test)]
mod tests {
    use super::cycles;

    #[test]
    fn a_cycle_is_named_once_from_its_lowest_member_without_bystanders() {
        let waits_for = [
            Some(5),
            Some(2),
            Some(1),
            Some(5),
            Some(3),
            Some(4),
            Some(0),
            None,
            Some(7),
            Some(9),
        ];
        assert_eq!(cycles(&waits_for), [vec![1, 2], vec![3, 5, 4], vec![9]]);
    }
}
