//! The interface through which the verifier asks about classes.

use vm_dex::{AccessFlags, Dex, Instruction, MemberIdx, Mutf8, Mutf8Buf};

/// The most steps that a walk up a class hierarchy takes. It exceeds the depth of any hierarchy
/// that the VM loads, and serves to end the walk when classes form a cycle.
pub(crate) const MAX_DEPTH: usize = 1024;

/// Answers the verifier's questions about classes. Classes are named by their descriptors, and each
/// name is looked up through the class loader of the method being verified.
///
/// An answer may require loading a class, so the verifier asks as little as it can. It normally
/// asks only when an instruction uses a value, and not when paths merge. It never asks about arrays
/// or `Object`, or whether a class is a subtype of itself. The trait's methods return `None` if a
/// class that they need for the answer cannot be found.
pub trait Hierarchy {
    /// Returns whether `class` is an interface.
    fn is_interface(&mut self, class: &Mutf8) -> Option<bool>;

    /// Returns whether `ancestor` is a direct or indirect superclass of `class`.
    fn is_subclass(&mut self, class: &Mutf8, ancestor: &Mutf8) -> Option<bool>;

    /// Returns whether `interface` is a supertype of `class`. The verifier needs this for the
    /// element types of arrays.
    fn implements(&mut self, class: &Mutf8, interface: &Mutf8) -> Option<bool>;

    /// Returns the direct superclass of `class`. The verifier needs this only when very many
    /// classes, or arrays of several classes, merge in one register.
    fn superclass(&mut self, class: &Mutf8) -> Option<Mutf8Buf>;

    /// Returns the class that declares `member`, which is a field or method reference in `dex`.
    /// That is the class which the reference names, or one of its superclasses. Interfaces are not
    /// searched.
    ///
    /// The verifier asks only when a receiver is not an instance of the class that the reference
    /// names. ART still accepts such a receiver if it is an instance of the declaring class.
    fn declaring_class(&mut self, dex: &Dex<'_>, member: MemberIdx) -> Option<Mutf8Buf>;

    /// Returns the flags of `member`, or `None` if the class being verified does not itself declare
    /// it. The verifier asks only about references that name this class, so nothing has to be
    /// loaded.
    fn own_member(&mut self, dex: &Dex<'_>, member: MemberIdx) -> Option<AccessFlags>;

    /// Predicts whether the VM could resolve the class or member that an instruction names. The
    /// verifier asks only about a method that it would otherwise reject.
    fn linkage(&mut self, _instruction: &Instruction) -> Linkage {
        Linkage::Possible
    }
}

/// The predicted outcome of linking an instruction, which means resolving the class or member that
/// it names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Linkage {
    /// The instruction links, or the outcome is unknown.
    Possible,
    /// The class or field that the instruction names is missing. ART still verifies the code after
    /// it.
    Missing,
    /// The method that the instruction names is missing, or the class or member is inaccessible or
    /// of the wrong kind. ART does not verify the code after it, unless the app targets API level
    /// 32 or later.
    Refused,
}
