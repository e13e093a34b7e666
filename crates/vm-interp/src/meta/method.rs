//! Methods, and where a call of one goes.

use std::fmt;
use std::sync::atomic::{AtomicPtr, AtomicU32};

use vm_dex::{
    AccessFlags, CodeItem, Dex, DexPc, EncodedMethod, Kind, MethodIdx, Mutf8, ProtoIdx, Shorty,
};
use vm_heap::Memory;

use super::class::Owner;
use crate::meta::{ClassRef, DexUnit, MethodId};

/// The flags that only the library's methods may have.
const TRUSTED_FLAGS: AccessFlags = AccessFlags::CALLER_SENSITIVE
    .union(AccessFlags::HIDDEN)
    .union(AccessFlags::LAMBDA_FORM_COMPILED);

/// A record in the metadata arena.
#[repr(C)]
pub struct Method {
    /// Stored after `frame_bytes`. The first entry suits a frame of any size, so a caller never pairs them wrongly.
    pub(crate) entry: AtomicPtr<()>,
    pub(crate) frame_bytes: AtomicU32,
    flags: AccessFlags,
    pub(crate) tiering: Tiering,
    owner: Owner,
    /// The translated code and the bound native function. Only the interpreter knows their types.
    pub(crate) code: AtomicPtr<()>,
    pub(crate) native: AtomicPtr<()>,
    index: MethodIdx,
    code_offset: u32,
    pub(super) convention: AtomicU32,
    /// The id of the declared result's class, once a native's result has been checked. Else 0.
    pub(crate) result_class: AtomicU32,
    pub(super) id: MethodId,
    /// `None` for a direct method, and in an interface.
    pub(super) vtable_index: Option<u16>,
}

impl Method {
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
    /// `id` must come from [`Method::id`], in this memory.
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

    /// Whether it is `<init>`.
    pub fn is_constructor(&self) -> bool {
        self.name() == "<init>"
    }

    /// Whether the receiver's class has a say in what a call runs.
    pub(crate) fn is_virtual(&self) -> bool {
        self.class()
            .virtual_methods()
            .as_ptr_range()
            .contains(&std::ptr::from_ref(self))
    }

    /// Whether a subclass may override it.
    pub fn is_overridable(&self) -> bool {
        self.is_virtual() && !self.flags.contains(AccessFlags::FINAL) && !self.class().is_final()
    }

    pub fn name(&self) -> &'static Mutf8 {
        self.dex().string(self.dex().method_id(self.index).name)
    }

    pub fn proto(&self) -> ProtoIdx {
        self.dex().method_id(self.index).proto
    }

    /// `(ILjava/lang/String;)V`
    pub fn signature(&self) -> String {
        self.dex().signature(self.proto())
    }

    /// A letter for the result, then one for each parameter.
    pub fn shorty(&self) -> &'static [u8] {
        self.dex().shorty(self.proto())
    }

    pub fn return_shorty(&self) -> Shorty {
        self.shorty()
            .first()
            .copied()
            .map_or(Shorty::Void, Shorty::from_first_byte)
    }

    /// The receiver's, if there is one, then the parameters'.
    pub(crate) fn argument_shorties(&self) -> impl Iterator<Item = Shorty> + use<> {
        (!self.is_static())
            .then_some(Shorty::Object)
            .into_iter()
            .chain(
                self.shorty()
                    .iter()
                    .skip(1)
                    .copied()
                    .map(Shorty::from_first_byte),
            )
    }

    pub fn argument_kinds(&self) -> impl Iterator<Item = Kind> + use<> {
        self.argument_shorties().filter_map(Shorty::kind)
    }

    /// How many registers the arguments take.
    pub(crate) fn argument_slots(&self) -> usize {
        self.argument_kinds()
            .map(|kind| usize::from(kind.width()))
            .sum()
    }

    pub(crate) fn encoded(&self) -> EncodedMethod {
        EncodedMethod {
            method: self.index,
            access: self.flags,
            code_offset: self.code_offset,
        }
    }

    /// The dex code, verified or not.
    pub fn code_item(&self) -> Option<CodeItem<'static>> {
        self.dex().code(&self.encoded()).ok().flatten()
    }

    /// The source line: -2 in a native method, -1 if the method has no line numbers.
    pub fn line(&self, pc: DexPc) -> i32 {
        if self.is_native() {
            return -2;
        }
        self.code_item()
            .and_then(|item| self.dex().line_at(&item, pc))
            .map_or(-1, |line| line as i32)
    }
}

/// `void Main.f(int, java.lang.String)`
impl fmt::Display for Method {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.dex().pretty_method(self.index))
    }
}

/// Where the calls of a method go. It means something only to the interpreter.
#[derive(Clone, Copy)]
pub(crate) struct MethodEntry {
    pub address: usize,
    /// The size of the registers of the frame that a caller must push.
    pub frame_bytes: u32,
}

/// The tiering state of one method: its compiled code and its sample count.
#[derive(Default)]
#[repr(C)]
pub(crate) struct Tiering {
    /// The entry of its code, or 0.
    pub compiled: AtomicU32,
    pub samples: AtomicU32,
}
