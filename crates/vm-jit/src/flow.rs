//! Order, dominators and loops of a directed graph: of dex blocks while planning, and of our own afterwards.

use cranelift_codegen::entity::{EntityRef, EntitySet, SecondaryMap};
use smallvec::SmallVec;

const UNREACHED: u32 = u32::MAX;

/// A natural loop: the header dominates all of it.
pub struct Loop<N> {
    pub header: N,
    /// The sources of the back edges.
    pub latches: SmallVec<[N; 2]>,
    /// In reverse postorder, so the header is first.
    pub nodes: Vec<N>,
    members: EntitySet<Rank>,
}

/// A node's place in reverse postorder.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Rank(u32);
cranelift_codegen::entity::entity_impl!(Rank);

pub struct Flow<N: EntityRef> {
    /// The reachable nodes, in reverse postorder.
    pub order: Vec<N>,
    /// Inner loops come before those that contain them.
    pub loops: Vec<Loop<N>>,
    /// Whether some cycle has two entries. Such a cycle is not among the loops.
    pub irreducible: bool,
    ranks: SecondaryMap<N, u32>,
    /// The rest are by rank. A node dominates those whose interval lies in its own.
    intervals: Vec<(u32, u32)>,
    immediate_dominators: Vec<u32>,
    depths: Vec<u8>,
    cycle_entries: EntitySet<Rank>,
}

impl<N: EntityRef> Flow<N> {
    /// Of two successors, the earlier in the list is the earlier in the order.
    pub fn compute<'g>(entry: N, successors: impl Fn(N) -> &'g [N]) -> Flow<N>
    where
        N: 'g,
    {
        let order = reverse_postorder(entry, &successors);
        let mut ranks = SecondaryMap::with_default(UNREACHED);
        (0..)
            .zip(&order)
            .for_each(|(rank, &node)| ranks[node] = rank);
        let mut predecessors = vec![SmallVec::<[u32; 2]>::new(); order.len()];
        for (rank, &node) in (0..).zip(&order) {
            successors(node)
                .iter()
                .for_each(|&next| predecessors[ranks[next] as usize].push(rank));
        }
        let parents = immediate_dominators(&predecessors);
        let mut flow = Flow {
            intervals: intervals(&parents),
            immediate_dominators: parents,
            depths: vec![0; order.len()],
            cycle_entries: EntitySet::new(),
            loops: Vec::new(),
            irreducible: false,
            order,
            ranks,
        };
        flow.find_loops(&predecessors);
        flow
    }

    pub fn is_reached(&self, node: N) -> bool {
        self.ranks[node] != UNREACHED
    }

    pub fn rank(&self, node: N) -> usize {
        self.ranks[node] as usize
    }

    /// A node dominates itself.
    pub fn dominates(&self, above: N, below: N) -> bool {
        self.dominates_rank(self.rank(above), self.rank(below))
    }

    /// The nearest other node that dominates this one. The entry has itself.
    pub fn immediate_dominator(&self, node: N) -> N {
        self.order[self.immediate_dominators[self.rank(node)] as usize]
    }

    /// Whether an edge leads to `node` from later in the order. Every cycle has such a node.
    pub fn starts_cycle(&self, node: N) -> bool {
        self.cycle_entries.contains(Rank(self.ranks[node]))
    }

    /// Whether `node` starts a cycle that it does not dominate, so that a later node may be the only way to it.
    pub fn starts_irreducible_cycle(&self, node: N) -> bool {
        self.starts_cycle(node) && self.loop_at(node).is_none()
    }

    pub fn loop_at(&self, header: N) -> Option<&Loop<N>> {
        let index = self
            .loops
            .binary_search_by(|other| self.rank(header).cmp(&self.rank(other.header)));
        index.ok().map(|index| &self.loops[index])
    }

    pub fn loop_depth(&self, node: N) -> u32 {
        self.depths[self.rank(node)].into()
    }

    pub fn contains(&self, around: &Loop<N>, node: N) -> bool {
        self.is_reached(node) && around.members.contains(Rank(self.ranks[node]))
    }

    /// Whether each iteration that goes round again has passed through `node`.
    pub fn runs_every_iteration(&self, around: &Loop<N>, node: N) -> bool {
        around
            .latches
            .iter()
            .all(|&latch| self.dominates(node, latch))
    }

    fn dominates_rank(&self, above: usize, below: usize) -> bool {
        let (start, end) = self.intervals[above];
        (start..end).contains(&self.intervals[below].0)
    }

    fn find_loops(&mut self, predecessors: &[SmallVec<[u32; 2]>]) {
        for (header, incoming) in predecessors.iter().enumerate().rev() {
            let mut pending: Vec<u32> = incoming
                .iter()
                .copied()
                .filter(|&from| from as usize >= header)
                .collect();
            if pending.is_empty() {
                continue;
            }
            self.cycle_entries.insert(Rank::new(header));
            if !pending
                .iter()
                .all(|&latch| self.dominates_rank(header, latch as usize))
            {
                self.irreducible = true;
                continue;
            }
            let latches = pending
                .iter()
                .map(|&latch| self.order[latch as usize])
                .collect();
            let mut members = EntitySet::new();
            members.insert(Rank::new(header));
            while let Some(rank) = pending.pop() {
                if members.insert(Rank(rank)) {
                    pending.extend(&predecessors[rank as usize]);
                }
            }
            members.iter().for_each(|rank| {
                self.depths[rank.index()] = self.depths[rank.index()].saturating_add(1)
            });
            let nodes = members
                .iter()
                .map(|rank| self.order[rank.index()])
                .collect();
            self.loops.push(Loop {
                header: self.order[header],
                latches,
                nodes,
                members,
            });
        }
    }
}

