//! What the verifier needs to know of classes.

use vm_dex::{AccessFlags, Dex, Instruction, MemberIdx, Mutf8, Mutf8Buf};

/// Deeper than any hierarchy that the VM loads. It ends the walk up a cyclic one.
pub(crate) const MAX_DEPTH: usize = 1024;

/// Classes as the method under verification sees them, by descriptor.
///
/// An answer may cost the loading of a class, so the verifier asks only where a value is used, never about arrays or
/// `Object`, and never whether a class is itself. `None` means that a class needed for the answer is missing.
pub trait Hierarchy {
    fn is_interface(&mut self, class: &Mutf8) -> Option<bool>;

    /// Whether `ancestor` is among the superclasses of `class`.
    fn is_subclass(&mut self, class: &Mutf8, ancestor: &Mutf8) -> Option<bool>;

    /// Whether `interface` is among the supertypes of `class`. Asked about the elements of arrays.
    fn implements(&mut self, class: &Mutf8, interface: &Mutf8) -> Option<bool>;

    /// Asked only when very many classes meet in one register, or arrays of several classes.
    fn superclass(&mut self, class: &Mutf8) -> Option<Mutf8Buf>;

    /// The class, not an interface, that declares a member of `dex`. Asked only when a receiver is not of the class
    /// that the reference names, for ART is content with this one.
    fn declaring_class(&mut self, dex: &Dex<'_>, member: MemberIdx) -> Option<Mutf8Buf>;

    /// The flags of a member, if the class that the reference names declares it. That is always the class under
    /// verification, so nothing need be loaded.
    fn own_member(&mut self, dex: &Dex<'_>, member: MemberIdx) -> Option<AccessFlags>;

    /// Whether an instruction of the method would link. Asked only about a method that would be rejected otherwise.
    fn linkage(&mut self, _instruction: &Instruction) -> Linkage {
        Linkage::Possible
    }
}

/// What becomes of an instruction when it is linked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Linkage {
    /// It links, or nothing is known.
    Possible,
    /// Its class or its field is missing. ART goes on to verify the code after it.
    Missing,
    /// Its method is missing, or what it names is inaccessible or of another kind. ART verifies nothing after it,
    /// unless the app targets API level 32 or later.
    Refused,
}
