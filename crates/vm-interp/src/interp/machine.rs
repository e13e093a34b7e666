//! The interpreter's registers, and how control passes from one instruction to the next.
//!
//! The interpreter runs **pre-decoded, direct-threaded code**. Each instruction has been translated
//! into a *slot*, which holds its operands and the address of its *handler*, the function that
//! executes it. There is no central `switch`: each handler ends with a **tail call** to the handler
//! of the next slot. The interpreter's state, the [`Machine`], travels in the arguments of that
//! call, and therefore stays in the processor's registers. This is a whole handler:
//!
//! ```text
//! handler!(|m| m.set(A, m.get::<i32>(B).wrapping_neg()).next())
//! ```
//!
//! The machine has two **accumulators**, one for doubles and one for all other values. A handler
//! writes its result both to the dex register, which is in memory, and to an accumulator. A later
//! handler can read the accumulator without waiting for that store. Because the dex register is
//! always written, the collector never needs to look at an accumulator.
//!
//! Rust does not promise tail calls. The optimiser turns the call into a jump only if the handler
//! has nothing to drop and lets the address of no local variable escape. Any work of more than a
//! few instructions therefore goes through [`Machine::slow`], which returns to the *outer loop* in
//! `run.rs` and so unwinds the native stack. The same happens every thousand or so calls and
//! backward branches (see [`Machine::tick`]), which limits the growth of the stack if the optimiser
//! ever emits a call in place of a jump. A build with debug assertions makes no tail calls. In it,
//! every handler returns to the outer loop, which then acts as a **trampoline**.
//!
//! Three more terms recur. An *entry stub* is a slot that many methods share, and at which a call
//! can start (see `entry.rs`). A *boundary frame* has no method, and marks where Rust has called
//! Java code. *Linking* resolves the class or member that a slot names, when the slot first runs,
//! and writes the result into the slot's operands.

use std::ops::Deref;

use vm_dex::{DexPc, Instruction, Kind, Num};
use vm_heap::{Memory, ObjRef};

use super::code::{B, Code, Insn, NO_OPERAND, Operand};
use super::unwind;
use crate::meta::{ClassId, ClassRef, Method, MethodId};
use crate::runtime::{CurrentThread, Env, Obj, Result};
use crate::thread::{DISCARD_REGISTER, Fp, Ip, Position, Saved};

/// The function that executes a slot. Its arguments are the fields of a [`Machine`]. The
/// accumulator for values other than doubles is the fourth argument, because x86-64 passes that
/// argument in `rcx`, the register that holds the count of a shift.
pub(super) type Handler = unsafe fn(Ip, Fp, Memory, u64, *const CurrentThread, f64) -> LoopControl;

/// What the outer loop must do when a handler returns to it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum LoopControl {
    /// Continue with the handler and the machine that are in `Thread::saved`.
    Resume,
    /// Stop, because the method that the loop was started for has returned or thrown.
    Finished,
}

/// The state of the running method: its frame, its current slot and the accumulators.
///
/// The safe methods of a machine check nothing, and rely on the three conditions below. A machine
/// is made only by the unsafe [`Machine::new`], and pointed elsewhere only by the unsafe
/// [`Machine::at`] and [`Machine::in_frame`], or by [`Machine::advance`]. The callers of the unsafe
/// functions promise that:
///
/// - the machine belongs to the calling thread, and its frame is that thread's innermost;
/// - its slot is an entry stub, or is part of the verified code of the frame's method;
/// - the handler that receives the machine interprets the slot's operands as the translator or the
///   linker intended.
///
/// An operand therefore names a register of the frame, and the register holds the type that the
/// handler expects. With debug assertions, the machine checks that each register lies within the
/// frame, and that each slot to which it moves lies within the method's code.
#[derive(Clone, Copy)]
pub(super) struct Machine {
    position: Position,
    pub memory: Memory,
    acc: u64,
    thread: *const CurrentThread,
    float_acc: f64,
    /// The operand whose value is in an accumulator. It is a constant in each handler, so testing
    /// it costs nothing.
    accumulated: Operand,
}

/// Lets a handler read `m.ip` and `m.fp`, but not assign to them.
impl Deref for Machine {
    type Target = Position;

