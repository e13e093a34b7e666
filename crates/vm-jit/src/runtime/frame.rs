//! Compiled frames on the native stack.

use std::ops::ControlFlow;

use vm_interp::Frame;
use vm_interp::compiler::Anchor;

use crate::code_cache::CodeCache;
use crate::compiled::{Cell, Compiled, CompiledSite, Scratch};

/// The frame pointer of a stub or of compiled code. It points at the caller's frame pointer and the return address.
///
/// Its frame has not returned, and its thread is the calling one or is suspended. Every access below rests on that.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Link(*const [usize; 2]);

impl Link {
    pub fn anchor(self) -> Anchor {
        Anchor(self.0 as usize)
    }

    /// `None` if the caller is the stub through which Rust enters compiled code.
    pub fn caller(self, cache: &CodeCache) -> Option<CompiledFrame> {
        // SAFETY: see the type.
        let [link, address] = unsafe { *self.0 };
        Some(CompiledFrame {
            link: Link(link as *const _),
            address,
            compiled: cache.find(address)?,
        })
    }
}

#[derive(Clone, Copy)]
pub struct CompiledFrame {
    pub link: Link,
    /// Where it goes on.
    address: usize,
    pub compiled: &'static Compiled,
}

impl CompiledFrame {
    pub fn scratch(self) -> *mut Scratch {
        self.link
            .0
            .wrapping_byte_sub(self.compiled.tables.scratch_depth as usize) as *mut Scratch
    }

    pub fn read<T>(self, cell: Cell) -> T {
        // SAFETY: see `Link`; the frame's tables name the cell.
        unsafe {
            self.scratch()
                .byte_add(cell.into())
                .cast::<T>()
                .read_unaligned()
        }
    }

    /// The site of the request that the frame is making.
    pub fn requesting_site(self) -> &'static CompiledSite {
        // SAFETY: see `Link`; code writes the site before each request.
        &self.compiled.tables.sites[unsafe { (*self.scratch()).site } as usize]
    }

    fn site(self) -> &'static CompiledSite {
        let call = self
            .compiled
            .tables
            .call_returning_to((self.address - self.compiled.code.start) as u32);
        call.unwrap_or_else(|| self.requesting_site())
    }
}

/// Visits the Java frames from the anchor to where Rust entered compiled code, innermost first.
///
/// # Safety
/// The anchor must be the present one of the calling thread, or of one that is suspended.
pub unsafe fn walk(
    cache: &CodeCache,
    anchor: Anchor,
    visit: &mut dyn FnMut(&Frame) -> ControlFlow<()>,
) -> ControlFlow<()> {
    let mut link = Link(anchor.0 as *const _);
    while let Some(frame) = link.caller(cache) {
        let (tables, site) = (&frame.compiled.tables, frame.site());
        // Which of the inlined methods holds a reference is not recorded: the innermost gets them all.
        let mut roots = tables.roots_at(site);
        for (method, pc) in tables.frames(site.point) {
            // SAFETY: the code has written a reference to each of these cells.
            visit(&unsafe {
                Frame::compiled(
                    method,
                    pc,
                    frame.scratch().cast(),
                    std::mem::take(&mut roots),
                )
            })?;
        }
        link = frame.link;
    }
    ControlFlow::Continue(())
}
