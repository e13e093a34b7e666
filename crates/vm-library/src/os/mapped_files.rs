//! The files that Java code has mapped, and what happens when one loses pages.
//!
//! Touching a page that its file no longer has raises `SIGBUS`, in the middle of compiled code, `memcpy` or zlib,
//! none of which can throw. So the fault is dealt with in three steps:
//!
//! 1. The signal handler marks the mapping as *damaged*, and maps zeros from the lost page to the mapping's end. The
//!    access then completes.
//! 2. Whatever accesses raw memory calls [`check`] afterwards, which throws `InternalError` if the access reached those
//!    zeros. Java code does so through `jdk.internal.misc.MappedFiles`, and a native through its `Address` parameters.
//!    The test is by address, so it also catches a thread that read the zeros without a fault of its own.
//! 3. The thread that throws maps the file again, so that the next access sees the file as it is by then. It does so
//!    only while no other thread is between an access and its check. A private mapping stays damaged, since mapping it
//!    again would silently drop what was written to it.
//!
//! The state is global, as a signal's handler is. Nothing is installed until a file is mapped.

use std::collections::BTreeMap;
use std::ffi::{c_int, c_void};
use std::ops::ControlFlow::{Break, Continue};
use std::ptr::with_exposed_provenance_mut;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicI32, compiler_fence};
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use nix::errno::Errno;
use nix::sys::signal::{self, SaFlags, SigAction, SigHandler, SigSet, Signal};
use vm_interp::{Env, Field, Frame, Result, Vm, errors};

use super::{Fd, OrThrow};

const JAVA_CLASS: &str = "jdk/internal/misc/MappedFiles";

/// The descriptors of the classes that access mapped memory and then check it start with one of these.
const ACCESSORS: [&[u8]; 6] = [
    b"Ljava/util/zip/",
    b"Ljdk/internal/misc/ScopedMemoryAccess;",
    b"Lsun/misc/Unsafe;",
    b"Lsun/nio/ch/Datagram",
    b"Lsun/nio/ch/FileDispatcher",
    b"Lsun/nio/ch/SocketDispatcher",
];

/// The mappings, by their first address. The signal handler may take this lock, because it allocates nothing and
/// its holder neither touches a mapped file nor stops at a safepoint.
static MAPPINGS: Mutex<BTreeMap<usize, Mapping>> = Mutex::new(BTreeMap::new());
/// How many of the mappings are damaged. It changes under their lock.
static DAMAGED: AtomicI32 = AtomicI32::new(0);
/// What `SIGBUS` did before the first file was mapped.
static PREVIOUS_ACTION: OnceLock<nix::Result<SigAction>> = OnceLock::new();

/// What was given to `mmap`, and what it returned.
#[derive(Clone, Copy)]
pub struct Region {
    pub start: usize,
    pub length: usize,
    pub page_size: usize,
    pub protection: c_int,
}

struct Mapping {
    region: Region,
    /// Where the zeros start, if the mapping is damaged.
    lost_from: Option<usize>,
    /// A second mapping of the first page, made when the mapping is damaged. The file can be mapped again from it,
    /// though its descriptor may be closed by then.
    spare_page: Option<usize>,
    vm: &'static Vm,
    /// The static field in which Java code reads [`DAMAGED`].
    damaged_field: &'static Field,
}

fn mappings() -> MutexGuard<'static, BTreeMap<usize, Mapping>> {
    MAPPINGS.lock().unwrap_or_else(PoisonError::into_inner)
}

fn containing(mappings: &mut BTreeMap<usize, Mapping>, address: usize) -> Option<&mut Mapping> {
    let (_, mapping) = mappings.range_mut(..=address).next_back()?;
    (address < mapping.end()).then_some(mapping)
}

fn pointer(address: usize) -> *mut c_void {
    with_exposed_provenance_mut(address)
}

