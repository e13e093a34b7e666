//! Loader constraints (JVM specification, section 5.3.4), kept in a union-find forest.
//!
//! The verifier compares types by name, and takes a name to mean the class that the method's own
//! loader resolves it to. That is sound only while loaders that pass objects to each other agree on
//! the names involved. So suppose that code of one loader uses a member, or overrides a method,
//! that another loader defined. Then each class named in the member's type must be the same class
//! in both loaders.
//!
//! Imposing a constraint loads no class. It puts the two loaders in one *group* for that name. The
//! first class that any loader of the group obtains for the name becomes the only class that the
//! others may obtain. Agreement is transitive, so the groups are disjoint sets.
//!
//! For example, once a plugin has resolved a call of the host's `void send(Parcel)`, plugin and
//! host are in one group for `Parcel`. If the host has loaded its `Parcel`, the plugin's attempt to
//! define another throws a `LinkageError`.
//!
//! Most uses of another loader's members are a program's uses of the class library, and the types
//! of those members usually name only classes in `java.*`. Such names need no constraint, because
//! the VM lets no other loader replace a class that the class library has in those packages.

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use vm_dex::{Mutf8, descriptor};

use crate::meta::{ClassRef, DexUnit, Loader, Method, Visibility};

/// Returns whether a descriptor names a class in `java.*`, where the class library's classes take
/// precedence in every loader.
pub(crate) fn is_reserved(descriptor: &Mutf8) -> bool {
    descriptor.as_bytes().starts_with(b"Ljava/")
}

/// The class that a group of loaders has agreed on for a name.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Meaning {
    /// No loader of the group has resolved the name yet.
    Unresolved,
    Class(ClassRef),
}

/// A node of the union-find forest whose trees are the groups.
#[derive(Clone, Copy)]
enum Node {
    /// The node that represents its group.
    Root(Meaning),
    /// Any other node, with the index of its parent.
    Child(usize),
}

/// The union-find forest. It has one node for each constrained pair of a loader and a name.
#[derive(Default)]
struct Table {
    /// The index in `nodes` of each pair. The key is the loader's address and the name.
    node_of: FxHashMap<(usize, &'static Mutf8), usize>,
    nodes: Vec<Node>,
}

fn address_of(loader: &Loader) -> usize {
    std::ptr::from_ref(loader).addr()
}

impl Table {
    /// Returns the root of the group that `start` is in, and the group's meaning. It also points
    /// `start` directly at the root, which shortens the next search.
    fn root(&mut self, start: usize) -> (usize, Meaning) {
        let mut node = start;
        loop {
            match self.nodes[node] {
                Node::Child(parent) => node = parent,
                Node::Root(meaning) => {
                    if node != start {
                        self.nodes[start] = Node::Child(node);
                    }
                    return (node, meaning);
                }
            }
        }
    }

    /// Returns the root and the meaning of the group that `loader` is in for `name`, or `None` if
    /// it is in no group for that name.
    fn existing_group(&mut self, loader: &Loader, name: &Mutf8) -> Option<(usize, Meaning)> {
        // This shortens the lifetime in the key's type, so that `name` need not be `'static`.
        let node_of: &FxHashMap<(usize, &Mutf8), usize> = &self.node_of;
        let node = *node_of.get(&(address_of(loader), name))?;
        Some(self.root(node))
    }

    /// Returns the root and the meaning of the group that `loader` is in for `name`. If the loader
    /// is in no such group, this makes one that contains only the loader.
    fn group(&mut self, loader: &Loader, name: &'static Mutf8) -> (usize, Meaning) {
        if let Some(group) = self.existing_group(loader, name) {
            return group;
        }
        let meaning = loader
            .loaded(name)
            .map_or(Meaning::Unresolved, Meaning::Class);
        let node = self.nodes.len();
        self.nodes.push(Node::Root(meaning));
        self.node_of.insert((address_of(loader), name), node);
        (node, meaning)
    }

