//! Which method a call runs on a receiver, by the JVM specification, section 5.4.6.
//!
//! There are no interface tables. A class selects an interface's method when one is first called on it, and caches
//! the answer.

use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use std::sync::atomic::{AtomicPtr, AtomicU64};

use vm_dex::AccessFlags;

use crate::{Class, Env, Method, Result, errors};

/// Each word holds an interface's method and its implementation. A method has two neighbouring places.
type Entries = [AtomicU64; 32];

static EMPTY: Entries = [const { AtomicU64::new(0) }; _];

/// Most classes never receive an interface call, and share [`EMPTY`].
#[repr(transparent)]
pub(super) struct ImplementationCache(AtomicPtr<Entries>);

impl Default for ImplementationCache {
    fn default() -> ImplementationCache {
        ImplementationCache(AtomicPtr::new(std::ptr::from_ref(&EMPTY).cast_mut()))
    }
}

/// The first of a method's places.
#[inline(always)]
pub fn implementation_place(method_word: u32) -> usize {
    (method_word.wrapping_mul(super::subtype::WORD_HASH) >> 27) as usize
}

impl ImplementationCache {
    #[inline(always)]
    fn places(&self, method_word: u32) -> [&AtomicU64; 2] {
        // SAFETY: it points to `EMPTY` or into the arena.
        let entries = unsafe { &*self.0.load(Acquire) };
        let first = implementation_place(method_word);
        [&entries[first], &entries[first ^ 1]]
    }

    fn insert(&self, env: Env, declared: &Method, selected: &Method) {
        let empty = std::ptr::from_ref(&EMPTY).cast_mut();
        if self.0.load(Relaxed) == empty {
            let _ = self.0.compare_exchange(
                empty,
                env.vm().metadata().reserve(1).as_ptr(),
                AcqRel,
                Acquire,
            );
        }
        let [first, second] = self.places(declared.word());
        second.store(first.load(Relaxed), Relaxed);
        first.store(
            u64::from(declared.word()) | u64::from(selected.word()) << 32,
            Relaxed,
        );
    }
}

impl Class {
    /// The word of the method that [`Class::select`] gave for the method with this word, if it is still cached.
    #[inline(always)]
    pub fn cached_implementation(&self, method_word: u32) -> Option<u32> {
        let [first, second] = self.implementations.places(method_word);
        let hit = |entry: u64| (entry as u32 == method_word).then_some((entry >> 32) as u32);
        hit(first.load(Relaxed)).or_else(|| hit(second.load(Relaxed)))
    }

    /// The method that a call of `declared` runs on an instance of this class. It may be abstract.
    pub fn select(&'static self, env: Env, declared: &'static Method) -> Result<&'static Method> {
        if let Some(word) = self.cached_implementation(declared.word()) {
            // SAFETY: the cache holds methods' words.
            return Ok(unsafe { Method::from_word(env.memory(), word) });
        }
        let selected = self.try_select(declared).map_err(|refusal| match refusal {
            Refusal::NotImplemented => {
                let owner = declared.class();
                let relation = if owner.is_interface() {
                    "implement interface"
                } else {
                    "extend"
                };
                let message = format_args!(
                    "Class '{self}' does not {relation} '{owner}' in call to '{declared}'"
                );
                env.throw(errors::INCOMPATIBLE_CLASS_CHANGE, message)
            }
            Refusal::NotPublic(method) => {
                let message = format_args!(
                    "Method '{method}' implementing interface method '{declared}' is not public"
                );
                env.throw(errors::ILLEGAL_ACCESS, message)
            }
            Refusal::Conflict => {
                let message = format_args!("Conflicting default method implementations {declared}");
                env.throw(errors::INCOMPATIBLE_CLASS_CHANGE, message)
            }
        })?;
        if declared.class().is_interface() {
            self.implementations.insert(env, declared, selected);
        }
        Ok(selected)
    }

    /// As [`Class::select`], on any thread. `None` if the call would throw before it reached a method.
    pub fn selection(&'static self, declared: &'static Method) -> Option<&'static Method> {
        self.try_select(declared).ok()
    }

    fn try_select(
        &'static self,
        declared: &'static Method,
    ) -> std::result::Result<&'static Method, Refusal> {
        if !self.is_subtype_of(declared.class()) {
            return Err(Refusal::NotImplemented);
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
                Err(Refusal::NotPublic(method))
            };
        }
        let candidates = self.most_specific_methods(selector);
        let mut defaults = candidates
            .iter()
            .copied()
            .filter(|method| !method.is_abstract());
        match (defaults.next(), defaults.next()) {
            (Some(_), Some(_)) => Err(Refusal::Conflict),
            (default, _) => Ok(default.or(candidates.first().copied()).unwrap_or(declared)),
        }
    }
}

enum Refusal {
    NotImplemented,
    NotPublic(&'static Method),
    Conflict,
}
