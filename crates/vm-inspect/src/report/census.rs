//! Takes a census of the heap: which classes fill it, and which objects keep the rest alive.
//!
//! An object is *live* if the roots reach it through strong or soft references. An object *retains*
//! the objects that would become garbage without it. In graph terms, it dominates them (see
//! `dominators`). The census traces the heap itself, so writing a report does not add a collection
//! to those that the report describes.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;
use vm_heap::{ObjRef, ReferenceKind, RootKind};
use vm_interp::api::ClassRef;

use super::dominators::{DominatorTree, Graph, Node};
use super::heap_map::HeapMap;
use super::path::{self, Step};
use super::units::{Count, Size, percent};
use crate::snapshot::Snapshot;

/// How many of the largest classes the report lists.
const LISTED_CLASSES: usize = 50;
/// How many [`Retainer`]s the report lists, starting with the one that retains the most.
const LISTED_RETAINERS: usize = 8;

/// The number and total size of one class's live instances.
pub struct ClassRow {
    pub class: ClassRef,
    pub count: Count,
    pub size: Size,
    /// The size as a percentage of all live bytes.
    pub percent: f64,
}

/// A class whose instances, or whose static fields, retain much of the heap.
pub struct Retainer {
    pub class: ClassRef,
    /// Whether the row is about the class's static fields, rather than its instances.
    pub is_statics: bool,
    /// The retained size, which includes the retaining objects themselves.
    pub size: Size,
    pub percent: f64,
    /// A shortest path from a root to a typical one of the retaining objects.
    pub path: Vec<Step>,
}

/// Everything that the report says about the heap's contents.
pub struct Census {
    pub live_objects: Count,
    pub live_size: Size,
    pub class_count: Count,
    pub classes: Vec<ClassRow>,
    pub retainers: Vec<Retainer>,
    pub map: HeapMap,
}

/// All objects in address order. The object at index `i` is node `i + 1` of the reference graph.
/// Node 0 stands for the roots.
struct Objects(Vec<ObjRef>);

impl Objects {
    fn node(&self, object: ObjRef) -> Node {
        self.0.partition_point(|&other| other <= object) as Node
    }

    /// Returns a node's object, or `None` for node 0.
    fn at(&self, node: Node) -> Option<ObjRef> {
        Some(self.0[(node as usize).checked_sub(1)?])
    }
}

impl Census {
    /// Builds the reference graph and its dominator tree, and summarises them.
    pub fn take(heap: &Snapshot) -> Census {
        let mut objects = Objects(Vec::new());
        let mut roots = Vec::new();
        heap.for_each_object(|object| objects.0.push(object));
        heap.for_each_root(|object, kind| roots.push((object, kind)));
        // Roots in local variables and in classes are sorted first, so that the search prefers
        // them. Of two equally short paths, one that starts at a variable or a static field tells
        // the reader more than one that starts in a table of the VM.
        roots.sort_by_key(|(_, kind)| !matches!(kind, RootKind::Frame { .. } | RootKind::Class));
        let graph = references(heap, &objects, &roots);
        let tree = DominatorTree::of(&graph);
        let before = graph.shortest_paths();
        drop(graph);

        let live = || tree.nodes.iter().filter_map(|&node| objects.at(node));
        let mut by_class = FxHashMap::<ClassRef, (usize, usize)>::default();
        for object in live() {
            let (count, size) = by_class.entry(heap.object(object).class()).or_default();
            *count += 1;
            *size += heap.size(object);
        }
        let live_size: usize = by_class.values().map(|(_, size)| size).sum();
        let share = |size: usize| percent(size as f64, live_size as f64);
        let row = |(&class, &(count, size))| ClassRow {
            class,
            count: Count(count),
            size: Size(size),
            percent: share(size),
        };
        let mut classes: Vec<ClassRow> = by_class.iter().map(row).collect();
        classes.sort_by_key(|row| (Reverse(row.size.0), row.class.id().bits()));
        classes.truncate(LISTED_CLASSES);

        let retainer = |mut holding: Holding| {
            let Holding {
                class,
                is_statics,
                size,
                ..
            } = holding;
            let nodes = std::iter::successors(Some(holding.typical()), |&node| before(node));
            let mut chain: Vec<ObjRef> = nodes.filter_map(|node| objects.at(node)).collect();
            chain.reverse();
            let root = roots
                .iter()
                .find(|(root, _)| *root == chain[0])
                .expect("a path starts at a root")
                .1;
            Retainer {
                class,
                is_statics,
                size: Size(size),
                percent: share(size),
                path: path::describe(heap, root, &chain),
            }
        };
        let retainers = holdings(heap, &objects, &tree)
            .into_iter()
            .take(LISTED_RETAINERS)
            .map(retainer)
            .collect();
        let with_liveness = (1..)
            .zip(&objects.0)
            .map(|(node, &object)| (object, before(node).is_some()));
        let largest: Vec<ClassRef> = classes.iter().map(|row| row.class).collect();
        Census {
            live_objects: Count(tree.nodes.len() - 1),
            live_size: Size(live_size),
            class_count: Count(by_class.len()),
            map: HeapMap::draw(heap, with_liveness, &largest),
            classes,
            retainers,
        }
    }
}

