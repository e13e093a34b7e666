//! Control-flow analysis: computes the reverse postorder, the dominators and the natural loops of a
//! directed graph. It is used both for dex blocks and for the blocks of the SSA graph.
//!
//! - In *reverse postorder*, a node comes before its successors, except along an edge that closes a
//!   cycle. A node's *rank* is its position in that order.
//! - A node *dominates* another if every path from the entry to the other passes through it.
//!   Dominators are found by the iterative algorithm of Cooper, Harvey and Kennedy.
//! - A *back edge* is an edge whose target is its own source or comes before its source in reverse
//!   postorder. If the target dominates the sources of all its back edges, it is the *header* of a
//!   *natural loop*, and the sources are the loop's *latches*. The loop consists of the nodes that
//!   reach a latch without passing through the header.
//! - Any other cycle has several entries, and is *irreducible*. The analysis records that the graph
//!   has one, but it is not treated as a loop.
//!
//! For example, take the edges `0 -> 1`, `1 -> 2`, `2 -> 1` and `1 -> 3`. Node 1 dominates 2 and 3,
//! and is the header of the loop `{1, 2}`, whose latch is 2.
//!
//! Nothing here recurses, so a deep graph cannot overflow the stack.

use cranelift_codegen::entity::{EntityRef, EntitySet, SecondaryMap};
use smallvec::SmallVec;

/// The rank of a node that cannot be reached from the entry.
const UNREACHED: u32 = u32::MAX;

/// A natural loop.
pub struct Loop<N> {
    /// The only node through which the loop is entered. It dominates all the others.
    pub header: N,
    /// The sources of the back edges.
    pub latches: SmallVec<[N; 2]>,
    /// The loop's nodes in reverse postorder, starting with the header.
    pub nodes: Vec<N>,
    /// The same nodes, as a set.
    members: EntitySet<Rank>,
}

/// A node's position in reverse postorder.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Rank(u32);
cranelift_codegen::entity::entity_impl!(Rank);

/// The order, dominators and loops of a graph whose nodes have the type `N`.
pub struct FlowAnalysis<N: EntityRef> {
    /// The reachable nodes, in reverse postorder.
    pub order: Vec<N>,
    /// The natural loops, by descending rank of their headers. An inner loop thus comes before the
    /// loops that contain it.
    pub loops: Vec<Loop<N>>,
    /// Whether the graph has an irreducible cycle.
    pub irreducible: bool,
    ranks: SecondaryMap<N, u32>,
    /// For each rank, the half-open interval of numbers that the node and its descendants get when
    /// the dominator tree is numbered in preorder. A node dominates exactly those nodes whose
    /// intervals lie within its own.
    intervals: Vec<(u32, u32)>,
    /// For each rank, the rank of the immediate dominator.
    immediate_dominators: Vec<u32>,
    /// For each rank, the number of loops that contain the node.
    depths: Vec<u8>,
    /// The nodes that a back edge leads to.
    cycle_entries: EntitySet<Rank>,
}

