//! A translated method.

use std::cell::UnsafeCell;
use std::sync::atomic::{AtomicPtr, Ordering};
use std::sync::{Arc, OnceLock};

use parking_lot::{Mutex, MutexGuard};
use rustc_hash::FxHashMap;
use vm_dex::{CodeItem, DexPc, Instruction, Reg, TypeIdx};
use vm_verify::{Check, Deferred, RootMaps};

use super::machine::Handler;
use crate::meta::{ClassId, Method, MethodId};
use crate::thread::Ip;
use crate::tiering::Receivers;

/// Names an operand of an [`Insn`].
pub(super) type Operand = u8;
pub(super) const A: Operand = 0;
pub(super) const B: Operand = 1;
pub(super) const C: Operand = 2;
pub(super) const NO_OPERAND: Operand = 4;

/// One slot of translated code: a handler and four operands, of which `C` and `D` may be one 32-bit value.
///
/// A call takes two slots. The first has four argument registers. The second has the callee or an inline cache in
/// place of a handler, the fifth argument in `A`, the result's register in `B`, and a selector in `C` and `D`.
///
/// Linking writes operands that no handler has read yet, then stores the handler with release ordering.
#[repr(C, align(16))]
pub(crate) struct Insn {
    word: AtomicPtr<()>,
    operands: UnsafeCell<[u16; 4]>,
}

// SAFETY: shared operands are written once, under the method's lock, before the handler that reads them is stored.
unsafe impl Sync for Insn {}

impl Insn {
    pub(super) const fn new(handler: Handler, operands: [u16; 4]) -> Insn {
        Insn {
            word: AtomicPtr::new(handler as *mut ()),
            operands: UnsafeCell::new(operands),
        }
    }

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

/// Two registers or literals and one 32-bit value, as operands.
pub(super) const fn with_word(a: u16, b: u16, word: u32) -> [u16; 4] {
    [a, b, word as u16, (word >> 16) as u16]
}

const _: () = assert!(size_of::<Insn>() == Ip::SLOT_BYTES);

/// An instruction pointer addresses a slot of code that is never freed while a thread may run it,
/// and a handler reads only the slots that the translator laid out for it. Every access below rests
/// on these two facts.
impl Ip {
    pub const fn to(insn: *const Insn) -> Ip {
        Ip(insn.cast())
    }

    #[inline(always)]
    fn insn(self) -> &'static Insn {
        // SAFETY: see the type.
        unsafe { &*self.0.cast() }
    }

    #[inline(always)]
    pub(super) fn plus(self, slots: usize) -> Ip {
        Ip(self.0.wrapping_add(slots))
    }

    /// The slot that this one's 32-bit operand, a distance in bytes, points to.
    #[inline(always)]
    pub(super) fn target(self) -> Ip {
        self.displaced(self.word() as i32)
    }

    #[inline(always)]
    pub(super) fn displaced(self, bytes: i32) -> Ip {
        Ip(self.0.wrapping_byte_offset(bytes as isize))
    }

    #[inline(always)]
    pub(super) fn handler(self) -> Handler {
        // SAFETY: control reaches only slots that hold a handler.
        unsafe { std::mem::transmute::<*mut (), Handler>(self.insn().word.load(Ordering::Acquire)) }
    }

    #[inline(always)]
    fn read<T: Copy>(self, operand: Operand) -> T {
        // SAFETY: see `Insn`. Callers read within the operands, at the type's alignment.
        unsafe {
            self.insn()
                .operands
                .get()
                .cast::<u16>()
                .add(operand.into())
                .cast::<T>()
                .read()
        }
    }

    #[inline(always)]
    pub(super) fn operand(self, operand: Operand) -> u16 {
        self.read(operand)
    }

    /// An operand that holds two registers below 256.
    #[inline(always)]
    pub(super) fn register_pair(self, operand: Operand) -> (isize, isize) {
        let [first, second]: [u8; 2] = self.read(operand);
        (first.into(), second.into())
    }

    /// `C` and `D` together.
    #[inline(always)]
    pub(super) fn word(self) -> u32 {
        self.read(C)
    }

    /// The 32-bit operand, where linking has put the id of a class in it.
    #[inline(always)]
    pub(super) fn class_id(self) -> ClassId {
        ClassId::from_bits(self.word())
    }

    /// The 32-bit operand, where linking has put the id of a method in it.
    #[inline(always)]
    pub(super) fn method_id(self) -> MethodId {
        MethodId::from_bits(self.word())
    }

    /// What a data slot has in place of a handler.
    #[inline(always)]
    pub(super) fn cache(self) -> u64 {
        self.insn().word.load(Ordering::Acquire).addr() as u64
    }

    pub(super) fn set_cache(self, cache: u64) {
        self.insn().word.store(
            std::ptr::without_provenance_mut(cache as usize),
            Ordering::Release,
        );
    }

