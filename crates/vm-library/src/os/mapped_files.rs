//! Tracks the files that Java code has mapped, and turns an access to a lost page into an
//! exception. A page is lost when its file is truncated, or when the disk has no room for it.
//!
//! Touching a lost page raises `SIGBUS`. That can happen in compiled code, in `memcpy` or in zlib,
//! and none of those can throw. The fault is therefore handled in three steps:
//!
//! 1. The signal handler marks the mapping as *damaged*, and maps zeros from the lost page to the
//!    end of the mapping. The access then completes.
//! 2. Code that accesses raw memory calls [`check`] afterwards, which throws `InternalError` if the
//!    access reached those zeros. Java code does this through `jdk.internal.misc.MappedFiles`, and
//!    a native does it through its `Address` parameters. The test compares addresses, so it also
//!    catches a thread that read the zeros without faulting itself.
//! 3. The thread that throws *repairs* the mapping: it maps the file again, so that the next access
//!    sees the file's current content. It does this only while no other thread is between an access
//!    and its check. A private mapping stays damaged, because mapping it again would silently drop
//!    what was written to it.
//!
//! The state is global, because a signal handler belongs to the whole process. The handler is not
//! installed until a file is mapped.

use std::collections::BTreeMap;
use std::ffi::{c_int, c_void};
use std::ops::ControlFlow::{Break, Continue};
use std::ptr::with_exposed_provenance_mut;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicI32, compiler_fence};
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use nix::errno::Errno;
use nix::sys::signal::{self, SaFlags, SigAction, SigHandler, SigSet, Signal};
use vm_interp::api::{Env, Field, Frame, Result, Vm, errors};

use super::{Fd, OrThrow};

/// The class through which Java code checks its accesses.
const JAVA_CLASS: &str = "jdk/internal/misc/MappedFiles";

/// The prefixes of the descriptors of the classes that access mapped memory and then check the
/// access. A thread with one of them on its stack may be between those two steps.
const ACCESSORS: [&[u8]; 6] = [
    b"Ljava/util/zip/",
    b"Ljdk/internal/misc/ScopedMemoryAccess;",
    b"Lsun/misc/Unsafe;",
    b"Lsun/nio/ch/Datagram",
    b"Lsun/nio/ch/FileDispatcher",
    b"Lsun/nio/ch/SocketDispatcher",
];

/// The mappings, by their start address.
///
/// The signal handler may safely take this lock. Locking allocates nothing, and a thread that holds
/// the lock neither touches a mapped file nor stops at a safepoint.
static MAPPINGS: Mutex<BTreeMap<usize, Mapping>> = Mutex::new(BTreeMap::new());
/// The number of damaged mappings. It changes only while [`MAPPINGS`] is locked.
static DAMAGED: AtomicI32 = AtomicI32::new(0);
/// The action that `SIGBUS` had before the first file was mapped.
static PREVIOUS_ACTION: OnceLock<nix::Result<SigAction>> = OnceLock::new();

/// The address range and the protection of one mapping.
#[derive(Clone, Copy)]
pub struct Region {
    pub start: usize,
    pub length: usize,
    pub page_size: usize,
    pub protection: c_int,
}

/// A mapping that is being watched, and the state of its damage.
struct Mapping {
    region: Region,
    /// The address at which the zeros start, if the mapping is damaged.
    lost_from: Option<usize>,
    /// The address of a second mapping of the first page, which is made when the mapping is
    /// damaged. The file can be mapped again from this page even if its descriptor has been closed.
    spare_page: Option<usize>,
    vm: &'static Vm,
    /// The static Java field that holds a copy of [`DAMAGED`] for Java code to read.
    damaged_field: &'static Field,
}

fn mappings() -> MutexGuard<'static, BTreeMap<usize, Mapping>> {
    MAPPINGS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Returns the mapping that contains `address`.
fn containing(mappings: &mut BTreeMap<usize, Mapping>, address: usize) -> Option<&mut Mapping> {
    let (_, mapping) = mappings.range_mut(..=address).next_back()?;
    (address < mapping.end()).then_some(mapping)
}

fn pointer(address: usize) -> *mut c_void {
    with_exposed_provenance_mut(address)
}

/// Calls `map` to make a mapping, and watches the mapping for lost pages until [`forget`] is
/// called. Returns its start address.
///
/// # Safety
/// `map` must return a region that it has just mapped from a file. The region must hold no Rust
/// value, and must stay mapped until [`forget`] is called, because the signal handler may replace
/// its pages.
pub unsafe fn watch(env: Env, map: impl FnOnce() -> Result<Region>) -> Result<usize> {
    env.set_static(JAVA_CLASS, "inUse", true)?;
    let damaged_field = env.boot_class(JAVA_CLASS)?.field("damaged");
    install_handler().or_io_exception(env)?;

    let region = map()?;
    let mapping = Mapping {
        region,
        lost_from: None,
        spare_page: None,
        vm: env.vm(),
        damaged_field,
    };
    mappings().insert(region.start, mapping);
    Ok(region.start)
}