fn reverse_postorder<'g, N: EntityRef + 'g>(entry: N, successors: impl Fn(N) -> &'g [N]) -> Vec<N> {
    let (mut order, mut seen) = (Vec::new(), EntitySet::new());
    seen.insert(entry);
    let mut path = vec![(entry, successors(entry).iter().rev())];
    while let Some((node, rest)) = path.last_mut() {
        match rest.next() {
            Some(&next) if seen.insert(next) => path.push((next, successors(next).iter().rev())),
            Some(_) => {}
            None => {
                order.push(*node);
                path.pop();
            }
        }
    }
    order.reverse();
    order
}

/// The iterative algorithm of Cooper, Harvey and Kennedy, over ranks.
fn immediate_dominators(predecessors: &[SmallVec<[u32; 2]>]) -> Vec<u32> {
    let mut parents = vec![UNREACHED; predecessors.len()];
    parents[0] = 0;
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for (rank, incoming) in predecessors.iter().enumerate().skip(1) {
            let known = incoming
                .iter()
                .copied()
                .filter(|&from| parents[from as usize] != UNREACHED);
            let common = known.reduce(|mut a, mut b| {
                while a != b {
                    (a, b) = (parents[a.max(b) as usize], a.min(b));
                }
                a
            });
            let parent = common.expect("a predecessor comes earlier in the order");
            changed |= std::mem::replace(&mut parents[rank], parent) != parent;
        }
    }
    parents
}

/// Numbers a tree, whose parents come before their children, so that each subtree is an interval.
fn intervals(parents: &[u32]) -> Vec<(u32, u32)> {
    let mut sizes = vec![1; parents.len()];
    for rank in (1..parents.len()).rev() {
        sizes[parents[rank] as usize] += sizes[rank];
    }
    // Until a node's children are all placed, its interval ends where the next one goes.
    let mut intervals = vec![(0, 1); parents.len()];
    for rank in 1..parents.len() {
        let start = intervals[parents[rank] as usize].1;
        intervals[parents[rank] as usize].1 += sizes[rank];
        intervals[rank] = (start, start + 1);
    }
    intervals
}

#[cfg(test)]
mod tests {
    use super::*;

    fn flow(edges: &[&[u32]]) -> Flow<Rank> {
        let edges: Vec<Vec<Rank>> = edges
            .iter()
            .map(|targets| targets.iter().copied().map(Rank).collect())
            .collect();
        Flow::compute(Rank(0), |node| &edges[node.index()])
    }

    #[test]
    fn neither_arm_of_a_diamond_dominates_the_join() {
        let flow = flow(&[&[1, 2], &[3], &[3], &[]]);
        assert_eq!(
            [0, 1, 2, 3].map(|node| flow.dominates(Rank(node), Rank(3))),
            [true, false, false, true]
        );
    }

    #[test]
    fn inner_loops_come_first() {
        let flow = flow(&[&[1], &[2, 4], &[2, 3], &[1], &[]]);
        let loops: Vec<Vec<u32>> = flow
            .loops
            .iter()
            .map(|it| it.nodes.iter().map(|node| node.0).collect())
            .collect();
        assert_eq!(loops, [vec![2], vec![1, 2, 3]]);
        assert_eq!(flow.loop_depth(Rank(2)), 2);
    }

    #[test]
    fn a_cycle_with_two_entries_is_no_loop() {
        let flow = flow(&[&[1, 2], &[2], &[1]]);
        assert!(flow.irreducible && flow.loops.is_empty());
        assert!(flow.starts_cycle(Rank(1)) != flow.starts_cycle(Rank(2)));
    }
}
