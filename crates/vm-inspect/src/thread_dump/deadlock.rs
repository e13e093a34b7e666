//! Detects deadlocks as cycles in a wait-for graph.
//!
//! The graph has an edge from each blocked thread to the thread that holds the lock that it wants.
//! Threads on a cycle can never get those locks, because each waits for the next. A thread waits
//! for at most one lock, so following the edges from any thread either stops or runs into exactly
//! one cycle, and each thread needs to be visited only once.
//!
//! For example, with the edges 0 → 1, 1 → 2 and 2 → 1, threads 1 and 2 are deadlocked. Thread 0 is
//! stuck behind them, but is not on the cycle and is not reported. Waits with no single owner, such
//! as for a notification or for a lock's readers, have no edge and are not detected.

/// Returns the cycles of the graph in which thread `i` waits for `waits_for[i]`. Each cycle starts
/// at its lowest member, and the cycles are sorted by that member.
pub fn cycles(waits_for: &[Option<usize>]) -> Vec<Vec<usize>> {
    let mut is_seen = vec![false; waits_for.len()];
    let mut cycles = Vec::new();
    for start in 0..waits_for.len() {
        let mut path = Vec::new();
        let mut next = Some(start);
        while let Some(thread) = next.filter(|&thread| !is_seen[thread]) {
            is_seen[thread] = true;
            path.push(thread);
            next = waits_for[thread];
        }

        // The walk found a new cycle if it stopped at a thread on its own path.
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
