//! Finds, without running anything, what is certain to throw a `LinkageError`: a class that cannot be loaded, and an
//! instruction that cannot link. Wherever a missing class might make a difference, there is no complaint.

mod access;
mod classes;
mod instructions;

use std::ops::Range;
use std::sync::OnceLock;

use vm_dex::{ClassDef, CodeItem, Dex, IndexKind, Instruction, MemberIdx, Mutf8};

use crate::class_path::Lookup;
use crate::members::owner;
use crate::{ClassPath, FlowGraph, VerifyError};

/// Checks the classes of some of the files of a class path. Threads may share it.
#[derive(Debug)]
pub struct LinkChecker<'p> {
    path: &'p ClassPath<'p>,
    checked: Range<usize>,
    /// For each file, what its references have been resolved to so far.
    caches: Vec<Cache<'p>>,
}

#[derive(Debug)]
struct Cache<'p> {
    fields: Vec<OnceLock<Lookup<'p>>>,
    methods: Vec<OnceLock<Lookup<'p>>>,
}

/// What the references of one method come to.
#[derive(Debug, Default)]
pub struct Links {
    /// The instructions that can be reached, and are certain to throw.
    pub errors: Vec<VerifyError>,
    /// How many references to members cannot be checked, because a type is missing.
    pub deferred: usize,
}

/// A check's outcome. The error is the message.
type Verdict = Result<(), String>;

fn cells<T>(count: u32) -> Vec<OnceLock<T>> {
    (0..count).map(|_| OnceLock::new()).collect()
}

impl<'p> LinkChecker<'p> {
    /// Only the classes of the `checked` files count as lacking a member: a library on the path may be another
    /// version than the one that the code will meet.
    pub fn new(path: &'p ClassPath<'p>, checked: Range<usize>) -> LinkChecker<'p> {
        let caches = path.files().iter().enumerate().map(|(file, dex)| {
            let count = |count| if checked.contains(&file) { count } else { 0 };
            Cache {
                fields: cells(count(dex.field_count())),
                methods: cells(count(dex.method_count())),
            }
        });
        LinkChecker {
            path,
            caches: caches.collect(),
            checked,
        }
    }

    /// Checks the references in `code`, a method of `class` in the checked file with this position.
    pub fn check(&self, file: usize, class: &ClassDef<'_>, code: &CodeItem<'_>) -> Links {
        let dex = &self.path.files()[file];
        let caller = dex.descriptor(class.class);
        let mut links = Links::default();
        for (pc, instruction) in code.instructions().map_while(Result::ok) {
            let verdict = if let Some((member, lookup)) = self.member_of(file, &instruction) {
                let verdict = self.check_member(dex, caller, &instruction, member, lookup);
                links.deferred += usize::from(verdict.is_ok() && self.is_open(dex, member, lookup));
                verdict
            } else if instruction.opcode.index_kind() == IndexKind::Type
                && instruction.index < dex.type_count()
            {
                self.check_type(caller, &instruction, dex.descriptor(instruction.type_idx()))
            } else {
                continue;
            };
            links
                .errors
                .extend(verdict.err().map(|message| VerifyError::new(pc, message)));
        }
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

    /// The member that an instruction names, if it names one, and what that resolves to.
    fn member_of(&self, file: usize, instruction: &Instruction) -> Option<(MemberIdx, Lookup<'p>)> {
        let cache = &self.caches[file];
        let (member, cells) = match instruction.opcode.index_kind() {
            IndexKind::Field => (MemberIdx::Field(instruction.field()), &cache.fields),
            IndexKind::Method => (MemberIdx::Method(instruction.method()), &cache.methods),
            _ => return None,
        };
        let cell = cells.get(instruction.index as usize)?;
        Some((
            member,
            *cell.get_or_init(|| self.resolve(&self.path.files()[file], member)),
        ))
    }

    /// Resolves a reference in the order of the JVM specification, section 5.4.3.
    fn resolve(&self, dex: &Dex<'_>, member: MemberIdx) -> Lookup<'p> {
        let named = dex.descriptor(owner(dex, member));
        let in_ancestry = self.path.find_in_ancestry(dex, member);
        let is_own = matches!(in_ancestry, Lookup::Found { class, .. } if class == named);
        match (member, in_ancestry) {
            _ if is_own => in_ancestry,
            (MemberIdx::Method(_), Lookup::Lacking) => self.find_in_interfaces(named, dex, member),
            (MemberIdx::Method(_), _) => in_ancestry,
            (MemberIdx::Field(_), _) => self.resolve_field(named, dex, member),
        }
    }

    /// An interface's field hides a superclass's.
    fn resolve_field(&self, named: &Mutf8, dex: &Dex<'_>, member: MemberIdx) -> Lookup<'p> {
        let mut outcome = Lookup::Lacking;
        for class in self.path.ancestry(named) {
            let Some((home, def)) = self.path.find(class) else {
                return Lookup::Unknown;
            };
            let interfaces = def.interfaces.iter().map(|ty| home.descriptor(ty));
            let inherited = interfaces.flat_map(|direct| {
                [direct]
                    .into_iter()
                    .chain(self.path.supertypes(direct).names)
            });
            for candidate in [class].into_iter().chain(inherited) {
                match self.path.declared(candidate, dex, member) {
                    found @ Lookup::Found { .. } => return found,
                    Lookup::Unknown => outcome = Lookup::Unknown,
                    Lookup::Lacking => {}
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
            Lookup::Lacking
        } else {
            Lookup::Unknown
        }
    }

    /// Whether a missing class keeps a reference from being checked that would be checked otherwise.
    fn is_open(&self, dex: &Dex<'_>, member: MemberIdx, lookup: Lookup<'_>) -> bool {
        let named = dex.descriptor(owner(dex, member));
        let is_elsewhere = named.first() == b'['
            || self.path.definition(named).is_some() && !self.is_checked(named);
        lookup == Lookup::Unknown && !is_elsewhere
    }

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
