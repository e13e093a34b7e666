//! Predicts linkage errors without running any code. `minidvm verify` reports them.
//!
//! To *link* a class or an instruction is to resolve the classes and members that it names. The VM
//! links a class when the class is loaded, and an instruction when the instruction first runs. It
//! throws a `LinkageError` if a named class or member is absent, inaccessible or of the wrong kind.
//! This module reports only the errors that are certain. Wherever the outcome depends on a
//! *missing* class, which is one that no file of the class path defines, it reports nothing.

mod access;
mod classes;
mod instructions;

use std::ops::Range;
use std::sync::OnceLock;

use vm_dex::{ClassDef, CodeItem, Dex, IndexKind, Instruction, MemberIdx, Mutf8};

use crate::class_path::{ClassPath, Lookup};
use crate::error::VerifyError;
use crate::graph::FlowGraph;
use crate::members::owner;

/// Finds the linkage errors in some of the files of a class path, which are called the *checked
/// files*. The other files serve as libraries. Several threads may share one checker.
#[derive(Debug)]
pub struct LinkChecker<'p> {
    path: &'p ClassPath<'p>,
    /// The positions of the checked files in the class path.
    checked: Range<usize>,
    /// One cache for each file of the class path. The caches of the libraries are empty.
    caches: Vec<ResolutionCache<'p>>,
}

/// What the field and method references of one file resolve to, filled in on first use.
#[derive(Debug, Default)]
struct ResolutionCache<'p> {
    fields: Vec<OnceLock<Lookup<'p>>>,
    methods: Vec<OnceLock<Lookup<'p>>>,
}

/// The result of checking the classes, fields and methods that one method's instructions name.
#[derive(Debug, Default)]
pub struct Links {
    /// An error for each reachable instruction that is certain to throw.
    pub errors: Vec<VerifyError>,
    /// The number of member references that could not be checked because a class is missing.
    pub deferred: usize,
}

/// The outcome of one check. The error is a message for the user.
type LinkResult = Result<(), String>;

/// Returns `count` cache cells that have not been filled yet.
fn empty_cells<T>(count: u32) -> Vec<OnceLock<T>> {
    (0..count).map(|_| OnceLock::new()).collect()
}

