//! The form in which the interpreter runs a method.
//!
//! On a method's first call, its dex code is *translated* into an array of 16-byte *slots*
//! ([`Insn`]). A slot holds the address of its *handler*, which is the function that runs it, and
//! four 16-bit operands. Most dex instructions take one slot. Some take two or none, and some
//! sequences of instructions are *fused* into a single slot. An instruction that names a class or a
//! member is *linked* when it first runs, which rewrites its slots (see [`link`](super::link)).

use std::cell::UnsafeCell;
use std::sync::atomic::{AtomicPtr, Ordering};
use std::sync::{Arc, OnceLock};

use parking_lot::{Mutex, MutexGuard};
use rustc_hash::FxHashMap;
use vm_dex::{CodeItem, DexPc, Instruction, Op, Reg, TypeIdx};
use vm_verify::{Check, Deferred, RootMaps};

use super::linked::{Callee, Link, Links};
use super::machine::Handler;
use crate::invoke::HandleCall;
use crate::meta::Method;
use crate::runtime::Vm;
use crate::thread::Ip;

/// The index of one of a slot's four operands, which are called `A` to `D`.
pub(super) type Operand = u8;
pub(super) const A: Operand = 0;
pub(super) const B: Operand = 1;
pub(super) const C: Operand = 2;
/// Stands for none of the four operands.
pub(super) const NO_OPERAND: Operand = 4;

/// One slot of translated code: a handler and four operands. `C` and `D` together may hold one
/// value, the *32-bit operand*.
///
/// A call takes two slots. The first has four argument registers. The second is a *data slot*,
/// which is never run. It has a 64-bit *cache* in place of a handler, the fifth argument register
/// in `A`, the result's register in `B`, and a 32-bit operand that identifies the callee.
#[repr(C, align(16))]
pub(crate) struct Insn {
    /// The handler, or the cache of a data slot.
    word: AtomicPtr<()>,
    operands: UnsafeCell<[u16; 4]>,
}

// SAFETY: once code is shared between threads, only linking writes operands. It changes an operand
// at most once, under the lock of `Code::links`, and only then stores the handler that reads the
// operand, with release ordering.
unsafe impl Sync for Insn {}

impl Insn {
    pub(super) const fn new(handler: Handler, operands: [u16; 4]) -> Insn {
        Insn {
            word: AtomicPtr::new(handler as *mut ()),
            operands: UnsafeCell::new(operands),
        }
    }

    /// Makes a data slot, which holds `word` in place of a handler.
    pub(super) const fn data(word: u64, operands: [u16; 4]) -> Insn {
        let word = AtomicPtr::new(std::ptr::without_provenance_mut(word as usize));
        Insn {
            word,
            operands: UnsafeCell::new(operands),
        }
    }

    pub(super) fn operands_mut(&mut self) -> &mut [u16; 4] {
        self.operands.get_mut()
    }
}

/// Returns the operands of a slot with these values in `A`, `B` and the 32-bit operand.
pub(super) const fn with_word(a: u16, b: u16, word: u32) -> [u16; 4] {
    [a, b, word as u16, (word >> 16) as u16]
}

const _: () = assert!(size_of::<Insn>() == Ip::SLOT_BYTES);

/// An instruction pointer is only an address. Its slot is read through [`Ip::insn`], which is
/// unsafe.
impl Ip {
    pub const fn to(insn: *const Insn) -> Ip {
        Ip(insn.cast())
    }

