//! Loader constraints, by the JVM specification, section 5.3.4.
//!
//! The verifier compares types by name, and takes a name to mean what the method's own loader resolves it to. That is
//! sound only while loaders that pass objects to each other agree on the names involved. So whenever code of one loader
//! links to a member of another, or overrides one of its methods, each class that the member's type names must be the
//! same class in both loaders.
//!
//! Checking a constraint loads no class. The table puts the two loaders in one *group* for that name, and the first
//! class that any loader of the group gives the name binds them all. For example, once a plugin has linked a call of
//! the host's `void send(Parcel)`, it can no longer define a `Parcel` of its own: that is a `LinkageError`.
//!
//! Most links between loaders go from a program to the library, and name only classes in `java.*`. Those need no entry
//! in the table, because no other loader can define a class that the library has there.

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use vm_dex::{Mutf8, descriptor};

use crate::meta::{ClassRef, DexUnit, Loader, Method, Visibility};

/// Whether a name is in `java.*`, where the library's classes take precedence in every loader.
pub(crate) fn is_reserved(descriptor: &Mutf8) -> bool {
    descriptor.as_bytes().starts_with(b"Ljava/")
}

/// What a name means to a group of loaders.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Meaning {
    /// No loader of the group has resolved the name yet.
    Open,
    Class(ClassRef),
}

/// A node of the union-find forest whose trees are the groups.
#[derive(Clone, Copy)]
enum Node {
    Root(Meaning),
    Below(usize),
}

#[derive(Default)]
struct Table {
    /// The node of each constrained name, by the address of the loader and the name.
    node_of: FxHashMap<(usize, &'static Mutf8), usize>,
    nodes: Vec<Node>,
}

fn address_of(loader: &Loader) -> usize {
    std::ptr::from_ref(loader).addr()
}

impl Table {
    /// Returns the root of the group that a node is in, and the group's meaning.
    fn root(&mut self, start: usize) -> (usize, Meaning) {
        let mut node = start;
        loop {
            match self.nodes[node] {
                Node::Below(parent) => node = parent,
                Node::Root(meaning) => {
                    if node != start {
                        self.nodes[start] = Node::Below(node);
                    }
                    return (node, meaning);
                }
            }
        }
    }

    /// Returns the loader's group for a name, if it is in one.
    fn existing_group(&mut self, loader: &Loader, name: &Mutf8) -> Option<(usize, Meaning)> {
        let node_of: &FxHashMap<(usize, &Mutf8), usize> = &self.node_of;
        let node = *node_of.get(&(address_of(loader), name))?;
        Some(self.root(node))
    }

    /// Returns the loader's group for a name, which starts with the loader alone.
    fn group(&mut self, loader: &Loader, name: &'static Mutf8) -> (usize, Meaning) {
        if let Some(group) = self.existing_group(loader, name) {
            return group;
        }
        let meaning = loader.loaded(name).map_or(Meaning::Open, Meaning::Class);
        let node = self.nodes.len();
        self.nodes.push(Node::Root(meaning));
        self.node_of.insert((address_of(loader), name), node);
        (node, meaning)
    }

    /// Joins the groups of two loaders for a name. Returns false if the name already means different things to them.
    fn join(&mut self, first: &Loader, second: &Loader, name: &'static Mutf8) -> bool {
        let (first_root, first_meaning) = self.group(first, name);
        let (second_root, second_meaning) = self.group(second, name);
        match (first_meaning, second_meaning) {
            _ if first_root == second_root => {}
            (Meaning::Open, _) => self.nodes[first_root] = Node::Below(second_root),
            (_, Meaning::Open) => self.nodes[second_root] = Node::Below(first_root),
            _ => return first_meaning == second_meaning,
        }
        true
    }
}

/// The constraints among all the loaders of a VM. Its lock is taken before that of a loader's table of classes.
#[derive(Default)]
pub(crate) struct Constraints(Mutex<Table>);

/// The error of giving a name a class other than the one that its group has agreed on.
pub(crate) struct ConstraintViolation;

impl Constraints {
    /// Makes `class` the loader's class of that name, unless the loader has one already. Returns the one that stands.
    pub fn record(
        &self,
        loader: &Loader,
        class: ClassRef,
    ) -> Result<ClassRef, ConstraintViolation> {
        let mut table = self.0.lock();
        if let Some(earlier) = loader.loaded(class.descriptor()) {
            return Ok(earlier);
        }
        match table.existing_group(loader, class.descriptor()) {
            Some((root, Meaning::Open)) => table.nodes[root] = Node::Root(Meaning::Class(class)),
            Some((_, Meaning::Class(bound))) if bound != class => return Err(ConstraintViolation),
            Some((_, Meaning::Class(_))) | None => {}
        }
        loader.insert(class);
        Ok(class)
    }
}

impl DexUnit {
    /// Whether this file means a class of its own by a name, which its loader does not know.
    fn keeps_to_itself(&self, name: &Mutf8) -> bool {
        self.visibility() != Visibility::Named && self.dex().find_class(name).is_some()
    }
}

/// Two files whose code passes objects back and forth.
#[derive(Clone, Copy)]
pub(crate) struct Crossing(&'static DexUnit, &'static DexUnit);

impl Crossing {
    /// Returns `None` if the two files agree on every name anyway.
    pub(crate) fn between(first: &'static DexUnit, second: &'static DexUnit) -> Option<Crossing> {
        let have_private_names =
            first.visibility() != Visibility::Named || second.visibility() != Visibility::Named;
        let agree = std::ptr::eq(first.loader(), second.loader())
            && (first.loader().is_boot() || !have_private_names);
        (!agree && !std::ptr::eq(first, second)).then_some(Crossing(first, second))
    }

    /// Constrains both files to agree on a type. Returns false if they already disagree.
    pub(crate) fn constrain(self, constraints: &Constraints, ty: &'static Mutf8) -> bool {
        let Crossing(first, second) = self;
        let name = descriptor::element(ty);
        let involves_library = first.loader().is_boot() || second.loader().is_boot();
        if name.first() != b'L' || involves_library && is_reserved(name) {
            return true;
        }
        if first.keeps_to_itself(name) || second.keeps_to_itself(name) {
            return false;
        }
        constraints
            .0
            .lock()
            .join(first.loader(), second.loader(), name)
    }
}

/// The descriptors of a method's parameters and of its result.
pub(crate) fn signature_types(method: &Method) -> impl Iterator<Item = &'static Mutf8> + use<> {
    let dex = method.dex();
    let proto = dex.proto(method.proto());
    proto
        .parameters
        .iter()
        .chain([proto.return_type])
        .map(|ty| dex.descriptor(ty))
}

impl ClassRef {
    /// Whether every class and interface that could supply a method for `interface` has the interface's own loader.
    /// That is the usual case within a program, and it saves selecting each method.
    pub(crate) fn agrees_with_all_implementations(self, interface: ClassRef) -> bool {
        let Some(unit) = interface.unit() else {
            return true;
        };
        let suppliers = self.ancestry().chain(self.all_interfaces().iter().copied());
        // The methods of `Object` name only classes in `java.lang`.
        let mut suppliers = suppliers
            .filter(|class| class.superclass().is_some() && !class.virtual_methods().is_empty());
        suppliers.all(|class| {
            class
                .unit()
                .is_none_or(|own| Crossing::between(own, unit).is_none())
        })
    }
}