    /// The `index`th 32-bit word of a table that starts at this slot.
    #[inline(always)]
    pub(super) fn table(self, index: usize) -> i32 {
        // SAFETY: see the type. Tables are never written after translation.
        unsafe { self.0.cast::<i32>().add(index).read() }
    }

    pub(super) fn set_handler(self, handler: Handler) {
        self.insn()
            .word
            .store(handler as *mut (), Ordering::Release);
    }

    /// Linking again yields the same operands, so nothing that a handler may be reading is written.
    pub(super) fn set_operands(self, operands: [u16; 4], _linking: &MutexGuard<Profile>) {
        for (index, value) in operands.into_iter().enumerate() {
            if self.operand(index as Operand) != value {
                // SAFETY: see `Insn`.
                unsafe {
                    self.insn()
                        .operands
                        .get()
                        .cast::<u16>()
                        .add(index)
                        .write(value)
                };
            }
        }
    }
}

/// What a slot was made from.
#[derive(Clone, Copy)]
pub(crate) struct Site {
    pub pc: DexPc,
    /// The operand that the accumulator holds on entry.
    pub(super) accumulated: Operand,
    /// Whether that is the floating-point accumulator.
    pub(super) floating: bool,
    /// Set on a call's second slot, where a frame stands once its arguments have gone to the callee.
    pub(super) in_call: bool,
    /// The registers that the two accumulators mirror on entry, if they mirror any.
    pub(super) integer: Reg,
    pub(super) double: Reg,
}

impl Site {
    pub(super) fn at(pc: DexPc) -> Site {
        Site {
            pc,
            accumulated: NO_OPERAND,
            floating: false,
            in_call: false,
            integer: 0,
            double: 0,
        }
    }
}

pub(super) struct Try {
    pub pcs: std::ops::Range<DexPc>,
    pub catches: Arc<[Catch]>,
}

pub(super) struct Catch {
    /// `None` catches everything.
    pub class: Option<TypeIdx>,
    pub slot: usize,
    /// The target of the `move-exception`, which has no slot of its own.
    pub register: Option<Reg>,
}

/// By slot.
pub(super) type Profile = FxHashMap<usize, Receivers>;

pub struct Code {
    pub(super) insns: Box<[Insn]>,
    pub(super) sites: Box<[Site]>,
    /// In order of pc.
    pub(super) tries: Box<[Try]>,
    pub(super) item: CodeItem<'static>,
    /// How many slots come before the tables of switches. These are in order of pc.
    pub(super) ordered: usize,
    pub(super) starts_with_loop: bool,
    /// The checks that verification put off.
    pub(super) deferred: Box<[Deferred]>,
    pub(super) roots: OnceLock<RootMaps>,
    /// Also the lock for writing operands.
    pub(super) profile: Mutex<Profile>,
}

impl Code {
    /// Whether some instructions are safe only after a check that the interpreter makes as it runs them.
    pub fn has_deferred_checks(&self) -> bool {
        !self.deferred.is_empty()
    }

    pub(super) fn at(&self, slot: usize) -> Ip {
        Ip::to(self.insns.as_ptr()).plus(slot)
    }

    pub fn item(&self) -> CodeItem<'static> {
        self.item
    }

    /// The slot that runs next when control is at `pc`, which must not lie inside a fusion. For an instruction with a
    /// deferred check, that is the check.
    pub(super) fn slot_at(&self, pc: DexPc) -> usize {
        self.sites[..self.ordered].partition_point(|site| site.pc < pc)
    }

    pub(super) fn slot_of(&self, ip: Ip) -> usize {
        ip.0.addr().wrapping_sub(self.insns.as_ptr().addr()) / size_of::<Insn>()
    }

    /// `None` if `ip` is not in this code, but in an entry stub.
    pub(crate) fn site(&self, ip: Ip) -> Option<Site> {
        self.sites.get(self.slot_of(ip)).copied()
    }

    pub(super) fn instruction(&self, pc: DexPc) -> Instruction {
        self.item
            .bytecode
            .decode(pc)
            .expect("translation decoded it")
    }

    /// The handlers that an exception at `pc` may go to.
    pub(super) fn catches(&self, pc: DexPc) -> &[Catch] {
        // A deferred check may throw where its instruction cannot, and no handler was verified for that.
        if self.has_deferred_checks()
            && (!self.instruction(pc).opcode.can_throw()
                || Deferred::includes(&self.deferred, pc, Check::BypassHandlers))
        {
            return &[];
        }
        let index = self.tries.partition_point(|range| range.pcs.end <= pc);
        self.tries
            .get(index)
            .filter(|range| range.pcs.contains(&pc))
            .map_or(&[], |range| &range.catches)
    }

    pub(crate) fn visit_references(&self, method: &Method, site: Site, visit: impl FnMut(Reg)) {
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
        let live = if site.in_call {
            roots.during_call(site.pc)
        } else {
            roots.before(site.pc)
        };
        live.iter().for_each(visit)
    }
}
