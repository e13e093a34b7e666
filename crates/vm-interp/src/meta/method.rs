//! The record of a method: its declaration, and the entry point to which calls of it jump.

use std::fmt;
use std::sync::atomic::{AtomicPtr, AtomicU32};

use vm_dex::{
    AccessFlags, CodeItem, Dex, DexPc, EncodedMethod, Kind, MethodIdx, Mutf8, ProtoIdx, Shorty,
};
use vm_heap::Memory;

use super::class::Owner;
use crate::meta::{ClassRef, DexUnit, MethodId};

/// The access flags that only this VM defines. They stand for annotations on methods of the class
/// library. A program could gain privileges by setting these flags in its dex file, so the VM
/// clears them on a program's methods. It leaves `HIDDEN`, which only keeps a method out of stack
/// traces.
const TRUSTED_FLAGS: AccessFlags = AccessFlags::CALLER_SENSITIVE
    .union(AccessFlags::HIDDEN)
    .union(AccessFlags::LAMBDA_FORM_COMPILED);

/// A method of a loaded class. The record lies in the metadata arena.
#[repr(C)]
pub struct Method {
    /// The address to which a call jumps. When it changes, `frame_bytes` is written first, so a
    /// caller that sees the new address also sees the frame size that the new code needs. The code
    /// at the initial address works with any frame size.
    pub(crate) entry: AtomicPtr<()>,
    /// The size in bytes of the method's registers. A caller pushes a frame with that much room.
    pub(crate) frame_bytes: AtomicU32,
    flags: AccessFlags,
    pub(crate) tiering: Tiering,
    owner: Owner,
    /// The method's code in the interpreter's internal form, or null until that has been made. The
    /// pointer is untyped because `meta` may not depend on the interpreter.
    pub(crate) code: AtomicPtr<()>,
    /// The function that implements a native method, or null until that has been looked up.
    pub(crate) native: AtomicPtr<()>,
    /// The method's index in the dex file of its class.
    index: MethodIdx,
    /// The offset of the bytecode from the start of the dex file, or 0 if the method has none.
    code_offset: u32,
    /// The cached summary of the signature, or 0 until [`Method::convention`] has computed it.
    pub(super) convention: AtomicU32,
    /// The id of the declared return type, cached for checking what a native method returns. It is
    /// 0 until the first such check.
    pub(crate) result_class: AtomicU32,
    pub(super) id: MethodId,
    /// The method's index in vtables. Direct methods and methods of interfaces have none.
    pub(super) vtable_index: Option<u16>,
}

impl Method {
    /// Makes a record without an id or a vtable index, which `ClassBuilder` then fills in.
    /// `trusted` says whether the method belongs to the class library.
    pub(super) fn new(
        owner: Owner,
        encoded: &EncodedMethod,
        trusted: bool,
        entry: MethodEntry,
    ) -> Method {
        Method {
            entry: AtomicPtr::new(std::ptr::with_exposed_provenance_mut(entry.address)),
            frame_bytes: AtomicU32::new(entry.frame_bytes),
            flags: if trusted {
                encoded.access
            } else {
                encoded.access - (TRUSTED_FLAGS - AccessFlags::HIDDEN)
            },
            owner,
            code: AtomicPtr::default(),
            native: AtomicPtr::default(),
            index: encoded.method,
            code_offset: encoded.code_offset,
            tiering: Tiering::default(),
            convention: AtomicU32::new(0),
            result_class: AtomicU32::new(0),
            id: MethodId::NONE,
            vtable_index: None,
        }
    }

