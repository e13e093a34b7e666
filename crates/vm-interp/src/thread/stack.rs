//! A thread's stack of interpreted frames, and the limits of that stack and of the native one.
//!
//! The stack grows towards lower addresses. A frame pointer holds the address of the frame's
//! register 0, and the frame's header lies just below that:
//!
//! ```text
//! high   caller's registers
//!        caller's header
//!        arguments        the callee's last registers
//!        other registers  <- frame pointer
//! low    header
//! ```
//!
//! Dex passes arguments in the callee's last registers. In this layout they lie directly below the
//! caller's header, and therefore a caller can write them before it knows which method it calls.
//!
//! A frame without a method is a *boundary frame*, which marks where Rust code has called Java
//! code. Its header records the position of the frame that was innermost before that call.

use std::cell::Cell;
use std::io;
use std::sync::atomic::{AtomicUsize, Ordering, fence};

use memmap2::MmapMut;

use crate::meta::Method;

/// The part of a frame that says which method it belongs to and where that method returns.
#[repr(C, packed(4))]
#[derive(Clone, Copy)]
pub(crate) struct Header {
    /// The point in the caller's code to which the method returns. For an interpreted caller, this
    /// points into the call instruction. The interpreter's pre-decoded code consists of fixed-size
    /// *slots*; a call takes two, and this is the address of the second.
    pub return_ip: Ip,
    pub caller: Fp,
    /// The frame's method, or `None` in a boundary frame.
    pub method: Option<&'static Method>,
    /// Registers -2 and -1. If this frame's method makes a call and ignores the result, the callee
    /// stores the result here. A return can therefore always store its result without a test.
    pub discarded: u64,
}

pub(crate) const HEADER_BYTES: usize = size_of::<Header>();
/// The register number of [`Header::discarded`].
pub(crate) const DISCARD_REGISTER: i16 = -2;
/// The most argument registers that a method can take. A call passes up to 255, and a call of a
/// method handle may add one.
pub(crate) const MAX_ARGUMENTS: usize = 256;

/// The number of bytes that are kept free below [`Stack::limit`], because a call writes some data
/// before it checks that limit: its arguments, and the headers of the caller and of a boundary
/// frame, with one header to spare.
const UNCHECKED_BYTES: usize = 4 * MAX_ARGUMENTS + 3 * HEADER_BYTES;
/// The part of the stack that is kept for building a `StackOverflowError`, which may have to load
/// and initialise that class.
const RESERVE_BYTES: usize = 32 << 10;
/// The part of the native stack that is kept for building a `StackOverflowError`.
const NATIVE_RESERVE_BYTES: usize = 128 << 10;
/// How much native stack Rust code may use without checking the limit. It must be enough for the
/// verifier, the class file converter or a garbage collection.
const NATIVE_UNCHECKED_BYTES: usize = 256 << 10;
/// The size to which a request for a smaller stack is rounded up.
const MIN_BYTES: usize = 32 << 10;

/// A frame pointer: the address of a frame's register 0. Having an `Fp` does not guarantee that a
/// live frame is there. A frame is *live* from when its header is written until its method returns
/// or is unwound.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
#[repr(transparent)]
pub(crate) struct Fp(*mut u32);

impl Fp {
    pub const NULL: Fp = Fp(std::ptr::null_mut());

    /// Returns the address of register `index`.
    #[inline(always)]
    pub fn register(self, index: isize) -> *mut u32 {
        self.0.wrapping_offset(index)
    }

    /// Reads a value that starts at register `index`.
    ///
    /// # Safety
    /// The value must lie within a stack that no other thread is writing, and be a valid `T`.
    #[inline(always)]
    pub unsafe fn get<T: Copy>(self, index: isize) -> T {
        // SAFETY: the caller promises a valid `T` there. The read is unaligned because a wide value
        // is aligned only to four bytes.
        unsafe { self.register(index).cast::<T>().read_unaligned() }
    }

    /// Writes a value that starts at register `index`.
    ///
    /// # Safety
    /// The value must lie within the calling thread's stack, and overwrite nothing that is still
    /// needed.
    #[inline(always)]
    pub unsafe fn set<T: Copy>(self, index: isize, value: T) {
        // SAFETY: the caller promises that these bytes are this thread's to write.
        unsafe { self.register(index).cast::<T>().write_unaligned(value) }
    }

    /// Reads the frame's header.
    ///
    /// # Safety
    /// The frame must be live, and its thread must be the calling one or be suspended.
    #[inline(always)]
    pub unsafe fn header(self) -> Header {
        // SAFETY: a live frame has a header just below its registers.
        unsafe { self.get(-(HEADER_BYTES as isize) / 4) }
    }

    /// Writes the header of a new frame.
    ///
    /// # Safety
    /// The frame must lie below the calling thread's innermost frame, and within its stack.
    #[inline(always)]
    pub unsafe fn set_header(self, method: Option<&'static Method>, caller: Fp, return_ip: Ip) {
        let header = self.0.cast::<Header>().wrapping_sub(1);
        // SAFETY: the frame is within the stack, whose limit leaves room for a header below it.
        unsafe {
            (*header).return_ip = return_ip;
            (*header).caller = caller;
            (*header).method = method;
        };
    }

