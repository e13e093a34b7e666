//! A thread's stack of interpreted frames.
//!
//! It grows downward. A frame pointer addresses register 0, and the frame's header lies just below it:
//!
//! ```text
//! high   caller's registers
//!        caller's header
//!        arguments        the callee's last registers
//!        other registers  <- frame pointer
//! low    header
//! ```
//!
//! So a caller knows where the arguments go before it knows the callee. A frame without a method is a *boundary*,
//! where the VM called into Java; its header saves the position of the frame above it.

use std::cell::Cell;
use std::io;
use std::sync::atomic::{AtomicUsize, Ordering, fence};

use memmap2::MmapMut;

use crate::meta::Method;

#[repr(C, packed(4))]
#[derive(Clone, Copy)]
pub(crate) struct Header {
    /// The second slot of the call that made this frame.
    pub return_ip: Ip,
    pub caller: Fp,
    pub method: Option<&'static Method>,
    /// Registers -2 and -1, which take the results that no instruction wants.
    pub discarded: u64,
}

pub(crate) const HEADER_BYTES: usize = size_of::<Header>();
pub(crate) const DISCARD_REGISTER: i16 = -2;
/// A call passes up to 255 registers, and a method handle may add one.
pub(crate) const MAX_ARGUMENTS: usize = 256;

/// Arguments and a boundary are written before the limit is checked.
const UNCHECKED_BYTES: usize = 4 * MAX_ARGUMENTS + 3 * HEADER_BYTES;
/// Kept for building the `StackOverflowError`, which may have to load and initialise its class.
const RESERVE_BYTES: usize = 32 << 10;
const NATIVE_RESERVE_BYTES: usize = 128 << 10;
/// What native code may use without a check: the verifier, the converter, a collection.
const NATIVE_UNCHECKED_BYTES: usize = 256 << 10;
const MIN_BYTES: usize = 32 << 10;

/// A frame pointer.
///
/// It points into its thread's stack, at a frame that has not returned. The registers named through it come from
/// verified code, which names none beyond its frame. Every access below rests on these two facts.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
#[repr(transparent)]
pub(crate) struct Fp(*mut u32);

impl Fp {
    pub const NULL: Fp = Fp(std::ptr::null_mut());

    #[inline(always)]
    pub fn register(self, index: isize) -> *mut u32 {
        self.0.wrapping_offset(index)
    }

    #[inline(always)]
    pub fn get<T: Copy>(self, index: isize) -> T {
        // SAFETY: see the type. A wide value is only 4-aligned.
        unsafe { self.register(index).cast::<T>().read_unaligned() }
    }

    #[inline(always)]
    pub fn set<T: Copy>(self, index: isize, value: T) {
        // SAFETY: see the type.
        unsafe { self.register(index).cast::<T>().write_unaligned(value) }
    }

    #[inline(always)]
    pub fn header(self) -> Header {
        self.get(-(HEADER_BYTES as isize) / 4)
    }

    #[inline(always)]
    pub fn set_header(self, method: Option<&'static Method>, caller: Fp, return_ip: Ip) {
        let header = self.0.cast::<Header>().wrapping_sub(1);
        // SAFETY: see the type; the stack's limit leaves room for a header.
        unsafe {
            ((*header).return_ip, (*header).caller, (*header).method) = (return_ip, caller, method)
        };
    }

    /// The frame of a callee whose registers take `bytes`.
    #[inline(always)]
    pub fn callee(self, bytes: usize) -> Fp {
        Fp(self.0.wrapping_byte_sub(HEADER_BYTES + bytes))
    }

    /// Where the frame's caller stands.
    #[inline(always)]
    pub fn caller(self) -> Position {
        Position {
            fp: self.header().caller,
            ip: self.header().return_ip,
        }
    }

    /// The same frame, without its first `count` registers.
    #[inline(always)]
    pub fn above(self, count: usize) -> Fp {
        Fp(self.0.wrapping_add(count))
    }

    /// Where this frame puts `count` arguments for its callee.
    #[inline(always)]
    pub fn outgoing(self, count: usize) -> Fp {
        self.callee(4 * count)
    }
}

/// A place in a running method.
#[derive(Clone, Copy)]
pub(crate) struct Position {
    pub fp: Fp,
    pub ip: Ip,
}

#[repr(C)]
pub(crate) struct Stack {
    limit: Cell<Fp>,
    /// The innermost frame. It is out of date while the interpreter runs, and published before every safepoint.
    pub top: Cell<Position>,
    native_limit: Cell<usize>,
    /// The native limit, or else higher than any address. Compiled code tests only this when it enters a method.
    compiled_limit: AtomicUsize,
    reserve_in_use: Cell<bool>,
    memory: MmapMut,
}