    /// Merges the groups of two loaders for a name. Returns false if the two groups have already
    /// resolved the name to different classes.
    fn join(&mut self, first: &Loader, second: &Loader, name: &'static Mutf8) -> bool {
        let (first_root, first_meaning) = self.group(first, name);
        let (second_root, second_meaning) = self.group(second, name);
        match (first_meaning, second_meaning) {
            _ if first_root == second_root => {}
            (Meaning::Unresolved, _) => self.nodes[first_root] = Node::Child(second_root),
            (_, Meaning::Unresolved) => self.nodes[second_root] = Node::Child(first_root),
            _ => return first_meaning == second_meaning,
        }
        true
    }
}

/// The constraints among all the loaders of a VM. A thread that needs both this lock and the lock
/// of a loader's class table takes this one first.
#[derive(Default)]
pub(crate) struct Constraints(Mutex<Table>);

/// The error that `Constraints::record` returns if the loader's group has already agreed on a
/// different class for the name.
pub(crate) struct ConstraintViolation;

impl Constraints {
    /// Enters `class` in the loader's table, unless the loader already has a class of that name.
    /// Returns the class that is then in the table.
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
            Some((root, Meaning::Unresolved)) => {
                table.nodes[root] = Node::Root(Meaning::Class(class))
            }
            Some((_, Meaning::Class(bound))) if bound != class => return Err(ConstraintViolation),
            Some((_, Meaning::Class(_))) | None => {}
        }
        loader.insert(class);
        Ok(class)
    }
}

impl DexUnit {
    /// Returns whether this file defines a class of this name that is not in its loader's table,
    /// such as a hidden class. Code in other files cannot find such a class by name, so the name
    /// cannot mean the same class there.
    fn keeps_to_itself(&self, name: &Mutf8) -> bool {
        self.visibility() != Visibility::Named && self.dex().find_class(name).is_some()
    }
}

/// A boundary that objects cross: two dex files whose code passes objects back and forth, and which
/// may resolve one name to different classes.
#[derive(Clone, Copy)]
pub(crate) struct Crossing(&'static DexUnit, &'static DexUnit);

impl Crossing {
    /// Returns the crossing between two files, or `None` if they are certain to agree on every name
    /// and need no constraints.
    pub(crate) fn between(first: &'static DexUnit, second: &'static DexUnit) -> Option<Crossing> {
        if std::ptr::eq(first, second) {
            return None;
        }
        // Files of one loader resolve names through the same table, so they can disagree only on a
        // class that is not in that table. The class library's files are trusted to agree.
        let have_private_names =
            first.visibility() != Visibility::Named || second.visibility() != Visibility::Named;
        let agree = std::ptr::eq(first.loader(), second.loader())
            && (first.loader().is_boot() || !have_private_names);
        if agree {
            None
        } else {
            Some(Crossing(first, second))
        }
    }

    /// Constrains both files to agree on a type. Returns false if they already disagree.
    pub(crate) fn constrain(self, constraints: &Constraints, ty: &'static Mutf8) -> bool {
        let Crossing(first, second) = self;
        let name = descriptor::element(ty);
        let involves_library = first.loader().is_boot() || second.loader().is_boot();
        let is_primitive = name.first() != b'L';
        if is_primitive || (involves_library && is_reserved(name)) {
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

/// Returns the descriptors of a method's parameter types and of its return type.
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
    /// Returns whether no constraints are needed between `interface` and any supertype of this
    /// class that could implement one of its methods. That is usually so when one loader has
    /// defined them all. The caller can then skip finding and constraining the implementation of
    /// each of the interface's methods.
    pub(crate) fn agrees_with_all_implementations(self, interface: ClassRef) -> bool {
        let Some(unit) = interface.unit() else {
            return true;
        };
        let suppliers = self.ancestry().chain(self.all_interfaces().iter().copied());
        // Skip the types that have no virtual methods. Skip `Object` too, the only type without a
        // superclass: its methods name only classes in `java.lang`, which need no constraints.
        let mut suppliers = suppliers
            .filter(|class| class.superclass().is_some() && !class.virtual_methods().is_empty());
        suppliers.all(|class| {
            class
                .unit()
                .is_none_or(|own| Crossing::between(own, unit).is_none())
        })
    }
}
