//! Dominators, by Lengauer and Tarjan's algorithm with path compression.
//!
//! An object dominates another if every path from the roots to that one passes through it, so that dropping the first
//! would free both. Nothing here recurses: a linked list may be millions of objects deep.

use std::ops::Range;

/// Node 0 is the root.
pub type Node = u32;
const NONE: u32 = u32::MAX;

/// Built node by node, in order.
pub struct Graph {
    /// Where each node's edges start, and then their end.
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

    /// From the node that is being built.
    pub fn add_edge(&mut self, target: Node) {
        self.targets.push(target);
    }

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

    /// The node before each on a shortest path from the root. `None` for the root, and for what it does not reach.
    pub fn shortest_paths(&self) -> impl Fn(Node) -> Option<Node> + use<> {
        let (mut before, mut queue) = (
            vec![NONE; self.node_count()],
            std::collections::VecDeque::from([0]),
        );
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

/// The reachable nodes. They are named by *rank*, the order of a depth-first search, so a dominator comes first.
pub struct DominatorTree {
    pub nodes: Vec<Node>,
    /// The rank of each one's nearest dominator. The root's is its own.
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
        // For each node, a linked list of those whose semidominator it is.
        let (mut first_waiting, mut next_waiting) =
            (vec![NONE; nodes.len()], vec![NONE; nodes.len()]);
        for rank in (1..nodes.len()).rev() {
            for predecessor in predecessors.successors(rank as Node) {
                let lowest = forest.lowest_above(predecessor as usize);
                forest.semi[rank] = forest.semi[rank].min(forest.semi[lowest]);
            }
            next_waiting[rank] =
                std::mem::replace(&mut first_waiting[forest.semi[rank] as usize], rank as u32);
            let parent = parents[rank];
            forest.ancestors[rank] = parent;
            // All of these have had their turn, so their search parents may give way to their dominators.
            let mut waiting = std::mem::replace(&mut first_waiting[parent as usize], NONE);
            while waiting != NONE {
                let (node, lowest) = (waiting as usize, forest.lowest_above(waiting as usize));
                parents[node] = if forest.semi[lowest] < forest.semi[node] {
                    lowest as u32
                } else {
                    parent
                };
                waiting = next_waiting[node];
            }
        }
        for rank in 1..nodes.len() {
            if parents[rank] != forest.semi[rank] {
                parents[rank] = parents[parents[rank] as usize];
            }
        }
        DominatorTree { nodes, parents }
    }

    /// For each rank, the sum of `weight` over the node and all that it dominates.
    pub fn totals(&self, weight: impl Fn(Node) -> u32) -> Vec<u32> {
        let mut totals: Vec<u32> = self.nodes.iter().map(|&node| weight(node)).collect();
        (1..totals.len())
            .rev()
            .for_each(|rank| totals[self.parents[rank] as usize] += totals[rank]);
        totals
    }

    /// The ranks in an order in which each is followed at once by all that it dominates, with their number.
    pub fn preorder(&self) -> Vec<(u32, u32)> {
        let counts = self.totals(|_| 1);
        let (mut order, mut next_free) = (
            vec![(0, counts[0] - 1); counts.len()],
            vec![1; counts.len()],
        );
        for rank in 1..counts.len() {
            let place = next_free[self.parents[rank] as usize];
            next_free[self.parents[rank] as usize] += counts[rank];
            next_free[rank] = place + 1;
            order[place as usize] = (rank as u32, counts[rank] - 1);
        }
        order
    }
}

struct Search {
    /// By rank.
    nodes: Vec<Node>,
    parents: Vec<u32>,
    /// By node.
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

/// The reachable part of `graph`, by rank, with its edges turned round.
fn reverse(graph: &Graph, nodes: &[Node], ranks: Vec<u32>) -> Graph {
    let ranks_after = |node| {
        graph
            .successors(node)
            .map(|next| ranks[next as usize] as usize)
    };
    // First where each node's edges end; filling them from the back leaves where they start.
    let mut starts = vec![0; nodes.len() + 1];
    nodes
        .iter()
        .flat_map(|&node| ranks_after(node))
        .for_each(|target| starts[target] += 1);
    (1..starts.len()).for_each(|rank| starts[rank] += starts[rank - 1]);
    let mut targets = vec![0; starts[nodes.len()] as usize];
    for (rank, &node) in (0..).zip(nodes) {
        for target in ranks_after(node) {
            starts[target] -= 1;
            targets[starts[target] as usize] = rank;
        }
    }
    Graph { starts, targets }
}

/// The part of the search tree that has had its turn.
struct Forest {
    ancestors: Vec<u32>,
    /// Each node's semidominator.
    semi: Vec<u32>,
    /// The node with the lowest semidominator on the way from each to its entry in `ancestors`.
    lowest: Vec<u32>,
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

    /// The node with the lowest semidominator between `start` and the top of its tree.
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
            (ancestors[below], node) = (ancestors[node], below);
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
            targets.iter().for_each(|&target| graph.add_edge(target));
            graph.end_node();
        }
        graph
    }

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