/// Builds the graph of strong and soft references, with an edge from node 0 to each root.
fn references(heap: &Snapshot, objects: &Objects, roots: &[(ObjRef, RootKind)]) -> Graph {
    let mut graph = Graph::new();
    for &(root, _) in roots {
        graph.add_edge(objects.node(root));
    }
    graph.end_node();
    for &object in &objects.0 {
        let referent = heap.object(object).class().shape().referent();
        let weak_offset = referent
            .filter(|&(kind, _)| kind != ReferenceKind::Soft)
            .map(|(_, offset)| offset);
        heap.for_each_reference(object, |offset, target| {
            if Some(offset) != weak_offset {
                graph.add_edge(objects.node(target));
            }
        });
        graph.end_node();
    }
    graph
}

/// The memory that a class's instances, or its static fields, retain.
struct Holding {
    class: ClassRef,
    is_statics: bool,
    size: usize,
    /// The retained size and the node of each instance that no other instance dominates.
    instances: Vec<(u32, Node)>,
    /// The position, in the dominator tree's preorder, of the last node that `size` includes.
    counted_to: usize,
}

impl Holding {
    /// Returns a typical instance: with the instances sorted by retained size, the one at which the
    /// running total reaches half of `size`. The largest instance would be a poor example, because
    /// it may have nothing to do with a leak of many small ones.
    fn typical(&mut self) -> Node {
        self.instances
            .sort_unstable_by_key(|&(size, node)| (Reverse(size), node));
        let mut passed = 0;
        let middle = self.instances.iter().find(|&&(size, _)| {
            passed += size as usize;
            2 * passed >= self.size
        });
        middle.expect("the sizes add up").1
    }
}

/// Returns what each class retains, largest first. An instance that another instance of its class
/// dominates is not counted a second time.
fn holdings(heap: &Snapshot, objects: &Objects, tree: &DominatorTree) -> Vec<Holding> {
    let retained = tree.totals(|node| {
        objects
            .at(node)
            .map_or(0, |object| heap.size(object) as u32)
    });
    let mut holdings = FxHashMap::default();
    for (place, (rank, dominated)) in tree.preorder().into_iter().enumerate() {
        let (node, size) = (tree.nodes[rank as usize], retained[rank as usize]);
        let Some(object) = objects.at(node) else {
            continue;
        };
        let (class, is_statics) = heap
            .mirrored(object)
            .map_or((heap.object(object).class(), false), |class| (class, true));
        let empty = Holding {
            class,
            is_statics,
            size: 0,
            instances: Vec::new(),
            counted_to: 0,
        };
        let holding = holdings.entry((class, is_statics)).or_insert(empty);
        // In preorder, the nodes that an instance dominates directly follow it. A node at or before
        // `counted_to` is therefore already part of an earlier instance's retained size.
        if place > holding.counted_to {
            holding.counted_to = place + dominated as usize;
            holding.size += size as usize;
            holding.instances.push((size, node));
        }
    }
    let mut holdings: Vec<Holding> = holdings.into_values().collect();
    holdings.sort_by_key(|holding| (Reverse(holding.size), holding.instances[0].1));
    holdings
}