    #[inline(always)]
    fn deref(&self) -> &Position {
        &self.position
    }
}

/// The type of a value that a handler reads or writes. A `Single` is any 32-bit value, including a
/// reference. Only a `Double` uses the floating-point accumulator.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum ValueType {
    Single,
    Long,
    Double,
}

impl From<Kind> for ValueType {
    fn from(kind: Kind) -> ValueType {
        if kind == Kind::Wide {
            ValueType::Long
        } else {
            ValueType::Single
        }
    }
}

impl From<Num> for ValueType {
    fn from(num: Num) -> ValueType {
        if num == Num::Double {
            ValueType::Double
        } else {
            num.kind().into()
        }
    }
}

/// A type that a dex register, or a pair of them, can hold.
pub(super) trait RegisterValue: Copy {
    /// Reads the accumulator that values of this type use.
    fn from_accumulator(m: &Machine) -> Self;
    /// Writes the value to the accumulator that values of this type use.
    fn accumulate(self, m: &mut Machine);
}

/// Implements the trait for each type, given its accumulator and the conversions from and to it.
macro_rules! register_values {
    ($($type:ty: $field:ident, $from:expr, $into:expr;)*) => {$(
        impl RegisterValue for $type {
            #[inline(always)]
            fn from_accumulator(m: &Machine) -> Self {
                $from(m.$field)
            }

            #[inline(always)]
            fn accumulate(self, m: &mut Machine) {
                m.$field = $into(self);
            }
        }
    )*};
}

register_values! {
    i32: acc, |bits| bits as i32, |value| u64::from(value as u32);
    i64: acc, |bits| bits as i64, |value| value as u64;
    f32: acc, |bits| f32::from_bits(bits as u32), |value: f32| u64::from(value.to_bits());
    f64: float_acc, |value| value, |value| value;
    Option<ObjRef>: acc,
        |bits| ObjRef::from_bits(bits as u32),
        |value| u64::from(ObjRef::to_bits(value));
}

impl Machine {
    /// Assembles a machine from the arguments of a [`Handler`].
    ///
    /// # Safety
    /// The arguments must meet the three conditions that [`Machine`] lists, and an accumulator must
    /// hold the value of the operand `accumulated`.
    #[inline(always)]
    unsafe fn new(
        position: Position,
        memory: Memory,
        acc: u64,
        thread: *const CurrentThread,
        float_acc: f64,
        accumulated: Operand,
    ) -> Machine {
        Machine {
            position,
            memory,
            acc,
            thread,
            float_acc,
            accumulated,
        }
    }

    #[inline(always)]
    pub fn thread<'t>(self) -> &'t CurrentThread {
        // SAFETY: a thread outlives the handlers that it runs.
        unsafe { &*self.thread }
    }