    /// Returns the slot at this address.
    ///
    /// # Safety
    /// The address must be that of an entry stub (a static slot at which calls start), or of a slot
    /// of the [`Code`] that a method holds.
    #[inline(always)]
    pub(super) unsafe fn insn(self) -> &'static Insn {
        // SAFETY: the caller promises a stub or an installed slot, and neither is ever freed.
        unsafe { &*self.0.cast() }
    }

    #[inline(always)]
    pub(super) fn plus(self, slots: usize) -> Ip {
        Ip(self.0.wrapping_add(slots))
    }

    #[inline(always)]
    pub(super) fn displaced(self, bytes: i32) -> Ip {
        Ip(self.0.wrapping_byte_offset(bytes as isize))
    }

    /// Returns the handler of the slot at this address.
    ///
    /// # Safety
    /// The address must be one that [`Ip::insn`] accepts, and not that of a data slot.
    #[inline(always)]
    pub(super) unsafe fn handler(self) -> Handler {
        // SAFETY: the caller promises a slot other than a data slot, and those hold a `Handler`.
        unsafe { std::mem::transmute::<*mut (), Handler>(self.insn().word.load(Ordering::Acquire)) }
    }

    /// Returns an entry of the switch's table that starts at this address.
    ///
    /// # Safety
    /// Such a table must start here, and have more than `index` entries.
    #[inline(always)]
    pub(super) unsafe fn table(self, index: usize) -> i32 {
        // SAFETY: the caller promises that the entry exists, and a table is never written after
        // translation.
        unsafe { self.0.cast::<i32>().add(index).read() }
    }
}

impl Insn {
    /// Reads one or two operands as integers. In a handler `operand` is a constant, and the
    /// assertion therefore costs nothing.
    #[inline(always)]
    fn read<T: Copy>(&self, operand: Operand) -> T {
        assert!(2 * usize::from(operand) + size_of::<T>() <= size_of::<[u16; 4]>());
        // SAFETY: callers read within the operands, at the type's alignment. Linking has finished
        // writing an operand before it stores a handler that reads it.
        unsafe {
            self.operands
                .get()
                .cast::<u16>()
                .add(operand.into())
                .cast::<T>()
                .read()
        }
    }

    #[inline(always)]
    pub(super) fn operand(&self, operand: Operand) -> u16 {
        self.read(operand)
    }

    /// Returns the two register numbers, each below 256, that are packed into one operand.
    #[inline(always)]
    pub(super) fn register_pair(&self, operand: Operand) -> (isize, isize) {
        let [first, second]: [u8; 2] = self.read(operand);
        (first.into(), second.into())
    }

    /// Returns the 32-bit operand.
    #[inline(always)]
    pub(super) fn word(&self) -> u32 {
        self.read(C)
    }

    /// Returns the value that a data slot has in place of a handler.
    #[inline(always)]
    pub(super) fn cache(&self) -> u64 {
        self.word.load(Ordering::Acquire).addr() as u64
    }

    /// Writes the value that a data slot has in place of a handler.
    ///
    /// # Safety
    /// This must be the second slot of a call, and `cache` must be what the call's handler expects
    /// there.
    pub(super) unsafe fn set_cache(&self, cache: u64) {
        self.word.store(
            std::ptr::without_provenance_mut(cache as usize),
            Ordering::Release,
        );
    }

    /// Makes `handler` run this slot from now on, on every thread.
    ///
    /// # Safety
    /// This must not be a data slot. The operands that `handler` reads must already hold the values
    /// that it expects. `handler` may read an accumulator (see `SlotInfo`) only if the preceding
    /// slots leave the expected value there.
    pub(super) unsafe fn set_handler(&self, handler: Handler) {
        self.word.store(handler as *mut (), Ordering::Release);
    }

    /// Writes the operands that differ from `operands`. The guard shows that the caller holds the
    /// method's lock.
    ///
    /// An instruction may be linked a second time while another thread is already running its
    /// linked handler, and reading the operands. The second linking computes the same operands, so
    /// skipping the equal ones avoids a data race with that thread.
    ///
    /// # Safety
    /// The guard must be that of the code which holds this slot. No handler that reads a changed
    /// operand may have been stored yet, and the new values must be valid for the handler that will
    /// read them.
    pub(super) unsafe fn set_operands(&self, operands: [u16; 4], _links: &MutexGuard<Links>) {
        let first = self.operands.get().cast::<u16>();
        for (index, value) in operands.into_iter().enumerate() {
            if self.operand(index as Operand) != value {
                // SAFETY: the index is below 4. The caller promises that the lock excludes other
                // writers, and that no handler that reads this operand has been stored.
                unsafe { first.add(index).write(value) };
            }
        }
    }

