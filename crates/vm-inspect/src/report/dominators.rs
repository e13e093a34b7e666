//! Computes the dominator tree of the heap, by the Lengauer-Tarjan algorithm with path compression.
//!
//! Node A *dominates* node B if every path from the root to B passes through A. If A became
//! garbage, so would B, so the subtree below A is the memory that A retains. For example, with the
//! edges root → A, A → B, A → C, B → D and C → D, the nearest dominator of D is A: neither B nor C
//! retains D alone.
//!
//! The algorithm numbers the nodes in the order of a depth-first search; we call that number the
//! *rank*. Consider the paths to B on which every node between the two ends has a higher rank than
//! B. The *semidominator* of B is the lowest-ranked node at which such a path starts. The algorithm
//! rests on the following theorem. Take the path in the search tree from B's semidominator down to
//! B, without its first node. Let U be the node on it whose semidominator has the lowest rank. If U
//! and B have the same semidominator, that is B's nearest dominator. Otherwise B has the same
//! nearest dominator as U.
//!
//! This is the simple variant, which does not balance the trees of its auxiliary forest, so the
//! time is O(edges × log nodes). Nothing here recurses, because a linked list may be millions of
//! objects deep.

use std::ops::Range;

/// The index of a node in a [`Graph`]. Node 0 is the root.
pub type Node = u32;
/// Stands for no node or no rank.
const NONE: u32 = u32::MAX;

/// A directed graph in compressed sparse row form. It is built one node at a time, in order.
pub struct Graph {
    /// The index in `targets` of each node's first edge, followed by the total number of edges.
    starts: Vec<u32>,
    targets: Vec<Node>,
}

impl Graph {
    pub fn new() -> Graph {
        Graph {
            starts: vec![0],
            targets: Vec::new(),
        }
    }

    /// Adds an edge from the node that is being built to `target`.
    pub fn add_edge(&mut self, target: Node) {
        self.targets.push(target);
    }

    /// Finishes the node that is being built, and starts the next.
    pub fn end_node(&mut self) {
        self.starts.push(self.targets.len() as u32);
    }

    fn node_count(&self) -> usize {
        self.starts.len() - 1
    }

    fn edges(&self, node: Node) -> Range<u32> {
        self.starts[node as usize]..self.starts[node as usize + 1]
    }

    fn successors(&self, node: Node) -> impl Iterator<Item = Node> {
        self.edges(node).map(|edge| self.targets[edge as usize])
    }

    /// Runs a breadth-first search, and returns a function that gives a node's predecessor on a
    /// shortest path from the root. That function returns `None` for the root and for unreachable
    /// nodes.
    pub fn shortest_paths(&self) -> impl Fn(Node) -> Option<Node> + use<> {
        let mut before = vec![NONE; self.node_count()];
        let mut queue = std::collections::VecDeque::from([0]);
        while let Some(node) = queue.pop_front() {
            for next in self.successors(node) {
                if next != 0 && before[next as usize] == NONE {
                    before[next as usize] = node;
                    queue.push_back(next);
                }
            }
        }
        move |node| Some(before[node as usize]).filter(|&before| before != NONE)
    }
}

/// The dominator tree of the reachable nodes. Both lists are indexed by rank, so a node comes after
/// all its dominators.
pub struct DominatorTree {
    pub nodes: Vec<Node>,
    /// The rank of each node's nearest dominator. The root is its own parent.
    pub parents: Vec<u32>,
}