impl<N: EntityRef> FlowAnalysis<N> {
    /// Analyses the graph that is reachable from `entry`. Where reverse postorder leaves a choice,
    /// a node's successors keep the order in which `successors` lists them.
    pub fn compute<'g>(entry: N, successors: impl Fn(N) -> &'g [N]) -> FlowAnalysis<N>
    where
        N: 'g,
    {
        let order = reverse_postorder(entry, &successors);
        let mut ranks = SecondaryMap::with_default(UNREACHED);
        for (rank, &node) in (0..).zip(&order) {
            ranks[node] = rank;
        }

        let mut predecessors = vec![SmallVec::<[u32; 2]>::new(); order.len()];
        for (rank, &node) in (0..).zip(&order) {
            for &next in successors(node) {
                predecessors[ranks[next] as usize].push(rank);
            }
        }

        let parents = immediate_dominators(&predecessors);
        let mut flow = FlowAnalysis {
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

    /// Returns whether the node can be reached from the entry. Most other queries require that.
    pub fn is_reached(&self, node: N) -> bool {
        self.ranks[node] != UNREACHED
    }

    pub fn rank(&self, node: N) -> usize {
        self.ranks[node] as usize
    }

    /// Returns whether `above` dominates `below`. Every node dominates itself.
    pub fn dominates(&self, above: N, below: N) -> bool {
        self.dominates_rank(self.rank(above), self.rank(below))
    }

    /// Returns the nearest other node that dominates this one. For the entry, it returns the entry.
    pub fn immediate_dominator(&self, node: N) -> N {
        self.order[self.immediate_dominators[self.rank(node)] as usize]
    }

    /// Returns whether a back edge leads to `node`. Every cycle has such a node.
    pub fn starts_cycle(&self, node: N) -> bool {
        self.cycle_entries.contains(Rank(self.ranks[node]))
    }

    /// Returns whether a back edge leads to `node` from a node that it does not dominate. Such a
    /// `node` may stay reachable through that back edge, even if a pass removes all the edges that
    /// lead to it from earlier nodes.
    pub fn starts_irreducible_cycle(&self, node: N) -> bool {
        self.starts_cycle(node) && self.loop_at(node).is_none()
    }

    /// Returns the natural loop that has this header, if there is one.
    pub fn loop_at(&self, header: N) -> Option<&Loop<N>> {
        let index = self
            .loops
            .binary_search_by(|other| self.rank(header).cmp(&self.rank(other.header)));
        index.ok().map(|index| &self.loops[index])
    }

    /// Returns the number of natural loops that contain the node.
    pub fn loop_depth(&self, node: N) -> u32 {
        self.depths[self.rank(node)].into()
    }

    pub fn contains(&self, natural_loop: &Loop<N>, node: N) -> bool {
        self.is_reached(node) && natural_loop.members.contains(Rank(self.ranks[node]))
    }

    /// Returns whether every iteration that reaches a back edge has passed through `node`.
    pub fn runs_every_iteration(&self, natural_loop: &Loop<N>, node: N) -> bool {
        natural_loop
            .latches
            .iter()
            .all(|&latch| self.dominates(node, latch))
    }

    fn dominates_rank(&self, above: usize, below: usize) -> bool {
        let (start, end) = self.intervals[above];
        (start..end).contains(&self.intervals[below].0)
    }

    /// Finds the natural loops and the irreducible cycles. `predecessors` is indexed by rank, and
    /// holds ranks.
    fn find_loops(&mut self, predecessors: &[SmallVec<[u32; 2]>]) {
        for (header, incoming) in predecessors.iter().enumerate().rev() {
            // Start from the sources of the node's back edges.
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

            // Collect the loop by walking backwards from the latches, as far as the header.
            let mut members = EntitySet::new();
            members.insert(Rank::new(header));
            while let Some(rank) = pending.pop() {
                if members.insert(Rank(rank)) {
                    pending.extend(&predecessors[rank as usize]);
                }
            }
            for rank in members.iter() {
                self.depths[rank.index()] = self.depths[rank.index()].saturating_add(1);
            }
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

/// Lists the reachable nodes in reverse postorder, by a depth-first search with an explicit stack.
fn reverse_postorder<'g, N: EntityRef + 'g>(entry: N, successors: impl Fn(N) -> &'g [N]) -> Vec<N> {
    let mut order = Vec::new();
    let mut seen = EntitySet::new();
    seen.insert(entry);
    // Each entry is a node on the current path, with the successors that it has yet to visit. They
    // are visited last to first, because the order is reversed at the end.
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

/// Returns the rank of each node's immediate dominator, which is its parent in the dominator tree.
///
/// A node's immediate dominator is the nearest common ancestor of its predecessors in that tree.
/// The algorithm applies this rule to every node until nothing changes.
fn immediate_dominators(predecessors: &[SmallVec<[u32; 2]>]) -> Vec<u32> {
    let mut parents = vec![UNREACHED; predecessors.len()];
    parents[0] = 0;
    let mut changed = true;
    while changed {
        changed = false;
        for (rank, incoming) in predecessors.iter().enumerate().skip(1) {
            let known = incoming
                .iter()
                .copied()
                .filter(|&from| parents[from as usize] != UNREACHED);
            // An ancestor has a lower rank, so replace the node with the higher rank by its parent
            // until the two are the same.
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

/// Numbers the nodes of a tree in preorder, and returns the half-open interval of numbers that each
/// subtree takes. Each parent must have a lower index than its children.
fn intervals(parents: &[u32]) -> Vec<(u32, u32)> {
    let mut sizes = vec![1; parents.len()];
    for rank in (1..parents.len()).rev() {
        sizes[parents[rank] as usize] += sizes[rank];
    }

    // While a node's children are being placed, the end of its interval is the number for the next
    // child.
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

    fn flow(edges: &[&[u32]]) -> FlowAnalysis<Rank> {
        let edges: Vec<Vec<Rank>> = edges
            .iter()
            .map(|targets| targets.iter().copied().map(Rank).collect())
            .collect();
        FlowAnalysis::compute(Rank(0), |node| &edges[node.index()])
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
            .map(|found| found.nodes.iter().map(|node| node.0).collect())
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