    /// Writes the 32-bit operand, as [`Insn::set_operands`] does.
    ///
    /// # Safety
    /// The guard must be that of the code which holds this slot. If `word` changes the operand, no
    /// handler that reads it may have been stored yet. `word` must be valid for the handler that
    /// will read it.
    pub(super) unsafe fn set_word(&self, word: u32, links: &MutexGuard<Links>) {
        // SAFETY: only the 32-bit operand changes, and the caller promises that it may.
        unsafe { self.set_operands(with_word(self.operand(A), self.operand(B), word), links) };
    }
}

/// What the translator knew about one slot: its dex instruction, and the state on entry to it.
///
/// The interpreter has two *accumulators*, an integer one and a floating-point one. Each is a
/// machine register that may hold a copy of a dex register, which saves the next handler a load.
#[derive(Clone, Copy)]
pub(crate) struct SlotInfo {
    pub pc: DexPc,
    /// The operand whose register has a copy in an accumulator, or [`NO_OPERAND`].
    pub(super) accumulated: Operand,
    /// Whether the copy of `accumulated` is in the floating-point accumulator.
    pub(super) floating: bool,
    /// Whether this is a call's second slot, at which the caller's frame waits for the callee.
    pub(super) in_call: bool,
    /// The dex register whose value the integer accumulator holds. This field is meaningless if the
    /// accumulator holds no register's value.
    pub(super) integer: Reg,
    /// Like `integer`, for the floating-point accumulator.
    pub(super) double: Reg,
}

impl SlotInfo {
    /// Describes a slot of the instruction at `pc` that relies on neither accumulator.
    pub(super) fn at(pc: DexPc) -> SlotInfo {
        SlotInfo {
            pc,
            accumulated: NO_OPERAND,
            floating: false,
            in_call: false,
            integer: 0,
            double: 0,
        }
    }
}

/// A range of dex code, and the exception handlers that cover it.
pub(super) struct Try {
    pub pcs: std::ops::Range<DexPc>,
    pub catches: Arc<[Catch]>,
}

/// One exception handler.
pub(super) struct Catch {
    /// The class of the exceptions that it catches. `None` catches everything.
    pub class: Option<TypeIdx>,
    /// The index of its first slot.
    pub slot: usize,
    /// The register that receives the exception. A `move-exception` has no slot of its own.
    pub register: Option<Reg>,
}

/// A translated method.
pub struct Code {
    pub(super) insns: Box<[Insn]>,
    /// The description of each slot of `insns`.
    pub(super) sites: Box<[SlotInfo]>,
    /// The try ranges, in order of pc.
    pub(super) tries: Box<[Try]>,
    /// The dex code that was translated.
    pub(super) item: CodeItem<'static>,
    /// The number of slots in `insns` that come before the tables of the switches. These slots are
    /// sorted by pc.
    pub(super) ordered: usize,
    /// Whether the first instruction is the target of a backward branch.
    pub(super) starts_with_loop: bool,
    /// The checks that the verifier has left for the interpreter to make at run time.
    pub(super) deferred: Box<[Deferred]>,
    /// Which registers hold references at each pc. This is computed when it is first needed.
    pub(super) roots: OnceLock<RootMaps>,
    /// What linking has found. This lock must also be held to write the operands of a slot.
    pub(super) links: Mutex<Links>,
}