impl DominatorTree {
    pub fn of(graph: &Graph) -> DominatorTree {
        let Search {
            nodes,
            ranks,
            mut parents,
        } = Search::of(graph);
        let predecessors = reverse(graph, &nodes, ranks);
        let mut forest = Forest::new(nodes.len());

        // For each node, a linked list of the nodes that have it as their semidominator.
        let mut first_waiting = vec![NONE; nodes.len()];
        let mut next_waiting = vec![NONE; nodes.len()];
        for rank in (1..nodes.len()).rev() {
            // Find this node's semidominator, and link the node into the forest.
            for predecessor in predecessors.successors(rank as Node) {
                let lowest = forest.lowest_above(predecessor as usize);
                forest.semi[rank] = forest.semi[rank].min(forest.semi[lowest]);
            }
            next_waiting[rank] =
                std::mem::replace(&mut first_waiting[forest.semi[rank] as usize], rank as u32);
            let parent = parents[rank];
            forest.ancestors[rank] = parent;

            // Apply the theorem to the nodes whose semidominator is `parent`. Their search
            // parents are no longer needed, so the result overwrites them in `parents`.
            let mut waiting = std::mem::replace(&mut first_waiting[parent as usize], NONE);
            while waiting != NONE {
                let node = waiting as usize;
                let lowest = forest.lowest_above(node);
                parents[node] = if forest.semi[lowest] < forest.semi[node] {
                    lowest as u32
                } else {
                    parent
                };
                waiting = next_waiting[node];
            }
        }

        // Resolve the nodes that were found to share the nearest dominator of another node.
        for rank in 1..nodes.len() {
            if parents[rank] != forest.semi[rank] {
                parents[rank] = parents[parents[rank] as usize];
            }
        }
        DominatorTree { nodes, parents }
    }

    /// Returns, for each rank, the sum of `weight` over that node and all nodes that it dominates.
    pub fn totals(&self, weight: impl Fn(Node) -> u32) -> Vec<u32> {
        let mut totals: Vec<u32> = self.nodes.iter().map(|&node| weight(node)).collect();
        for rank in (1..totals.len()).rev() {
            totals[self.parents[rank] as usize] += totals[rank];
        }
        totals
    }

    /// Returns the tree in preorder, in which each node is directly followed by the nodes that it
    /// dominates. Each element holds a node's rank and the number of other nodes that it dominates.
    pub fn preorder(&self) -> Vec<(u32, u32)> {
        let counts = self.totals(|_| 1);
        let mut order = vec![(0, counts[0] - 1); counts.len()];
        let mut next_free = vec![1; counts.len()];
        for rank in 1..counts.len() {
            let place = next_free[self.parents[rank] as usize];
            next_free[self.parents[rank] as usize] += counts[rank];
            next_free[rank] = place + 1;
            order[place as usize] = (rank as u32, counts[rank] - 1);
        }
        order
    }
}

/// The result of a depth-first search from the root.
struct Search {
    /// The node that has each rank.
    nodes: Vec<Node>,
    /// For each rank, the rank of its parent in the search tree.
    parents: Vec<u32>,
    /// The rank of each node, or [`NONE`] if it is unreachable.
    ranks: Vec<u32>,
}

impl Search {
    fn of(graph: &Graph) -> Search {
        let mut search = Search {
            nodes: vec![0],
            parents: vec![0],
            ranks: vec![NONE; graph.node_count()],
        };
        search.ranks[0] = 0;
        let mut path = vec![(0, graph.edges(0))];
        while let Some((parent, edges)) = path.last_mut() {
            let mut targets = edges.map(|edge| graph.targets[edge as usize]);
            let Some(node) = targets.find(|&node| search.ranks[node as usize] == NONE) else {
                path.pop();
                continue;
            };
            let rank = search.nodes.len() as u32;
            search.ranks[node as usize] = rank;
            search.nodes.push(node);
            search.parents.push(*parent);
            path.push((rank, graph.edges(node)));
        }
        search
    }
}

/// Returns the reachable part of `graph` with its edges reversed and its nodes numbered by rank.
fn reverse(graph: &Graph, nodes: &[Node], ranks: Vec<u32>) -> Graph {
    let ranks_after = |node| {
        graph
            .successors(node)
            .map(|next| ranks[next as usize] as usize)
    };
    // A counting sort. `starts` first holds the end of each node's edges. Each edge that is stored
    // decrements its node's entry, so the entry ends up at the start of that node's edges.
    let mut starts = vec![0; nodes.len() + 1];
    for target in nodes.iter().flat_map(|&node| ranks_after(node)) {
        starts[target] += 1;
    }
    for rank in 1..starts.len() {
        starts[rank] += starts[rank - 1];
    }
    let mut targets = vec![0; starts[nodes.len()] as usize];
    for (rank, &node) in (0..).zip(nodes) {
        for target in ranks_after(node) {
            starts[target] -= 1;
            targets[starts[target] as usize] = rank;
        }
    }
    Graph { starts, targets }
}