    /// Returns the current slot.
    #[inline(always)]
    pub fn slot(self) -> &'static Insn {
        // SAFETY: a machine points to an entry stub, or to a slot of its method's code.
        unsafe { self.ip.insn() }
    }

    /// Returns the address to which the 32-bit operand of a branch or a switch leads.
    #[inline(always)]
    pub fn target(self) -> Ip {
        self.ip.displaced(self.long_operand() as i32)
    }

    /// Returns a 16-bit operand of the current slot.
    #[inline(always)]
    pub fn operand(self, operand: Operand) -> u16 {
        self.slot().operand(operand)
    }

    /// Returns the 32-bit operand of the current slot.
    #[inline(always)]
    pub fn long_operand(self) -> u32 {
        self.slot().word()
    }

    /// Returns the 64 bits that the following slot holds in place of a handler.
    #[inline(always)]
    pub fn following_data(self) -> u64 {
        self.advance().slot().cache()
    }

    /// Returns the value of the register that `operand` names.
    #[inline(always)]
    pub fn get<T: RegisterValue>(self, operand: Operand) -> T {
        // SAFETY: the verifier has checked the register that the operand names, and its type.
        unsafe { self.get_as(operand, self.operand(operand) as isize) }
    }

    /// Returns the value of register `index`, for a slot in which `operand` is not simply a
    /// register number (a fused branch packs two numbers into it). The value comes from an
    /// accumulator if this handler reads `operand` from one.
    ///
    /// # Safety
    /// The frame must have that register, and the register must hold a `T`.
    #[inline(always)]
    pub unsafe fn get_as<T: RegisterValue>(self, operand: Operand, index: isize) -> T {
        if operand == self.accumulated {
            T::from_accumulator(&self)
        } else {
            // SAFETY: the caller promises that the register exists and holds a `T`.
            unsafe { self.register(index) }
        }
    }

    /// Reads register `index` from the frame.
    ///
    /// # Safety
    /// The frame must have that register, and the register must hold a `T`.
    #[inline(always)]
    pub unsafe fn register<T: Copy>(self, index: isize) -> T {
        debug_assert!(self.has_register::<T>(index), "the frame has no v{index}");
        // SAFETY: a machine's frame is live, and the caller promises that it has the register.
        unsafe { self.fp.get(index) }
    }

    /// Returns the reference in the register that `operand` names.
    #[inline(always)]
    pub fn object(self, operand: Operand) -> Option<ObjRef> {
        self.get(operand)
    }

    /// Writes a result to the register that `operand` names, and to an accumulator.
    #[inline(always)]
    pub fn set<T: RegisterValue>(self, operand: Operand, value: T) -> Machine {
        // SAFETY: the verifier has checked that the frame has the register that the operand names.
        unsafe { self.write_register(self.operand(operand) as isize, value) };
        self.accumulate(value)
    }

    /// Writes the result of a call, whose second slot is the current one. Operand `B` names the
    /// register, and is signed because a result that no instruction wants goes to
    /// [`DISCARD_REGISTER`].
    #[inline(always)]
    pub fn set_call_result<T: RegisterValue>(self, value: T) -> Machine {
        // SAFETY: the operand names the verified register of a `move-result`, or else the room for
        // a discarded result, which every frame has.
        unsafe { self.write_register(self.operand(B) as i16 as isize, value) };
        self.accumulate(value)
    }

    #[inline(always)]
    fn accumulate<T: RegisterValue>(mut self, value: T) -> Machine {
        value.accumulate(&mut self);
        self
    }

    /// Writes register `index`, and leaves the accumulators as they are.
    ///
    /// # Safety
    /// The frame must have that register, and the code must expect a `T` in it from now on.
    #[inline(always)]
    pub unsafe fn write_register<T: Copy>(self, index: isize, value: T) {
        debug_assert!(self.has_register::<T>(index), "the frame has no v{index}");
        // SAFETY: a machine's frame is live, and the caller promises that it has the register.
        unsafe { self.fp.set(index, value) };
    }

    /// Returns the translated code of the frame's method, or `None` in a boundary frame.
    #[inline]
    fn code_of_frame(self) -> Option<&'static Code> {
        // SAFETY: a machine's frame is live.
        unsafe { self.fp.header() }.method?.code()
    }

    /// Returns whether a `T` at register `index` lies within the frame. Only debug assertions call
    /// this.
    #[inline]
    fn has_register<T>(self, index: isize) -> bool {
        let end = index + (size_of::<T>() / size_of::<u32>()) as isize;
        let fits = |code: &Code| index >= 0 && end <= code.item.registers as isize;
        index == DISCARD_REGISTER.into() || self.code_of_frame().is_some_and(fits)
    }

    /// Returns whether `ip` is an instruction of the frame's method. In a boundary frame, which has
    /// no code, any `ip` passes. Only debug assertions call this.
    #[inline]
    fn has_slot(self, ip: Ip) -> bool {
        self.code_of_frame()
            .is_none_or(|code| code.slot_of(ip) < code.ordered)
    }

    /// Moves to another slot in the same frame.
    ///
    /// # Safety
    /// `ip` must be a slot at which the frame's method may continue with the registers that it has,
    /// or an entry stub that suits the frame.
    #[inline(always)]
    pub unsafe fn at(mut self, ip: Ip) -> Machine {
        self.position.ip = ip;
        self
    }

    /// Moves `distance` bytes from the current slot, within the method's code.
    ///
    /// # Safety
    /// The translator must have computed `distance` for a branch from the current slot.
    #[inline(always)]
    pub unsafe fn branch_by(self, distance: i32) -> Machine {
        let target = self.ip.displaced(distance);
        debug_assert!(self.has_slot(target), "a branch leaves the code");
        // SAFETY: the caller promises that this is the target of a verified branch.
        unsafe { self.at(target) }
    }

    /// Moves to another frame.
    ///
    /// # Safety
    /// The frame must be a live one of this thread that becomes its innermost, and `position.ip`
    /// must be that frame's current slot.
    #[inline(always)]
    pub unsafe fn in_frame(self, position: Position) -> Machine {
        Machine { position, ..self }
    }

    /// Pops the frame, and moves to the second slot of the call that made it.
    #[inline(always)]
    pub fn in_caller(self) -> Machine {
        // SAFETY: a machine's frame is live, and its header records its caller's frame and slot.
        unsafe { self.in_frame(self.fp.caller()) }
    }

    /// Moves to the following slot, without running it.
    #[inline(always)]
    pub fn advance(self) -> Machine {
        let following = self.ip.plus(1);
        debug_assert!(self.has_slot(following), "a step leaves the code");
        // SAFETY: translated code ends in a slot whose handler throws and does not advance.
        unsafe { self.at(following) }
    }

    #[inline(always)]
    fn handler(self) -> Handler {
        // SAFETY: a machine is never dispatched at a slot that holds only data, because the handler
        // of the preceding slot skips the data.
        unsafe { self.ip.handler() }
    }

    /// Makes the outer loop run the current slot.
    #[inline(always)]
    pub fn resume(self) -> LoopControl {
        // SAFETY: this is the slot's own handler.
        unsafe { self.resume_with(self.handler()) }
    }

    /// Runs the following slot.
    #[inline(always)]
    pub fn next(self) -> LoopControl {
        self.advance().dispatch()
    }

    /// Runs the current slot.
    #[inline(always)]
    pub fn dispatch(self) -> LoopControl {
        if cfg!(tail_calls) {
            // SAFETY: this is the slot's own handler.
            unsafe { self.jump(self.handler()) }
        } else {
            self.resume()
        }
    }

    /// Counts one *tick*, and runs the current slot. Each call and each backward branch is a tick.
    /// When the thread's countdown of ticks runs out, the thread first passes a safepoint, and
    /// counts a sample towards compiling the running method.
    #[inline(always)]
    pub fn tick(self) -> LoopControl {
        let ticks = &self.thread().ticks;
        ticks.set(ticks.get().wrapping_sub(1));
        if ticks.get() < 0 {
            self.slow(super::run::ticks_expired)
        } else {
            self.dispatch()
        }
    }

    /// Tail-calls `handler` on the current slot.
    ///
    /// # Safety
    /// `handler` must interpret the operands of the current slot as the translator or the linker
    /// intended. It may read an operand from an accumulator only if the accumulator holds that
    /// operand's value.
    #[inline(always)]
    pub unsafe fn jump(self, handler: Handler) -> LoopControl {
        // SAFETY: these are the fields of a machine, and the caller promises that the handler suits
        // the slot.
        unsafe {
            handler(
                self.ip,
                self.fp,
                self.memory,
                self.acc,
                self.thread,
                self.float_acc,
            )
        }
    }

    /// Makes the outer loop run `handler` on the current slot. The calling handler must return the
    /// result at once.
    ///
    /// # Safety
    /// `handler` must interpret the operands of the current slot as the translator or the linker
    /// intended. It may read an operand from an accumulator only if the accumulator holds that
    /// operand's value.
    #[inline(always)]
    pub unsafe fn resume_with(self, handler: Handler) -> LoopControl {
        self.thread().saved.set(Saved {
            handler: handler as *const (),
            position: self.position,
            acc: self.acc,
            float_acc: self.float_acc,
        });
        LoopControl::Resume
    }

    /// Records this frame and slot as the top of the thread's stack, where the collector and the
    /// unwinder start their walks. This must precede anything that may throw, allocate or block.
    #[inline(always)]
    pub fn publish(self) {
        self.thread().stack.top.set(self.position);
    }

    /// Leaves the fast path for `path`, which may throw, allocate or block. `path` returns the
    /// machine with which to continue, or an exception. It must capture no data, because only its
    /// type is passed on.
    #[inline(always)]
    pub fn slow<F: Fn(Machine, Env) -> Result<Machine> + Copy>(self, _path: F) -> LoopControl {
        // SAFETY: `F` is part of the running handler, which suits the slot, and `enter_slow` reads
        // no operand from an accumulator.
        unsafe { self.jump(enter_slow::<F>) }
    }

    /// Calls [`Machine::publish`] and runs `body`, which may throw, allocate or block. If it
    /// throws, the stack is unwound to the `catch` block for the exception.
    #[inline(always)]
    pub fn with_env(self, body: impl FnOnce(Env) -> Result<LoopControl>) -> LoopControl {
        self.publish();
        // SAFETY: a machine belongs to the calling thread, and its position has been published.
        unsafe {
            Env::enter(self.thread(), |env| {
                body(env).unwrap_or_else(|_| unwind::to_handler(self, env))
            })
        }
    }

    /// Returns the id of the class of `object`.
    ///
    /// # Safety
    /// `object` must be live, as it is if it was read from a register since the last safepoint.
    #[inline(always)]
    pub unsafe fn class_id(self, object: ObjRef) -> ClassId {
        // SAFETY: the caller promises that the object is live.
        ClassId::from_bits(unsafe { self.memory.shape_word(object) })
    }

    /// Returns the class of `object`.
    ///
    /// # Safety
    /// `object` must be live, as it is if it was read from a register since the last safepoint.
    #[inline(always)]
    pub unsafe fn class_of(self, object: ObjRef) -> ClassRef {
        // SAFETY: the caller promises a live object, whose header holds the id of its class.
        unsafe { self.class(self.class_id(object)) }
    }

    /// Returns the class that linking has put in the 32-bit operand of the current slot.
    #[inline(always)]
    pub fn class_operand(self) -> ClassRef {
        // SAFETY: a handler that takes a class runs only after linking has written the class's id.
        unsafe { self.class(ClassId::from_bits(self.long_operand())) }
    }

    /// Returns the method that linking has put in the second slot of the current call.
    #[inline(always)]
    pub fn method_operand(self) -> &'static Method {
        // SAFETY: a handler that takes a method runs only after linking has written its id.
        unsafe { self.callee(MethodId::from_bits(self.advance().long_operand())) }
    }

    /// Returns the class that has this id.
    ///
    /// # Safety
    /// `id` must be that of a class of this VM.
    #[inline(always)]
    pub unsafe fn class(self, id: ClassId) -> ClassRef {
        // SAFETY: the caller promises that the id is that of a class in this memory.
        unsafe { ClassRef::from_id(self.memory, id) }
    }

    /// Returns the method that has this id.
    ///
    /// # Safety
    /// `id` must be that of a method of this VM.
    #[inline(always)]
    pub unsafe fn callee(self, id: MethodId) -> &'static Method {
        // SAFETY: the caller promises that the id is that of a method in this memory.
        unsafe { Method::from_id(self.memory, id) }
    }

    /// Makes a handle for `object`.
    ///
    /// # Safety
    /// `object` must be live, as it is if it was read from a register since the last safepoint.
    pub unsafe fn handle<'e>(self, env: Env<'e>, object: ObjRef) -> Obj<'e> {
        // SAFETY: the caller promises that the object is live.
        unsafe { env.local(object) }
    }

    /// Makes a handle for the object in the register that `operand` names. Returns `None` if the
    /// register holds null.
    #[inline(always)]
    pub fn handle_in<'e>(self, env: Env<'e>, operand: Operand) -> Option<Obj<'e>> {
        let object = self.object(operand)?;
        // SAFETY: the collector keeps alive the object in a register that an instruction reads.
        Some(unsafe { self.handle(env, object) })
    }

    /// Returns the method that is running.
    #[inline(always)]
    pub fn method(self) -> &'static Method {
        // SAFETY: the frame is live. Only a boundary frame has no method, and the one handler that
        // runs in such a frame does nothing but end the outer loop.
        unsafe { self.fp.header().method.unwrap_unchecked() }
    }

    /// Returns the translated code of the method that is running.
    pub fn code(self) -> &'static Code {
        self.method()
            .code()
            .expect("a running method is translated")
    }

    /// Returns the offset of the dex instruction from which the current slot was made.
    pub fn pc(self) -> DexPc {
        self.code()
            .site(self.ip)
            .expect("a handler runs in translated code")
            .pc
    }

    /// Decodes the dex instruction from which the current slot was made.
    pub fn instruction(self) -> Instruction {
        self.code().instruction(self.pc())
    }
}

