//! Method selection (JVM specification, section 5.4.6): finding the method that a call runs, given
//! the method that the call names and the class of the receiver.
//!
//! If the call names a method of a class, the receiver's virtual method table (vtable) gives the
//! answer. There are no such tables for interfaces. Instead, the first call of an interface method
//! searches the receiver's class, its superclasses and then the default methods of its interfaces.
//! The receiver's class keeps the answer in a small two-way set-associative cache, which means that
//! each interface method may be in either of two entries.
//!
//! For example, the first call of `List.size` on an `ArrayList` finds `ArrayList.size` by name, and
//! later calls find that pair in the cache of `ArrayList`.
//!
//! The cache needs no lock. A class's methods never change, so an entry is never stale, and an
//! entry is one atomic word, so it is never torn. A race can only lose an entry, which costs
//! another search.

use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use std::sync::atomic::{AtomicPtr, AtomicU64};

use vm_dex::AccessFlags;

use crate::meta::{ClassRef, Metadata, Method, MethodId};

/// The entries of a cache. Each holds the id of an interface method in its low half and the id of
/// the selected method in its high half. An unused entry is 0.
type Entries = [AtomicU64; 1 << INDEX_BITS];

/// The number of bits in an index into a cache. Few classes receive calls of more than 32 different
/// interface methods.
const INDEX_BITS: u32 = 5;

/// The entries that all empty caches share, so that a lookup needs no test for a null pointer. They
/// are never written.
static EMPTY: Entries = [const { AtomicU64::new(0) }; _];

/// A class's cache of the methods that it has selected for interface methods. Most classes never
/// receive an interface call, so the entries are allocated on first use.
#[repr(transparent)]
pub(crate) struct ImplementationCache(AtomicPtr<Entries>);

impl Default for ImplementationCache {
    fn default() -> ImplementationCache {
        ImplementationCache(AtomicPtr::new(std::ptr::from_ref(&EMPTY).cast_mut()))
    }
}

/// The position in a cache entry of the lowest bit of the implementation's id.
pub const IMPLEMENTATION_SHIFT: u32 = 32;

/// Returns the indices of the two cache entries that may hold a method, in the order to try them.
#[inline(always)]
pub fn implementation_places(method_id: MethodId) -> [usize; 2] {
    let hash = method_id.bits().wrapping_mul(super::subtype::ID_HASH);
    let first = (hash >> (u32::BITS - INDEX_BITS)) as usize;
    [first, first ^ 1]
}

impl ImplementationCache {
    /// Returns the two entries that may hold a method.
    #[inline(always)]
    fn places(&self, method_id: MethodId) -> [&AtomicU64; 2] {
        // SAFETY: the pointer refers to `EMPTY` or to zeroed entries in the arena, and neither is
        // ever freed.
        let entries = unsafe { &*self.0.load(Acquire) };
        let [first, second] = implementation_places(method_id);
        [&entries[first], &entries[second]]
    }

    /// Records that a call of the interface method `declared` runs `selected`. The pair goes into
    /// the first of the two entries that may hold `declared`, and what was there moves to the
    /// second.
    pub(crate) fn insert(&self, metadata: Metadata, declared: &Method, selected: &Method) {
        let empty = std::ptr::from_ref(&EMPTY).cast_mut();
        // If another thread allocates entries at the same time, both threads use whichever entries
        // were installed first.
        if self.0.load(Relaxed) == empty {
            let _ = self
                .0
                .compare_exchange(empty, metadata.reserve(1).as_ptr(), AcqRel, Acquire);
        }
        let [first, second] = self.places(declared.id());
        second.store(first.load(Relaxed), Relaxed);
        first.store(
            u64::from(declared.id().bits())
                | u64::from(selected.id().bits()) << IMPLEMENTATION_SHIFT,
            Relaxed,
        );
    }
}

impl ClassRef {
    /// Returns the id of the method that [`ClassRef::select`] chose for an interface method, if the
    /// cache still holds it.
    #[inline(always)]
    pub fn cached_implementation(self, method_id: MethodId) -> Option<MethodId> {
        let [first, second] = self.implementations.places(method_id);
        let hit = |entry: u64| {
            (entry as u32 == method_id.bits())
                .then_some(MethodId::from_bits((entry >> IMPLEMENTATION_SHIFT) as u32))
        };
        hit(first.load(Relaxed)).or_else(|| hit(second.load(Relaxed)))
    }

    /// Does the same as [`ClassRef::select`], but needs no Java thread and ignores the cache.
    /// Returns `None` if the call would throw before it reached a method.
    pub fn selection(self, declared: &'static Method) -> Option<&'static Method> {
        self.try_select(declared).ok()
    }

    /// Returns the method that runs when a call names the method `declared` and its receiver is an
    /// instance of this class. That method may be abstract.
    pub(crate) fn try_select(
        self,
        declared: &'static Method,
    ) -> Result<&'static Method, SelectionError> {
        if !self.is_subtype_of(declared.class()) {
            return Err(SelectionError::NotImplemented);
        }
        if let Some(index) = declared.vtable_index() {
            return Ok(self.vtable[index]);
        }
        if !declared.is_virtual() {
            return Ok(declared);
        }
        // This is an interface method. A method of a class takes precedence over any default
        // method.
        let selector = declared.selector();
        if let Some(method) = self
            .ancestry()
            .find_map(|class| class.declared_virtual_method(selector))
        {
            return if method.flags().contains(AccessFlags::PUBLIC) {
                Ok(method)
            } else {
                Err(SelectionError::NotPublic(method))
            };
        }
        let candidates = self.most_specific_methods(selector);
        let mut defaults = candidates
            .iter()
            .copied()
            .filter(|method| !method.is_abstract());
        match (defaults.next(), defaults.next()) {
            (Some(_), Some(_)) => Err(SelectionError::Conflict),
            (default, _) => Ok(default.or(candidates.first().copied()).unwrap_or(declared)),
        }
    }
}

/// The reasons why a call reaches no method.
pub(crate) enum SelectionError {
    /// The receiver's class is not a subtype of the type that declares the called method.
    NotImplemented,
    /// This method would implement the interface method, but it is not public.
    NotPublic(&'static Method),
    /// The class inherits several default methods, and none of them overrides the others.
    Conflict,
}