/// The part of the search tree that has been processed, indexed by rank. The literature calls it
/// the link-eval forest.
struct Forest {
    /// An ancestor of each node, or [`NONE`] for the top of a tree. Path compression moves it up.
    ancestors: Vec<u32>,
    /// Each node's semidominator.
    semi: Vec<u32>,
    /// For each node, the node with the lowest semidominator on the path up to its ancestor.
    lowest: Vec<u32>,
    /// Scratch space for [`Forest::lowest_above`].
    path: Vec<u32>,
}

impl Forest {
    fn new(count: usize) -> Forest {
        let own = || (0..count as u32).collect();
        Forest {
            ancestors: vec![NONE; count],
            semi: own(),
            lowest: own(),
            path: Vec::new(),
        }
    }

    /// Returns the node with the lowest semidominator on the path from `start` up to the top of its
    /// tree, and compresses that path. The literature calls this operation `eval`.
    fn lowest_above(&mut self, start: usize) -> usize {
        let Forest {
            ancestors,
            semi,
            lowest,
            path,
        } = self;
        let mut node = start;
        while ancestors
            .get(ancestors[node] as usize)
            .is_some_and(|&next| next != NONE)
        {
            path.push(node as u32);
            node = ancestors[node] as usize;
        }
        while let Some(below) = path.pop().map(|below| below as usize) {
            if semi[lowest[node] as usize] < semi[lowest[below] as usize] {
                lowest[below] = lowest[node];
            }
            ancestors[below] = ancestors[node];
            node = below;
        }
        lowest[start] as usize
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn graph_of(edges: &[Vec<Node>]) -> Graph {
        let mut graph = Graph::new();
        for targets in edges {
            for &target in targets {
                graph.add_edge(target);
            }
            graph.end_node();
        }
        graph
    }

    /// Returns the nodes that the root still reaches when `removed` is taken out of the graph.
    fn reachable_without(edges: &[Vec<Node>], removed: Node) -> Vec<Node> {
        let mut seen = vec![0];
        let mut index = 0;
        while let Some(&node) = seen.get(index) {
            for &next in &edges[node as usize] {
                if next != removed && !seen.contains(&next) {
                    seen.push(next);
                }
            }
            index += 1;
        }
        seen
    }

    #[test]
    fn a_node_dominates_exactly_what_its_removal_cuts_off() {
        for seed in 0..500 {
            let mut random = fastrand::Rng::with_seed(seed);
            let count = random.u32(2..40);
            let edges = Vec::from_iter((0..count).map(|_| {
                (0..random.u32(1..4))
                    .map(|_| random.u32(1..count))
                    .collect()
            }));
            let tree = DominatorTree::of(&graph_of(&edges));
            let order = tree.preorder();
            for (place, &(rank, dominated)) in order.iter().enumerate().skip(1) {
                let left = reachable_without(&edges, tree.nodes[rank as usize]);
                let mut cut_off = Vec::from_iter(
                    reachable_without(&edges, NONE)
                        .into_iter()
                        .filter(|node| !left.contains(node)),
                );
                let subtree = &order[place..=place + dominated as usize];
                let mut found =
                    Vec::from_iter(subtree.iter().map(|&(rank, _)| tree.nodes[rank as usize]));
                cut_off.sort();
                found.sort();
                assert_eq!(found, cut_off, "seed {seed}");
            }
        }
    }

    #[test]
    fn a_long_doubly_linked_list_needs_no_deep_stack() {
        let count = 200_000;
        let edges = Vec::from_iter(
            (0..count)
                .map(|node: Node| vec![(node + 1).min(count - 1), node.saturating_sub(1).max(1)]),
        );
        let totals = DominatorTree::of(&graph_of(&edges)).totals(|_| 1);
        assert_eq!((totals[1], totals[count as usize - 1]), (count - 1, 1));
    }
}
