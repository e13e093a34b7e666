//! Which method a call runs on a receiver, by the JVM specification, section 5.4.6.
//!
//! There are no interface tables. A class selects an interface's method when one is first called on it, and caches
//! the answer.

use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use std::sync::atomic::{AtomicPtr, AtomicU64};

use vm_dex::AccessFlags;

use crate::meta::{ClassRef, Metadata, Method, MethodId};

/// Each word holds an interface's method and its implementation. A method has two neighbouring places.
type Entries = [AtomicU64; 32];

static EMPTY: Entries = [const { AtomicU64::new(0) }; _];

/// Most classes never receive an interface call, and share [`EMPTY`].
#[repr(transparent)]
pub(crate) struct ImplementationCache(AtomicPtr<Entries>);

impl Default for ImplementationCache {
    fn default() -> ImplementationCache {
        ImplementationCache(AtomicPtr::new(std::ptr::from_ref(&EMPTY).cast_mut()))
    }
}

/// The first of a method's places.
#[inline(always)]
pub fn implementation_place(method_id: MethodId) -> usize {
    (method_id.bits().wrapping_mul(super::subtype::ID_HASH) >> 27) as usize
}

impl ImplementationCache {
    #[inline(always)]
    fn places(&self, method_id: MethodId) -> [&AtomicU64; 2] {
        // SAFETY: it points to `EMPTY` or into the arena.
        let entries = unsafe { &*self.0.load(Acquire) };
        let first = implementation_place(method_id);
        [&entries[first], &entries[first ^ 1]]
    }

    pub(crate) fn insert(&self, metadata: Metadata, declared: &Method, selected: &Method) {
        let empty = std::ptr::from_ref(&EMPTY).cast_mut();
        if self.0.load(Relaxed) == empty {
            let _ = self
                .0
                .compare_exchange(empty, metadata.reserve(1).as_ptr(), AcqRel, Acquire);
        }
        let [first, second] = self.places(declared.id());
        second.store(first.load(Relaxed), Relaxed);
        first.store(
            u64::from(declared.id().bits()) | u64::from(selected.id().bits()) << 32,
            Relaxed,
        );
    }
}

impl ClassRef {
    /// The id of the method that [`ClassRef::select`] gave for the method with this id, if it is still cached.
    #[inline(always)]
    pub fn cached_implementation(self, method_id: MethodId) -> Option<MethodId> {
        let [first, second] = self.implementations.places(method_id);
        let hit = |entry: u64| {
            (entry as u32 == method_id.bits()).then_some(MethodId::from_bits((entry >> 32) as u32))
        };
        hit(first.load(Relaxed)).or_else(|| hit(second.load(Relaxed)))
    }

    /// As [`ClassRef::select`], on any thread. `None` if the call would throw before it reached a method.
    pub fn selection(self, declared: &'static Method) -> Option<&'static Method> {
        self.try_select(declared).ok()
    }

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

/// Why a call reaches no method.
pub(crate) enum SelectionError {
    NotImplemented,
    NotPublic(&'static Method),
    Conflict,
}