/// Makes the only value of a closure type that captures no data.
///
/// # Safety
/// A value of `F` must have existed, which proves that the type is inhabited.
#[inline(always)]
unsafe fn closure_from_type<F: Copy>() -> F {
    const { assert!(size_of::<F>() == 0, "a handler captures no data") };
    // SAFETY: the type has no bytes, is inhabited, and may be copied.
    unsafe { std::mem::zeroed() }
}

/// The [`Handler`] that runs the closure `F`.
///
/// # Safety
/// The arguments must meet the three conditions that [`Machine`] lists.
unsafe fn enter<F: Fn(Machine) -> LoopControl + Copy, const ACCUMULATED: Operand>(
    ip: Ip,
    fp: Fp,
    memory: Memory,
    acc: u64,
    thread: *const CurrentThread,
    float_acc: f64,
) -> LoopControl {
    // SAFETY: the caller passes the fields of a machine, and `handler_of` was given an `F`.
    unsafe {
        let m = Machine::new(
            Position { fp, ip },
            memory,
            acc,
            thread,
            float_acc,
            ACCUMULATED,
        );
        closure_from_type::<F>()(m)
    }
}

/// The [`Handler`] that runs the slow path `F`.
///
/// # Safety
/// The arguments must meet the three conditions that [`Machine`] lists.
#[cold]
#[inline(never)]
unsafe fn enter_slow<F: Fn(Machine, Env) -> Result<Machine> + Copy>(
    ip: Ip,
    fp: Fp,
    memory: Memory,
    acc: u64,
    thread: *const CurrentThread,
    float_acc: f64,
) -> LoopControl {
    // SAFETY: the caller passes the fields of a machine, and `Machine::slow` was given an `F`.
    unsafe {
        let m = Machine::new(
            Position { fp, ip },
            memory,
            acc,
            thread,
            float_acc,
            NO_OPERAND,
        );
        run_slow(m, |m, env| closure_from_type::<F>()(m, env))
    }
}

