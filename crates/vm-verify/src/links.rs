//! Finds references to members that their class lacks. At run time these fail only when they are executed.

use std::ops::Range;
use std::sync::OnceLock;

use rustc_hash::FxHashSet;
use vm_dex::{CodeItem, Dex, IndexKind, Instruction, InvokeKind, MemberIdx, Mutf8, Op, descriptor};

use crate::hierarchy::MAX_DEPTH;
use crate::members::owner;
use crate::{ClassPath, Definition, VerifyError};

/// Threads may share it.
#[derive(Debug)]
pub struct LinkChecker<'p> {
    path: &'p ClassPath<'p>,
    checked: Range<usize>,
    /// For each file, what has been found out so far.
    caches: Vec<Cache>,
}

#[derive(Debug)]
struct Cache {
    fields: Vec<OnceLock<Answer>>,
    methods: Vec<OnceLock<Answer>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Answer {
    NotLacking,
    Lacking,
    /// Its class is missing, or a supertype that might have it.
    Unknown,
}

/// What the references of one method come to.
#[derive(Debug, Default)]
pub struct Links {
    /// Those to members that are certainly absent.
    pub errors: Vec<VerifyError>,
    /// How many cannot be checked, because a type is missing.
    pub deferred: usize,
}

fn cells<T>(count: u32) -> Vec<OnceLock<T>> {
    (0..count).map(|_| OnceLock::new()).collect()
}

impl<'p> LinkChecker<'p> {
    /// Only the classes of the `checked` files count as lacking a member: a library on the path may be another
    /// version than the one that the code will meet.
    pub fn new(path: &'p ClassPath<'p>, checked: Range<usize>) -> LinkChecker<'p> {
        let caches = path.files().iter().enumerate().map(|(file, dex)| {
            let count = |count| if checked.contains(&file) { count } else { 0 };
            Cache { fields: cells(count(dex.field_count())), methods: cells(count(dex.method_count())) }
        });
        LinkChecker { path, caches: caches.collect(), checked }
    }

    /// Checks the references in `code`, a method of the checked file with this position.
    pub fn check(&self, file: usize, code: &CodeItem<'_>) -> Links {
        let (dex, cache) = (&self.path.files()[file], &self.caches[file]);
        let mut links = Links::default();
        for (pc, instruction) in code.instructions().map_while(Result::ok) {
            let (member, answers) = match instruction.opcode.index_kind() {
                IndexKind::Field => (MemberIdx::Field(instruction.field()), &cache.fields),
                IndexKind::Method => (MemberIdx::Method(instruction.method()), &cache.methods),
                _ => continue,
            };
            let Some(answer) = answers.get(instruction.index as usize) else { continue };
            let answer = match *answer.get_or_init(|| self.look_up(dex, member)) {
                Answer::Unknown if self.must_be_declared(dex, &instruction) => Answer::Lacking,
                answer => answer,
            };
            links.deferred += usize::from(answer == Answer::Unknown);
            if answer == Answer::Lacking {
                let name = match member {
                    MemberIdx::Field(field) => format!("field {}", dex.pretty_field(field)),
                    MemberIdx::Method(method) => format!("method {}", dex.pretty_method(method)),
                };
                let class = descriptor::source_form(dex.descriptor(owner(dex, member)));
                links
                    .errors
                    .push(VerifyError::new(pc, format_args!("{class} neither declares nor inherits the {name}")));
            }
        }
        links
    }

    /// A private method is not inherited, so a missing supertype cannot supply it.
    fn must_be_declared(&self, dex: &Dex<'_>, call: &Instruction) -> bool {
        call.op() == Op::Invoke(InvokeKind::Direct) && {
            let id = dex.method_id(call.method());
            dex.string(id.name) != "<init>" && self.path.definition(dex.descriptor(id.class)).is_some()
        }
    }

    fn look_up(&self, dex: &Dex<'_>, member: MemberIdx) -> Answer {
        let owner = dex.descriptor(owner(dex, member));
        let is_checked = |definition: Definition| self.checked.contains(&definition.file);
        if owner.first() == b'[' || self.path.definition(owner).is_some_and(|it| !is_checked(it)) {
            return Answer::NotLacking;
        }
        let mut pending: Vec<&Mutf8> = vec![owner];
        let mut seen = FxHashSet::default();
        while let Some(class) = pending.pop() {
            let Some(definition) = self.path.definition(class) else { return Answer::Unknown };
            if !seen.insert(definition) {
                continue;
            }
            if seen.len() > MAX_DEPTH {
                return Answer::Unknown;
            }
            if self.path.declares(definition, dex, member) != Some(false) {
                return Answer::NotLacking;
            }
            let home = &self.path.files()[definition.file];
            let def = home.class_def(definition.class);
            pending.extend(def.interfaces.iter().chain(def.superclass).map(|ty| home.descriptor(ty)));
        }
        Answer::Lacking
    }
}