/// Makes a mapping with `map`, and watches it for lost pages until [`forget`].
pub fn watch(env: Env, map: impl FnOnce() -> Result<Region>) -> Result<usize> {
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

/// Stops watching the mapping that starts at `start`, before it is unmapped.
pub fn forget(start: usize) {
    let mut mappings = mappings();
    let Some(mut mapping) = mappings.remove(&start) else {
        return;
    };
    mapping.set_lost_from(None);
    if let Some(spare_page) = mapping.spare_page {
        // SAFETY: only this record knew the page.
        unsafe { libc::munmap(pointer(spare_page), mapping.region.page_size) };
    }
}

/// Whether any mapping has zeros in place of its file.
#[inline(always)]
pub fn any_damaged() -> bool {
    // The handler runs during the access that comes before this.
    compiler_fence(SeqCst);
    DAMAGED.load(SeqCst) != 0
}

/// Throws `InternalError` if any of the `length` bytes at `address` are zeros that stand in for a file.
#[inline(always)]
pub fn check(env: Env, address: usize, length: usize) -> Result<()> {
    if any_damaged() {
        check_damaged(env, address, length)
    } else {
        Ok(())
    }
}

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

/// Repairs every damaged mapping of this VM, since one copy or comparison may have damaged two.
fn repair_unless_in_use(env: Env) {
    let find_accessor = |frame: &Frame| {
        let class = frame.method.class().descriptor().as_bytes();
        if ACCESSORS.iter().any(|accessor| class.starts_with(accessor)) {
            Break(())
        } else {
            Continue(())
        }
    };
    let threads = &env.vm().threads;
    threads.suspend_all(env.thread());
    let is_in_use = threads.snapshot().iter().any(|thread| {
        // SAFETY: every other thread is suspended.
        thread.id() != env.thread().id() && unsafe { thread.walk_frames(find_accessor) }.is_some()
    });
    if !is_in_use {
        mappings()
            .values_mut()
            .filter(|mapping| std::ptr::eq(mapping.vm, env.vm()))
            .for_each(Mapping::repair);
    }
    threads.resume_all();
}

impl Mapping {
    fn end(&self) -> usize {
        self.region.start + self.region.length.next_multiple_of(self.region.page_size)
    }

    /// Records where the zeros start, and tells natives and Java code whether they have anything to check.
    fn set_lost_from(&mut self, lost_from: Option<usize>) {
        let change = i32::from(lost_from.is_some()) - i32::from(self.lost_from.is_some());
        self.lost_from = lost_from;
        DAMAGED.fetch_add(change, SeqCst);
        if let Some(mirror) = self.damaged_field.class().existing_mirror() {
            // SAFETY: a mirror lives for ever, and holds its class's static fields. This one is an `int`.
            let field = unsafe {
                AtomicI32::from_ptr(
                    self.vm
                        .memory()
                        .address(mirror, self.damaged_field.offset())
                        .cast(),
                )
            };
            field.store(DAMAGED.load(Relaxed), SeqCst);
        }
    }

    /// Maps zeros from the page of `address` to the end. A file shrinks from its end, so one fault does for all.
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
            // Another thread faulted at the same time.
            return Ok(());
        }
        if self.lost_from.is_none() {
            // SAFETY: with an old size of 0 this only adds a mapping. It fails for a private one.
            let spare_page =
                unsafe { libc::mremap(pointer(start), 0, page_size, libc::MREMAP_MAYMOVE) };
            self.spare_page = Errno::result(spare_page)
                .ok()
                .map(|page| page.expose_provenance());
        }
        // This comes first, so that no thread reads the zeros and then finds nothing to check.
        self.set_lost_from(Some(page));
        let flags = libc::MAP_FIXED | libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
        // SAFETY: the range lies in this mapping, to which no Rust value refers.
        Errno::result(unsafe {
            libc::mmap(pointer(page), zeros_end - page, protection, flags, -1, 0)
        })
        .map(drop)
    }

    /// Maps the file again, by growing the spare page and moving it over the mapping.
    fn repair(&mut self) {
        let Some(spare_page) = self.spare_page else {
            return;
        };
        let Region {
            start, page_size, ..
        } = self.region;
        let flags = libc::MREMAP_MAYMOVE | libc::MREMAP_FIXED;
        // SAFETY: both ranges are this mapping's, and no thread is using either.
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
            // The kernel may have unmapped the range before it gave up.
            self.set_lost_from(Some(self.end()));
            self.replace_with_zeros(start)
                .unwrap_or_else(|_| explain_fatal_fault());
        } else {
            self.spare_page = None;
            self.set_lost_from(None);
        }
    }
}

fn install_handler() -> nix::Result<()> {
    let action = SigAction::new(
        SigHandler::SigAction(on_bus_error),
        SaFlags::empty(),
        SigSet::empty(),
    );
    // SAFETY: the handler allocates nothing, and `MAPPINGS` says why it may lock.
    (*PREVIOUS_ACTION.get_or_init(|| unsafe { signal::sigaction(Signal::SIGBUS, &action) }))?;
    // A fault ends a thread that blocks its signal, and the process may have inherited such a mask.
    SigSet::from(Signal::SIGBUS).thread_unblock()
}

extern "C" fn on_bus_error(number: c_int, info: *mut libc::siginfo_t, context: *mut c_void) {
    let errno = Errno::last_raw();
    // SAFETY: the kernel passes a valid record, which has an address if the signal comes from a fault.
    let address =
        unsafe { ((*info).si_code == libc::BUS_ADRERR).then(|| (*info).si_addr().addr()) };
    let replaced = address.and_then(|address| {
        Some(containing(&mut mappings(), address)?.replace_with_zeros(address))
    });
    match replaced {
        Some(Ok(())) => {}
        Some(Err(_)) => explain_fatal_fault(),
        None => pass_on(number, info, context),
    }
    Errno::set_raw(errno);
}

/// Hands a signal that concerns no mapping of Java code's to whoever had it before.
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

fn explain_fatal_fault() -> ! {
    let message =
        b"minidvm: a mapped file has been cut short, and there is no memory to put in its place\n";
    _ = nix::unistd::write(Fd(libc::STDERR_FILENO), message);
    std::process::abort()
}