impl Stack {
    pub const COMPILED_LIMIT: usize = std::mem::offset_of!(Stack, compiled_limit);

    pub fn new(size: usize) -> io::Result<Stack> {
        let floor = UNCHECKED_BYTES + RESERVE_BYTES;
        let mut memory = MmapMut::map_anon((size.max(MIN_BYTES) & !7).saturating_add(floor))?;
        let range = memory.as_mut_ptr_range();
        // Fresh memory is zero, which makes the outermost frame a boundary without a caller.
        let top = Position {
            fp: Fp(range.end.cast()),
            ip: Ip::NULL,
        };
        let limit = Cell::new(Fp(range.start.wrapping_add(floor).cast()));
        Ok(Stack {
            limit,
            top: Cell::new(top),
            native_limit: Cell::new(0),
            compiled_limit: AtomicUsize::new(usize::MAX),
            reserve_in_use: Cell::new(false),
            memory,
        })
    }

    pub fn size(&self) -> usize {
        self.memory.len() - UNCHECKED_BYTES - RESERVE_BYTES
    }

    /// Notes that the calling thread has `bytes` of its native stack left.
    pub fn limit_native(&self, bytes: usize) {
        let limit = native_stack_pointer().saturating_sub(bytes)
            + NATIVE_UNCHECKED_BYTES
            + NATIVE_RESERVE_BYTES;
        self.native_limit.set(limit);
        self.raise_compiled_limit();
    }

    #[inline(always)]
    pub fn has_room_for(&self, frame: Fp) -> bool {
        frame >= self.limit.get()
    }

    #[inline]
    pub fn has_native_room(&self) -> bool {
        native_stack_pointer() >= self.native_limit.get()
    }

    /// Whether the interpreter should still call compiled code.
    #[inline]
    pub fn has_room_to_compile(&self) -> bool {
        native_stack_pointer() >= self.native_limit.get() + NATIVE_UNCHECKED_BYTES
    }

    /// Makes compiled code call out at its next entry to a method. Any thread may do this.
    pub fn raise_compiled_limit(&self) {
        self.compiled_limit.store(usize::MAX, Ordering::SeqCst);
    }

    /// A poll must follow, or a request to stop could be missed.
    pub fn lower_compiled_limit(&self) {
        self.compiled_limit
            .store(self.native_limit.get(), Ordering::Relaxed);
        fence(Ordering::SeqCst);
    }

    /// Makes the stack look empty to those who walk it. Its thread must never run Java code again.
    pub fn forget_frames(&self) {
        self.top.set(Position {
            fp: Fp::NULL,
            ip: Ip::NULL,
        });
    }

    /// Runs `body` with both limits lowered. `None` if they already are.
    pub fn with_reserve<R>(&self, body: impl FnOnce() -> R) -> Option<R> {
        if self.reserve_in_use.replace(true) {
            return None;
        }
        let (limit, native_limit) = (self.limit.get(), self.native_limit.get());
        self.limit.set(Fp(limit.0.wrapping_byte_sub(RESERVE_BYTES)));
        self.native_limit.set(native_limit - NATIVE_RESERVE_BYTES);
        let result = body();
        self.limit.set(limit);
        self.native_limit.set(native_limit);
        self.raise_compiled_limit();
        self.reserve_in_use.set(false);
        Some(result)
    }
}

#[inline(always)]
pub(crate) fn native_stack_pointer() -> usize {
    let marker = 0u8;
    std::ptr::from_ref(std::hint::black_box(&marker)).addr()
}

/// An instruction pointer: the address of a slot of translated code. Only the interpreter knows
/// what a slot holds.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(transparent)]
pub(crate) struct Ip(pub *const [u8; Ip::SLOT_BYTES]);

impl Ip {
    pub const SLOT_BYTES: usize = 16;
    pub const NULL: Ip = Ip(std::ptr::null());
}

/// The interpreter's registers, while control is back in its outer loop.
#[derive(Clone, Copy)]
pub(crate) struct Saved {
    /// The address of the handler to run next, or null.
    pub handler: *const (),
    pub position: Position,
    pub acc: u64,
    pub float_acc: f64,
}

impl Default for Saved {
    fn default() -> Saved {
        Saved {
            handler: std::ptr::null(),
            position: Position {
                fp: Fp::NULL,
                ip: Ip::NULL,
            },
            acc: 0,
            float_acc: 0.0,
        }
    }
}