/// Stops watching the mapping that starts at `start`. Call this before unmapping it.
pub fn forget(start: usize) {
    let mut mappings = mappings();
    let Some(mut mapping) = mappings.remove(&start) else {
        return;
    };
    mapping.set_lost_from(None);
    if let Some(spare_page) = mapping.spare_page {
        // SAFETY: the spare page was known only to this `Mapping`, which has left the table.
        unsafe { libc::munmap(pointer(spare_page), mapping.region.page_size) };
    }
}

/// Returns whether any mapping is damaged.
#[inline(always)]
pub fn any_damaged() -> bool {
    // The signal handler may have run during the preceding access, so the compiler must not move
    // this load before that access.
    compiler_fence(SeqCst);
    DAMAGED.load(SeqCst) != 0
}

/// Throws `InternalError` if any of the `length` bytes at `address` are zeros that stand in for a
/// file.
#[inline(always)]
pub fn check(env: Env, address: usize, length: usize) -> Result<()> {
    if any_damaged() {
        check_damaged(env, address, length)
    } else {
        Ok(())
    }
}

/// Does the work of [`check`] once some mapping is known to be damaged.
#[cold]
fn check_damaged(env: Env, address: usize, length: usize) -> Result<()> {
    let lost_from = containing(&mut mappings(), address).and_then(|mapping| mapping.lost_from);
    if length == 0 || lost_from.is_none_or(|lost_from| address.saturating_add(length) <= lost_from)
    {
        return Ok(());
    }
    repair_unless_in_use(env);
    Err(env.throw(
        errors::INTERNAL,
        "a fault occurred in a mapped file: it has been cut short, or its disk is full",
    ))
}

/// Repairs the damaged mappings of this VM, unless another thread may be between an access and its
/// check. All are repaired together, because a single copy or comparison may have damaged two
/// mappings.
fn repair_unless_in_use(env: Env) {
    let find_accessor = |frame: &Frame| {
        let class = frame.method.class().descriptor().as_bytes();
        if ACCESSORS.iter().any(|accessor| class.starts_with(accessor)) {
            Break(())
        } else {
            Continue(())
        }
    };

    env.thread().suspend_all();
    let is_in_use = env.vm().threads.snapshot().iter().any(|thread| {
        // SAFETY: `suspend_all` has stopped every other thread, so no stack changes during the
        // walk.
        thread.id() != env.thread().id() && unsafe { thread.walk_frames(find_accessor) }.is_some()
    });
    if !is_in_use {
        for mapping in mappings().values_mut() {
            if std::ptr::eq(mapping.vm, env.vm()) {
                mapping.repair();
            }
        }
    }
    env.thread().resume_all();
}

impl Mapping {
    /// Returns the address after the last page of the mapping.
    fn end(&self) -> usize {
        self.region.start + self.region.length.next_multiple_of(self.region.page_size)
    }

    /// Records where the zeros start, and updates the count of damaged mappings. Natives and Java
    /// code skip their checks while that count is 0.
    fn set_lost_from(&mut self, lost_from: Option<usize>) {
        let change = i32::from(lost_from.is_some()) - i32::from(self.lost_from.is_some());
        self.lost_from = lost_from;
        DAMAGED.fetch_add(change, SeqCst);
        if let Some(mirror) = self.damaged_field.class().existing_mirror() {
            let offset = self.damaged_field.offset();
            // SAFETY: a mirror (a `java.lang.Class` object) is never freed, and holds the static
            // fields of its class. The field at this offset is an `int`.
            let field =
                unsafe { AtomicI32::from_ptr(self.vm.memory().address(mirror, offset).cast()) };
            field.store(DAMAGED.load(Relaxed), SeqCst);
        }
    }