    /// Returns the frame pointer for a method that this frame calls. `bytes` is the size of that
    /// method's registers.
    #[inline(always)]
    pub fn callee(self, bytes: usize) -> Fp {
        Fp(self.0.wrapping_byte_sub(HEADER_BYTES + bytes))
    }

    /// Returns the position of the frame's caller.
    ///
    /// # Safety
    /// The frame must be live, and its thread must be the calling one or be suspended.
    #[inline(always)]
    pub unsafe fn caller(self) -> Position {
        // SAFETY: the caller promises that the frame is live and is not changing.
        let header = unsafe { self.header() };
        Position {
            fp: header.caller,
            ip: header.return_ip,
        }
    }

    /// Returns this pointer, moved `count` registers towards higher addresses.
    #[inline(always)]
    pub fn above(self, count: usize) -> Fp {
        Fp(self.0.wrapping_add(count))
    }

    /// Returns the address at which this frame puts `count` argument registers for its callee.
    #[inline(always)]
    pub fn outgoing(self, count: usize) -> Fp {
        self.callee(4 * count)
    }
}

/// A place in a running method: its frame, and the address of its current instruction.
#[derive(Clone, Copy)]
pub(crate) struct Position {
    pub fp: Fp,
    pub ip: Ip,
}

/// The memory for one thread's interpreted frames, and the limits of both of its stacks.
#[repr(C)]
pub(crate) struct Stack {
    /// The lowest address that a frame pointer may have.
    limit: Cell<Fp>,
    /// The innermost frame. The interpreter keeps its position in registers of the processor as it
    /// runs, and writes it here only before something that may walk the stack.
    pub top: Cell<Position>,
    /// The limit of the native stack: no Java method may be called while the native stack pointer
    /// is below this address.
    native_limit: Cell<usize>,
    /// The limit with which compiled code compares the native stack pointer when it enters a
    /// method. It normally equals `native_limit`. To make the code call the VM, any thread can
    /// *raise* it to `usize::MAX`, which fails every comparison. One test thus serves as both the
    /// stack check and the safepoint poll.
    compiled_limit: AtomicUsize,
    /// Whether [`Stack::with_reserve`] is running.
    reserve_in_use: Cell<bool>,
    memory: MmapMut,
}

impl Stack {
    /// The offset of `compiled_limit` in a `Stack`, for compiled code.
    pub const COMPILED_LIMIT: usize = std::mem::offset_of!(Stack, compiled_limit);

    /// Maps a stack with about `size` bytes for frames.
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

    /// Returns the number of bytes for frames, which excludes the reserve.
    pub fn size(&self) -> usize {
        self.memory.len() - UNCHECKED_BYTES - RESERVE_BYTES
    }

    /// Sets the limit of the native stack, given that the calling thread has `bytes` of that stack
    /// left.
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

    /// Returns whether the native stack has enough room for the interpreter to enter compiled code.
    #[inline]
    pub fn has_room_to_compile(&self) -> bool {
        native_stack_pointer() >= self.native_limit.get() + NATIVE_UNCHECKED_BYTES
    }

    /// Makes compiled code call the VM when it next enters a method. Any thread may call this.
    pub fn raise_compiled_limit(&self) {
        self.compiled_limit.store(usize::MAX, Ordering::SeqCst);
    }

    /// Lets compiled code enter methods without calling the VM. The caller must poll for a
    /// safepoint afterwards, because another thread may just have raised the limit to ask this
    /// thread to stop, and the store here would erase that signal.
    pub fn lower_compiled_limit(&self) {
        self.compiled_limit
            .store(self.native_limit.get(), Ordering::Relaxed);
        fence(Ordering::SeqCst);
    }

    /// Makes the stack look empty to a walk of its frames. The thread must never run Java code
    /// again.
    pub fn forget_frames(&self) {
        self.top.set(Position {
            fp: Fp::NULL,
            ip: Ip::NULL,
        });
    }

    /// Runs `body` with the reserves of both stacks available. Returns `None`, without running it,
    /// if they are already in use.
    pub fn with_reserve<R>(&self, body: impl FnOnce() -> R) -> Option<R> {
        if self.reserve_in_use.replace(true) {
            return None;
        }
        let limit = self.limit.get();
        let native_limit = self.native_limit.get();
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

/// Returns the address of a local variable, as an approximation of the native stack pointer.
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

/// The interpreter's state between two instructions. Each instruction is run by a function, its
/// *handler*. A handler that returns to the loop in `interp/run.rs`, instead of jumping straight to
/// the next handler, saves this state so that the loop can resume from it.
#[derive(Clone, Copy)]
pub(crate) struct Saved {
    /// The address of the handler to run next, or null.
    pub handler: *const (),
    pub position: Position,
    /// The accumulator, which holds a copy of a recent result.
    pub acc: u64,
    /// The accumulator for doubles.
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
