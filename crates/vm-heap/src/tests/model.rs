//! A random program that builds and changes a graph of objects, and keeps a model of that graph
//! outside the heap.
//!
//! Each step changes the heap and the model alike. A test can then check that the collector has
//! kept everything that the model says is reachable, with its contents intact.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;

use super::fake::{FIELDS, MIRROR_SIZE, REFERENT, ROOTS, Thread};
use crate::*;

/// The index of a node in the model.
type Id = usize;

/// The model of one object.
struct Node {
    object: ObjRef,
    class: u32,
    /// How many strong reference slots the object has.
    slots: usize,
    /// The target of each slot that is not null.
    edges: BTreeMap<usize, Id>,
    /// The referent that a reference object was given. The collector may have cleared it since.
    referent: Option<Id>,
    /// How many bytes of data the object has. Each holds the low byte of the node's id.
    data: usize,
}

/// A random program on one thread, with its model.
pub struct Program<'a> {
    thread: &'a Thread,
    pub random: Rng,
    nodes: Vec<Node>,
    roots: [Option<Id>; ROOTS],
}

impl<'a> Program<'a> {
    pub fn new(thread: &'a Thread, seed: u64) -> Program<'a> {
        Program {
            thread,
            random: Rng::with_seed(seed),
            nodes: Vec::new(),
            roots: [None; ROOTS],
        }
    }

    /// Takes `steps` random steps, with a safepoint before each.
    pub fn run(&mut self, steps: usize) {
        for _ in 0..steps {
            self.thread.poll();
            match self.random.u32(..100) {
                0..45 => self.insert(),
                45..60 => self.link(),
                60..80 => self.move_edge(),
                80..90 => self.hide_in_root(),
                90..96 => self.read_referent(),
                _ => self.copy_elements(),
            }
        }
    }

    fn object(&self, node: Option<Id>) -> Option<ObjRef> {
        node.map(|id| self.nodes[id].object)
    }

    /// Returns the byte offset of a node's slot. The third slot of a mirror is its static field.
    fn offset(&self, id: Id, slot: usize) -> usize {
        match self.nodes[id].class {
            class if class == self.thread.vm.classes.array => DATA_OFFSET + 4 * slot,
            class if class == self.thread.vm.classes.mirror && slot == 2 => {
                MIRROR_SIZE + MIRROR_TAIL_SIZE
            }
            _ => FIELDS[slot],
        }
    }

    fn set_root(&mut self, index: usize, node: Option<Id>) {
        self.roots[index] = node;
        self.thread.root(index).set(self.object(node));
    }

    /// Stores `node` in an empty root, or else in a random root of the upper half. The lower half
    /// is thus set only once, which keeps part of the graph alive for long.
    fn set_any_root(&mut self, node: Option<Id>) {
        let index = self
            .roots
            .iter()
            .position(Option::is_none)
            .unwrap_or_else(|| self.random.usize(ROOTS / 2..ROOTS));
        self.set_root(index, node);
    }

    /// Stores `target` in a slot, and returns the slot's old target.
    fn set_edge(&mut self, (id, slot): (Id, usize), target: Option<Id>) -> Option<Id> {
        self.thread.store(
            self.nodes[id].object,
            self.offset(id, slot),
            self.object(target),
        );
        match target {
            Some(target) => self.nodes[id].edges.insert(slot, target),
            None => self.nodes[id].edges.remove(&slot),
        }
    }

    /// Returns the node at the end of a random walk from a root.
    fn any_node(&mut self) -> Option<Id> {
        let mut id = self.roots[self.random.usize(..ROOTS)]?;
        for _ in 0..self.random.usize(..12) {
            let node = &self.nodes[id];
            let edges = node
                .edges
                .range(self.random.usize(..=node.slots)..)
                .chain(&node.edges);
            id = edges.map(|(_, &target)| target).next().unwrap_or(id);
        }
        Some(id)
    }

    /// Returns a random slot of a reachable node.
    fn any_slot(&mut self) -> Option<(Id, usize)> {
        let id = self.any_node().filter(|&id| self.nodes[id].slots > 0)?;
        Some((id, self.random.usize(..self.nodes[id].slots)))
    }

    /// Returns a random array length. Most are short, but some arrays are larger than a card (128
    /// bytes), than the chunk that the marker scans at once (2 KB), or than the largest size class
    /// (16 KB).
    fn any_length(&mut self) -> usize {
        let limit = [8, 8, 8, 40, 40, 200, 1500, 6000][self.random.usize(..8)];
        self.random.usize(..limit)
    }

    /// Allocates an object of a random class, checks that it is zeroed, and adds its node.
    fn allocate(&mut self) -> Id {
        let thread = self.thread;
        let heap = &thread.vm.heap;
        let classes = &thread.vm.classes;
        let id = self.nodes.len();
        let length = self.any_length();
        let (object, slots, data) = match self.random.u32(..20) {
            0..8 => (thread.pair(), 2, 0),
            8..10 => (thread.instance(classes.wide), 3, 0),
            10..14 => (thread.array(length), length, 0),
            14..16 => (thread.bytes(4 * length).unwrap(), 0, 4 * length),
            16 => (
                unsafe { heap.allocate_mirror(thread, classes.mirror, 1, 40, 0) }.unwrap(),
                3,
                0,
            ),
            kind => (
                thread.instance(classes.references[kind as usize - 17]),
                2,
                0,
            ),
        };
        let class = unsafe { heap.memory().shape_word(object) };
        self.nodes.push(Node {
            object,
            class,
            slots,
            edges: BTreeMap::new(),
            referent: None,
            data,
        });
        self.check_contents(id, 0);
        unsafe {
            heap.memory()
                .address(object, DATA_OFFSET)
                .write_bytes(id as u8, data)
        };
        if classes.references.contains(&class) {
            self.nodes[id].referent = self.any_node();
            thread.store(object, REFERENT, self.object(self.nodes[id].referent));
        }
        id
    }

    /// Inserts a new node into a random edge, so that A → B becomes A → new → B.
    fn insert(&mut self) {
        let new = self.allocate();
        let Some(slot) = self.any_slot() else {
            return self.set_any_root(Some(new));
        };
        let old = self.set_edge(slot, Some(new));
        if self.nodes[new].slots > 0 {
            self.set_edge((new, self.nodes[new].slots - 1), old);
        }
    }

    /// Points a random slot at a random node.
    fn link(&mut self) {
        let target = self.any_node();
        if let Some(slot) = self.any_slot() {
            self.set_edge(slot, target);
        }
    }

    /// Swaps the targets of two slots. This would defeat a marker without a write barrier, because
    /// the only edge to a node may move into an object that is already scanned.
    fn move_edge(&mut self) {
        if let (Some(from), Some(to)) = (self.any_slot(), self.any_slot()) {
            let moved = self.set_edge(from, None);
            let displaced = self.set_edge(to, moved);
            self.set_edge(from, if from == to { moved } else { displaced });
        }
    }

    /// Moves an edge's target into a root. This would defeat a marker that read the roots only
    /// once.
    fn hide_in_root(&mut self) {
        if let Some(hidden) = self.any_slot().and_then(|slot| self.set_edge(slot, None)) {
            self.set_any_root(Some(hidden));
        }
    }

    /// Makes a referent strongly reachable, as `Reference.get` does.
    fn read_referent(&mut self) {
        if let Some(referent) = self.any_node().and_then(|id| self.referent(id)) {
            self.set_any_root(Some(referent));
        }
    }

    /// Returns a node's referent unless the collector has cleared it, and checks it against the
    /// model.
    fn referent(&self, id: Id) -> Option<Id> {
        let expected = self.nodes[id].referent?;
        assert_eq!(
            self.thread.load(self.nodes[id].object, REFERENT)?,
            self.nodes[expected].object
        );
        Some(expected)
    }

    /// Copies a random range between two arrays, as `System.arraycopy` does.
    fn copy_elements(&mut self) {
        let mut any_element = || {
            let array = self.thread.vm.classes.array;
            (0..4).find_map(|_| {
                self.any_slot()
                    .filter(|&(id, _)| self.nodes[id].class == array)
            })
        };
        let (Some((source, from)), Some((target, to))) = (any_element(), any_element()) else {
            return;
        };
        let count = self
            .random
            .usize(..=(self.nodes[source].slots - from).min(self.nodes[target].slots - to));
        let memory = self.thread.vm.heap.memory();
        unsafe {
            memory.copy_elements(
                self.nodes[source].object,
                from,
                self.nodes[target].object,
                to,
                count,
            )
        };
        let copied: Vec<_> = self.nodes[source]
            .edges
            .range(from..from + count)
            .map(|(&at, &id)| (at, id))
            .collect();
        let edges = &mut self.nodes[target].edges;
        edges.retain(|slot, _| !(to..to + count).contains(slot));
        edges.extend(copied.into_iter().map(|(slot, id)| (slot - from + to, id)));
    }

    /// Checks an object's class and slots against the model, and that each byte of its data is
    /// `fill`.
    fn check_contents(&self, id: Id, fill: u8) {
        let node = &self.nodes[id];
        let memory = self.thread.vm.heap.memory();
        assert_eq!(
            unsafe { memory.shape_word(node.object) },
            node.class,
            "the class of {}",
            node.object
        );
        for slot in 0..node.slots {
            let found = self.thread.load(node.object, self.offset(id, slot));
            assert_eq!(
                found,
                self.object(node.edges.get(&slot).copied()),
                "slot {slot} of {}",
                node.object
            );
        }
        let data = unsafe {
            std::slice::from_raw_parts(memory.address(node.object, DATA_OFFSET), node.data)
        };
        assert!(
            data.iter().all(|&byte| byte == fill),
            "the data of {}",
            node.object
        );
    }

    /// Returns the nodes that the roots reach through strong edges, and through referents if asked.
    fn reachable(&self, through_referents: bool) -> BTreeSet<Id> {
        let mut found = BTreeSet::new();
        let mut stack = Vec::from_iter(self.roots.into_iter().flatten());
        while let Some(id) = stack.pop() {
            if !found.insert(id) {
                continue;
            }
            stack.extend(self.nodes[id].edges.values());
            let referent = self.referent(id);
            if through_referents {
                stack.extend(referent);
            }
        }
        found
    }

    /// Checks that whatever the program can still reach is intact, and returns it.
    pub fn check(&self) -> BTreeSet<ObjRef> {
        // `is_live` reads a bitmap in which a thread records its new objects with a delay.
        // Detaching the thread records them now.
        self.thread.vm.heap.detach(self.thread);
        let reachable = self.reachable(true);
        for &id in &reachable {
            let node = &self.nodes[id];
            assert!(
                self.thread.is_live(node.object),
                "{} was freed",
                node.object
            );
            self.check_contents(id, id as u8);
            let was_reachable = node
                .referent
                .is_some_and(|referent| reachable.contains(&referent));
            assert_eq!(
                self.referent(id).is_some(),
                was_reachable,
                "the referent of {}",
                node.object
            );
        }
        let objects: BTreeSet<ObjRef> = reachable.iter().map(|&id| self.nodes[id].object).collect();
        assert_eq!(objects.len(), reachable.len(), "two nodes share an address");
        objects
    }

    /// Checks that the most thorough collection keeps only the reachable objects, and that the
    /// heap's totals agree with them.
    pub fn check_exactly(&self) {
        let heap = &self.thread.vm.heap;
        // Two collections are needed, because the heap worker still holds the references that the
        // first one cleared.
        for _ in 0..2 {
            heap.collect(self.thread, Reason::BeforeOom);
            heap.run_finalization(self.thread, None);
        }
        let mut objects = BTreeSet::new();
        let mut bytes = 0;
        heap.inspect(self.thread, None, |view| {
            view.for_each_object(|object| {
                objects.insert(object);
                bytes += view.size(object);
            })
        });
        assert_eq!(objects, self.check());
        assert_eq!(objects.len(), self.reachable(false).len());
        assert_eq!(
            (heap.usage().allocated_objects, heap.usage().allocated_bytes),
            (objects.len(), bytes)
        );
    }

    /// Updates the model after a compaction, by reading the new addresses from the roots and the
    /// edges.
    pub fn follow_moves(&mut self) {
        let roots = (0..ROOTS)
            .filter_map(|index| Some((self.roots[index]?, self.thread.root(index).get()?)));
        let mut stack = Vec::from_iter(roots);
        let mut found = BTreeSet::new();
        while let Some((id, object)) = stack.pop() {
            if found.insert(id) {
                self.nodes[id].object = object;
                let edges = self.nodes[id]
                    .edges
                    .iter()
                    .map(|(&slot, &target)| (target, self.offset(id, slot)));
                let all = edges.chain(self.nodes[id].referent.map(|referent| (referent, REFERENT)));
                stack.extend(all.filter_map(|(target, offset)| {
                    Some((target, self.thread.load(object, offset)?))
                }));
            }
        }
    }
}