    /// Returns the method with this id.
    ///
    /// # Safety
    /// `id` must come from [`Method::id`], in the VM that owns `memory`.
    #[inline(always)]
    pub unsafe fn from_id(memory: Memory, id: MethodId) -> &'static Method {
        // SAFETY: the caller has promised that the record of a method lies at this offset.
        let method: &Method = unsafe { &*memory.metadata(id.bits()).cast() };
        debug_assert!(method.id == id, "{id:?} names no method");
        method
    }

    #[inline]
    pub fn id(&self) -> MethodId {
        self.id
    }

    /// Returns the class that declares the method.
    #[inline]
    pub fn class(&self) -> ClassRef {
        self.owner.get()
    }

    pub fn unit(&self) -> &'static DexUnit {
        self.class()
            .unit()
            .expect("a class with members has a definition")
    }

    pub fn dex(&self) -> &'static Dex<'static> {
        self.unit().dex()
    }

    pub fn index(&self) -> MethodIdx {
        self.index
    }

    #[inline]
    pub fn flags(&self) -> AccessFlags {
        self.flags
    }

    pub fn vtable_index(&self) -> Option<usize> {
        self.vtable_index.map(usize::from)
    }

    #[inline]
    pub fn is_static(&self) -> bool {
        self.flags.is_static()
    }

    pub fn is_private(&self) -> bool {
        self.flags.contains(AccessFlags::PRIVATE)
    }

    pub fn is_abstract(&self) -> bool {
        self.flags.contains(AccessFlags::ABSTRACT)
    }

    pub fn is_native(&self) -> bool {
        self.flags.contains(AccessFlags::NATIVE)
    }

    /// Returns whether this is an instance constructor, `<init>`.
    pub fn is_constructor(&self) -> bool {
        self.name() == "<init>"
    }

    /// Returns whether this is a virtual method: one whose calls are dispatched on the class of the
    /// receiver.
    pub(crate) fn is_virtual(&self) -> bool {
        self.class()
            .virtual_methods()
            .as_ptr_range()
            .contains(&std::ptr::from_ref(self))
    }

    /// Returns whether a subclass may override this method.
    pub fn is_overridable(&self) -> bool {
        self.is_virtual() && !self.flags.contains(AccessFlags::FINAL) && !self.class().is_final()
    }

    pub fn name(&self) -> &'static Mutf8 {
        self.dex().string(self.dex().method_id(self.index).name)
    }

    pub fn proto(&self) -> ProtoIdx {
        self.dex().method_id(self.index).proto
    }

    /// Returns the signature in descriptor form, such as `(ILjava/lang/String;)V`.
    pub fn signature(&self) -> String {
        self.dex().signature(self.proto())
    }

    /// Returns the short form of the signature: one character for the return type, and then one for
    /// each parameter.
    pub fn shorty(&self) -> &'static [u8] {
        self.dex().shorty(self.proto())
    }

    pub fn return_shorty(&self) -> Shorty {
        self.shorty()
            .first()
            .copied()
            .map_or(Shorty::Void, Shorty::from_first_byte)
    }

    /// Returns the shorty (the one-letter type) of each argument, starting with the receiver if
    /// there is one.
    pub(crate) fn argument_shorties(&self) -> impl Iterator<Item = Shorty> + use<> {
        let receiver = (!self.is_static()).then_some(Shorty::Object);
        let parameters = self.shorty().iter().skip(1).copied();
        receiver
            .into_iter()
            .chain(parameters.map(Shorty::from_first_byte))
    }

    pub fn argument_kinds(&self) -> impl Iterator<Item = Kind> + use<> {
        self.argument_shorties().filter_map(Shorty::kind)
    }

    /// Returns how many registers the arguments take, including the receiver.
    pub(crate) fn argument_slots(&self) -> usize {
        self.argument_kinds()
            .map(|kind| usize::from(kind.width()))
            .sum()
    }

    /// Returns the method's entry in the class data of its dex file.
    pub(crate) fn encoded(&self) -> EncodedMethod {
        EncodedMethod {
            method: self.index,
            access: self.flags,
            code_offset: self.code_offset,
        }
    }

    /// Returns the method's bytecode, which may not have been verified yet.
    pub fn code_item(&self) -> Option<CodeItem<'static>> {
        self.dex().code(&self.encoded()).ok().flatten()
    }

    /// Returns the source line of the instruction at `pc`. As in `StackTraceElement`, the result is
    /// -2 for a native method and -1 if the line is unknown.
    pub fn line(&self, pc: DexPc) -> i32 {
        if self.is_native() {
            return -2;
        }
        self.code_item()
            .and_then(|item| self.dex().line_at(&item, pc))
            .map_or(-1, |line| line as i32)
    }
}

/// Formats the method as in `void Main.f(int, java.lang.String)`.
impl fmt::Display for Method {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.dex().pretty_method(self.index))
    }
}

/// An entry point of a method. Only the interpreter knows what code lies at the address.
#[derive(Clone, Copy)]
pub(crate) struct MethodEntry {
    pub address: usize,
    /// The size in bytes of the method's registers. A caller pushes a frame with that much room.
    pub frame_bytes: u32,
}

/// The state of one method for tiering, which is the move from the interpreter to compiled code.
#[derive(Default)]
#[repr(C)]
pub(crate) struct Tiering {
    /// The entry point of the method's compiled code, or 0 if it has none.
    pub compiled: AtomicU32,
    /// How often the interpreter's periodic sampling has found this method running. Enough samples
    /// make the method hot, and it is then compiled.
    pub samples: AtomicU32,
}