impl<'p> LinkChecker<'p> {
    /// Creates a checker for the files of `path` at the positions `checked`.
    ///
    /// A member is reported as absent only if the reference names a class of a checked file,
    /// because a library on the path may be a different version from the one that the code will run
    /// with.
    pub fn new(path: &'p ClassPath<'p>, checked: Range<usize>) -> LinkChecker<'p> {
        let caches = path.files().iter().enumerate().map(|(file, dex)| {
            if !checked.contains(&file) {
                return ResolutionCache::default();
            }
            ResolutionCache {
                fields: empty_cells(dex.field_count()),
                methods: empty_cells(dex.method_count()),
            }
        });
        LinkChecker {
            path,
            caches: caches.collect(),
            checked,
        }
    }

    /// Checks the classes and members that the instructions of `code` name. The code belongs to a
    /// method of `class`. `file` is the position of the checked file that defines the class.
    pub fn check(&self, file: usize, class: &ClassDef<'_>, code: &CodeItem<'_>) -> Links {
        let dex = &self.path.files()[file];
        let caller = dex.descriptor(class.class);
        let mut links = Links::default();
        for (pc, instruction) in code.instructions().map_while(Result::ok) {
            let verdict = if let Some((member, lookup)) = self.member_of(file, &instruction) {
                let verdict = self.check_member(dex, caller, &instruction, member, lookup);
                if verdict.is_ok() && self.needs_missing_class(dex, member, lookup) {
                    links.deferred += 1;
                }
                verdict
            } else if instruction.opcode.index_kind() == IndexKind::Type
                && instruction.index < dex.type_count()
            {
                self.check_type(caller, &instruction, dex.descriptor(instruction.type_idx()))
            } else {
                continue;
            };
            if let Err(message) = verdict {
                links.errors.push(VerifyError::new(pc, message));
            }
        }

        // Drop the errors in unreachable code, which never runs and therefore never throws. Most
        // methods have no errors, and need no control-flow graph.
        if !links.errors.is_empty()
            && let Ok(graph) = FlowGraph::build(code)
        {
            let reached = graph.reached_blocks();
            links
                .errors
                .retain(|error| reached[graph.block_at(error.pc)]);
        }
        links
    }

    /// Returns the field or method that an instruction names, and what it resolves to. Returns
    /// `None` if the instruction names no member or its index is out of range.
    fn member_of(&self, file: usize, instruction: &Instruction) -> Option<(MemberIdx, Lookup<'p>)> {
        let cache = &self.caches[file];
        let (member, cells) = match instruction.opcode.index_kind() {
            IndexKind::Field => (MemberIdx::Field(instruction.field()), &cache.fields),
            IndexKind::Method => (MemberIdx::Method(instruction.method()), &cache.methods),
            _ => return None,
        };
        let cell = cells.get(instruction.index as usize)?;
        let lookup = cell.get_or_init(|| self.resolve(&self.path.files()[file], member));
        Some((member, *lookup))
    }

    /// Resolves a member reference. The supertypes are searched in the order given in section 5.4.3
    /// of the JVM specification.
    fn resolve(&self, dex: &Dex<'_>, member: MemberIdx) -> Lookup<'p> {
        let named = dex.descriptor(owner(dex, member));
        let in_ancestry = self.path.find_in_ancestry(dex, member);
        let is_own = matches!(in_ancestry, Lookup::Found { class, .. } if class == named);
        // A member that the named class declares itself always wins. Otherwise a method is taken
        // from the superclasses before the interfaces, and a field the other way round.
        match (member, in_ancestry) {
            _ if is_own => in_ancestry,
            (MemberIdx::Method(_), Lookup::Absent) => self.find_in_interfaces(named, dex, member),
            (MemberIdx::Method(_), _) => in_ancestry,
            (MemberIdx::Field(_), _) => self.resolve_field(named, dex, member),
        }
    }

    /// Searches for a field in `named`, then in its interfaces, and then likewise in each
    /// superclass. A field of an interface thus hides a field of a superclass.
    fn resolve_field(&self, named: &Mutf8, dex: &Dex<'_>, member: MemberIdx) -> Lookup<'p> {
        let mut outcome = Lookup::Absent;
        for class in self.path.ancestry(named) {
            let Some((home, def)) = self.path.find(class) else {
                return Lookup::Unknown;
            };
            let interfaces = def.interfaces.iter().map(|ty| home.descriptor(ty));
            // Each direct interface, followed by all the interfaces that it extends.
            let inherited = interfaces.flat_map(|direct| {
                [direct]
                    .into_iter()
                    .chain(self.path.supertypes(direct).names)
            });
            for candidate in [class].into_iter().chain(inherited) {
                match self.path.declared(candidate, dex, member) {
                    found @ Lookup::Found { .. } => return found,
                    Lookup::Unknown => outcome = Lookup::Unknown,
                    Lookup::Absent => {}
                }
            }
        }
        outcome
    }

    /// Looks for a method that `named` inherits from an interface.
    fn find_in_interfaces(&self, named: &Mutf8, dex: &Dex<'_>, member: MemberIdx) -> Lookup<'p> {
        let supertypes = self.path.supertypes(named);
        for &supertype in &supertypes.names {
            if let found @ Lookup::Found { flags, .. } = self.path.declared(supertype, dex, member)
                && self.is_interface(supertype)
                && access::is_virtual(flags)
            {
                return found;
            }
        }
        if supertypes.is_complete {
            Lookup::Absent
        } else {
            Lookup::Unknown
        }
    }

    /// Returns whether a missing class is the reason why a member reference could not be checked.
    /// The result is always false for a member of an array type or of a library's class, because
    /// the checker never reports such a member as absent.
    fn needs_missing_class(&self, dex: &Dex<'_>, member: MemberIdx, lookup: Lookup<'_>) -> bool {
        let named = dex.descriptor(owner(dex, member));
        let is_elsewhere = named.first() == b'['
            || self.path.definition(named).is_some() && !self.is_checked(named);
        lookup == Lookup::Unknown && !is_elsewhere
    }

    /// Returns whether `class` is defined in one of the checked files.
    fn is_checked(&self, class: &Mutf8) -> bool {
        self.path
            .definition(class)
            .is_some_and(|definition| self.checked.contains(&definition.file))
    }

    fn is_interface(&self, class: &Mutf8) -> bool {
        self.path
            .flags(class)
            .is_some_and(|flags| flags.is_interface())
    }
}
