//! Reads and walks the frames of compiled code, which are on the native stack.
//!
//! Frame pointers chain the frames together. A frame's return address identifies two things: the
//! compiled method that made the call, and the *site*, which is the call instruction within that
//! method. The site's tables give the inlined Java frames and the slots that hold references. Those
//! slots are in the frame's *spill area*, the only part of it that the runtime reads.

use std::ops::ControlFlow;

use vm_interp::abi::LastJavaFrame;
use vm_interp::api::Frame;

use crate::code_cache::CodeCache;
use crate::compiled::{Compiled, CompiledSite, RuntimeCallArgs, SpillOffset};

/// The frame pointer of a stub or of compiled code. It points at two words: the caller's frame
/// pointer and the return address.
///
/// A value of this type exists only while its frame has not returned, and while the frame's thread
/// is the current one or is suspended. Values come only from the stubs and from [`walk`], and must
/// not be kept beyond those calls.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct FramePointer(*const [usize; 2]);

impl FramePointer {
    /// Returns this frame as a [`LastJavaFrame`]: the place, recorded in a thread, at which a walk
    /// of its stack starts.
    pub fn anchor(self) -> LastJavaFrame {
        LastJavaFrame(self.0 as usize)
    }

    /// Returns the compiled frame that called this one, or `None` if the caller is the stub through
    /// which Rust enters compiled code.
    pub fn caller(self, cache: &CodeCache) -> Option<CompiledFrame> {
        // SAFETY: the frame has not returned and its thread is not running elsewhere, so the two
        // words that its prologue saved are still in place.
        let [frame_pointer, address] = unsafe { *self.0 };
        Some(CompiledFrame {
            frame_pointer: FramePointer(frame_pointer as *const _),
            address,
            compiled: cache.find(address)?,
        })
    }
}

/// The frame of a compiled method that is waiting for a call to return.
#[derive(Clone, Copy)]
pub struct CompiledFrame {
    pub frame_pointer: FramePointer,
    /// The return address of that call, which lies in this method's code.
    address: usize,
    pub compiled: &'static Compiled,
}

impl CompiledFrame {
    /// Returns the address of the frame's spill area, which starts with the arguments of a runtime
    /// call.
    pub fn spill_area(self) -> *mut RuntimeCallArgs {
        self.frame_pointer
            .0
            .wrapping_byte_sub(self.compiled.tables.spill_area_depth as usize)
            as *mut RuntimeCallArgs
    }

    /// Reads a slot of the spill area.
    ///
    /// # Safety
    /// The tables of the frame's current site must name this slot as holding a `T`.
    pub unsafe fn read<T>(self, slot: SpillOffset) -> T {
        // SAFETY: the frame has not returned, and the caller guarantees that the code has written a
        // `T` to this slot.
        unsafe {
            self.spill_area()
                .byte_add(slot.into())
                .cast::<T>()
                .read_unaligned()
        }
    }

    /// Returns the site of the runtime call that the frame is making.
    pub fn runtime_call_site(self) -> &'static CompiledSite {
        // SAFETY: the frame has not returned, and compiled code writes the site's index before each
        // runtime call.
        &self.compiled.tables.sites[unsafe { (*self.spill_area()).site } as usize]
    }

    /// Returns the site at which the frame is waiting, which is a Java call or else a runtime call.
    fn site(self) -> &'static CompiledSite {
        let call = self
            .compiled
            .tables
            .call_returning_to((self.address - self.compiled.code.start) as u32);
        call.unwrap_or_else(|| self.runtime_call_site())
    }
}

/// Visits the Java frames of one sequence of compiled frames, innermost first. The walk starts at
/// the last Java frame, `anchor`, and ends where Rust entered compiled code.
///
/// # Safety
/// `anchor` must be the current last Java frame of the calling thread, or of a thread that is
/// suspended.
pub unsafe fn walk(
    cache: &CodeCache,
    anchor: LastJavaFrame,
    visit: &mut dyn FnMut(&Frame) -> ControlFlow<()>,
) -> ControlFlow<()> {
    let mut frame_pointer = FramePointer(anchor.0 as *const _);
    while let Some(frame) = frame_pointer.caller(cache) {
        let tables = &frame.compiled.tables;
        let site = frame.site();
        // The tables do not say which inlined method holds a reference, so all are reported for the
        // innermost.
        let mut roots = tables.roots_at(site);
        for (method, pc) in tables.frames(site.point) {
            let slots = std::mem::take(&mut roots);
            // SAFETY: before its call, the code wrote a reference to each slot that the site lists
            // as a root.
            let java_frame =
                unsafe { Frame::compiled(method, pc, frame.spill_area().cast(), slots) };
            visit(&java_frame)?;
        }
        frame_pointer = frame.frame_pointer;
    }
    ControlFlow::Continue(())
}