impl Code {
    /// Returns a map from pc to *link*, which is the class, member or constant that the instruction
    /// resolved when it first ran. `method` must be the method that this code was translated from.
    /// Any thread may call this.
    ///
    /// A [`HandleCall`] has nothing to resolve, so it gets a link even if it has not run.
    pub fn links(&self, vm: &'static Vm, method: &Method) -> FxHashMap<DexPc, Link> {
        let mut links = self.links.lock().to_map();
        if method.class().is_boot()
            && let Some(layout) = vm.handle_layout.get()
        {
            let dex = method.dex();
            for (pc, instruction) in self.item.instructions().flatten() {
                if instruction.op() != Op::InvokePolymorphic {
                    continue;
                }
                let name = dex.string(dex.method_id(instruction.method()).name);
                if let Some(call) = HandleCall::named(name) {
                    links.insert(pc, Link::Call(Callee::Handle(call, layout)));
                }
            }
        }
        links
    }

    /// Returns whether some instruction is safe only after a check that the interpreter makes.
    pub fn has_deferred_checks(&self) -> bool {
        !self.deferred.is_empty()
    }

    /// Returns the address of the slot with this index.
    pub(super) fn at(&self, slot: usize) -> Ip {
        Ip::to(self.insns.as_ptr()).plus(slot)
    }

    pub fn item(&self) -> CodeItem<'static> {
        self.item
    }

    /// Returns the index of the slot that runs next when control is at `pc`, which must not be in
    /// the middle of a fused sequence. If the instruction has a deferred check, that is the check's
    /// slot.
    pub(super) fn slot_at(&self, pc: DexPc) -> usize {
        self.sites[..self.ordered].partition_point(|site| site.pc < pc)
    }

    /// Returns the index of the slot at `ip`. The index is out of range if `ip` is outside this
    /// code.
    pub(super) fn slot_of(&self, ip: Ip) -> usize {
        ip.0.addr().wrapping_sub(self.insns.as_ptr().addr()) / size_of::<Insn>()
    }

    /// Returns the description of the slot at `ip`. Returns `None` if `ip` is outside this code, as
    /// it is while a frame is still in one of the shared stubs through which methods are entered.
    pub(crate) fn site(&self, ip: Ip) -> Option<SlotInfo> {
        self.sites.get(self.slot_of(ip)).copied()
    }

    pub(super) fn instruction(&self, pc: DexPc) -> Instruction {
        self.item
            .bytecode
            .decode(pc)
            .expect("translation decoded it")
    }

    /// Returns the exception handlers that an exception at `pc` may go to.
    pub(super) fn catches(&self, pc: DexPc) -> &[Catch] {
        // A deferred check may throw at an instruction that cannot throw by itself. The verifier
        // assumed that no exception handler is reached from such an instruction, so the registers
        // there may not have the types that a handler needs. No handler may therefore catch the
        // exception.
        if self.has_deferred_checks() {
            let can_throw = self.instruction(pc).opcode.can_throw();
            if !can_throw || Deferred::includes(&self.deferred, pc, Check::BypassHandlers) {
                return &[];
            }
        }

        let index = self.tries.partition_point(|range| range.pcs.end <= pc);
        match self.tries.get(index) {
            Some(range) if range.pcs.contains(&pc) => &range.catches,
            _ => &[],
        }
    }

    /// Calls `visit` with each register that holds a live reference in a frame stopped at `site`.
    pub(crate) fn visit_references(&self, method: &Method, site: SlotInfo, visit: impl FnMut(Reg)) {
        let roots = self.roots.get_or_init(|| {
            RootMaps::compute_with(
                method.dex(),
                method.index(),
                method.is_static(),
                &self.item,
                &self.deferred,
            )
            .expect("verified code")
        });
        // During a call the callee has its own copy of the arguments, so the caller's frame needs
        // only the registers that it uses after the call.
        let live = if site.in_call {
            roots.during_call(site.pc)
        } else {
            roots.before(site.pc)
        };
        live.iter().for_each(visit)
    }
}