    /// Maps zeros from the page of `address` to the end of the mapping. A file shrinks from its
    /// end, so this also covers every later page that is lost.
    fn replace_with_zeros(&mut self, address: usize) -> nix::Result<()> {
        let Region {
            start,
            page_size,
            protection,
            ..
        } = self.region;
        let page = address - address % page_size;
        let zeros_end = self.lost_from.unwrap_or(self.end());
        if page >= zeros_end {
            // Another thread faulted at the same time, and has already replaced this page.
            return Ok(());
        }

        if self.lost_from.is_none() {
            // SAFETY: with an old size of 0, `mremap` only adds a second mapping at a free address.
            // It fails for a private mapping, which then has no spare page.
            let spare_page =
                unsafe { libc::mremap(pointer(start), 0, page_size, libc::MREMAP_MAYMOVE) };
            self.spare_page = Errno::result(spare_page)
                .ok()
                .map(|page| page.expose_provenance());
        }

        // The damage is recorded before the zeros are mapped, so that a thread that reads the zeros
        // is sure to see the damage when it calls `check`.
        self.set_lost_from(Some(page));
        let flags = libc::MAP_FIXED | libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
        // SAFETY: the range lies in this mapping, to which no Rust value refers.
        Errno::result(unsafe {
            libc::mmap(pointer(page), zeros_end - page, protection, flags, -1, 0)
        })
        .map(drop)
    }

    /// Maps the file again. The spare page still maps the start of the file, so `mremap` extends it
    /// to the full length and moves it to the address of the damaged mapping.
    fn repair(&mut self) {
        let Some(spare_page) = self.spare_page else {
            return;
        };
        let Region {
            start, page_size, ..
        } = self.region;

        let flags = libc::MREMAP_MAYMOVE | libc::MREMAP_FIXED;
        // SAFETY: both ranges belong to this mapping, and `repair_unless_in_use` has checked that
        // no thread is using them.
        let moved = unsafe {
            libc::mremap(
                pointer(spare_page),
                page_size,
                self.end() - start,
                flags,
                pointer(start),
            )
        };
        if moved == libc::MAP_FAILED {
            // The kernel may have unmapped the range before it failed, so all of it is filled with
            // zeros. `replace_with_zeros` maps only up to `lost_from`, which must therefore move to
            // the end first.
            self.set_lost_from(Some(self.end()));
            self.replace_with_zeros(start)
                .unwrap_or_else(|_| explain_fatal_fault());
        } else {
            self.spare_page = None;
            self.set_lost_from(None);
        }
    }
}

/// Installs the `SIGBUS` handler on the first call, and unblocks the signal on the calling thread.
fn install_handler() -> nix::Result<()> {
    let action = SigAction::new(
        SigHandler::SigAction(on_bus_error),
        SaFlags::empty(),
        SigSet::empty(),
    );
    // SAFETY: the handler allocates nothing. It takes only the lock of `MAPPINGS`, which the
    // faulting thread cannot hold, because no holder touches a mapped file.
    (*PREVIOUS_ACTION.get_or_init(|| unsafe { signal::sigaction(Signal::SIGBUS, &action) }))?;
    // A fault kills the process if the thread has blocked the signal, and the process may have
    // inherited such a signal mask.
    SigSet::from(Signal::SIGBUS).thread_unblock()
}

/// Handles `SIGBUS`. A fault in a watched mapping is covered with zeros, and any other signal is
/// passed on.
extern "C" fn on_bus_error(number: c_int, info: *mut libc::siginfo_t, context: *mut c_void) {
    let errno = Errno::last_raw();
    // SAFETY: this is only called as a signal handler, and the kernel passes it a valid
    // `siginfo_t`.
    let details = unsafe { &*info };
    let mut replaced = None;
    if details.si_code == libc::BUS_ADRERR {
        // SAFETY: a signal with this code comes from a fault, so it carries an address.
        let address = unsafe { details.si_addr() }.addr();
        if let Some(mapping) = containing(&mut mappings(), address) {
            replaced = Some(mapping.replace_with_zeros(address));
        }
    }

    match replaced {
        Some(Ok(())) => {}
        Some(Err(_)) => explain_fatal_fault(),
        None => pass_on(number, info, context),
    }
    Errno::set_raw(errno);
}

/// Hands a signal that does not concern a watched mapping to the handler that was installed before
/// ours.
fn pass_on(number: c_int, info: *mut libc::siginfo_t, context: *mut c_void) {
    match PREVIOUS_ACTION
        .get()
        .and_then(|action| action.ok())
        .map(|action| action.handler())
    {
        Some(SigHandler::SigAction(handler)) => handler(number, info, context),
        Some(SigHandler::Handler(handler)) => handler(number),
        Some(SigHandler::SigDfl | SigHandler::SigIgn) | None => {
            // SAFETY: the default action runs no code.
            _ = unsafe { signal::signal(Signal::SIGBUS, SigHandler::SigDfl) };
            _ = signal::raise(Signal::SIGBUS);
        }
    }
}

/// Prints why the process cannot go on, and aborts. It uses only calls that are safe in a signal
/// handler.
fn explain_fatal_fault() -> ! {
    let message =
        b"minidvm: a mapped file has been cut short, and there is no memory to put in its place\n";
    _ = nix::unistd::write(Fd(libc::STDERR_FILENO), message);
    std::process::abort()
}