/// The part of [`enter_slow`] that all slow paths share. It is not generic, to keep the code small.
#[inline(never)]
fn run_slow(m: Machine, path: fn(Machine, Env) -> Result<Machine>) -> LoopControl {
    m.with_env(|env| path(m, env).map(Machine::resume))
}

/// Returns the handler that runs `body`, and that reads the operand `ACCUMULATED` from an
/// accumulator.
pub(super) const fn handler_of<const ACCUMULATED: Operand, F: Fn(Machine) -> LoopControl + Copy>(
    _body: F,
) -> Handler {
    enter::<F, ACCUMULATED>
}

/// Makes a [`Handler`] from a closure, which may capture only other closures that capture no data.
///
/// `handler!(accumulated, [B, C], |m| ...)` compiles three forms of the closure: one that reads `B`
/// from an accumulator, one that reads `C` from it, and one that reads neither. It returns the form
/// that `accumulated` asks for.
macro_rules! handler {
    (|$m:ident| $body:expr) => {
        $crate::interp::machine::handler_of::<{ $crate::interp::code::NO_OPERAND }, _>(
            #[inline(always)]
            move |$m: $crate::interp::machine::Machine| $body,
        )
    };
    ($accumulated:expr, [$($operand:ident),+], |$m:ident| $body:expr) => {
        match $accumulated {
            $($operand => $crate::interp::machine::handler_of::<$operand, _>(
                #[inline(always)]
                move |$m: $crate::interp::machine::Machine| $body,
            ),)+
            _ => handler!(|$m| $body),
        }
    };
}

pub(super) use handler;
