//! The interpreter's registers, and how control passes from one handler to the next.
//!
//! A handler is a closure over [`Machine`] that captures nothing but other such closures. [`enter`] turns it into a
//! function whose arguments are the machine's fields, so that they stay in machine registers across a tail call.
//!
//! The compiler makes that call a jump only if the handler has nothing to drop and lets no local's address escape. So
//! whatever is more than a few instructions goes through [`Machine::slow`], which returns to the outer loop. So does
//! every expiry of the tick counter, which bounds the damage should a jump turn into a call.

use vm_dex::{DexPc, Instruction, Kind, Num};
use vm_heap::{Memory, ObjRef};

use super::code::{Code, NO_OPERAND, Operand};
use super::unwind;
use crate::meta::{ClassId, ClassRef, Method, MethodId};
use crate::runtime::{CurrentThread, Env, Obj, Result};
use crate::thread::{Fp, Ip, Position, Saved};

/// The accumulator is fourth because x86-64 passes that argument in the register that shifts take their count from.
pub(super) type Handler = unsafe fn(Ip, Fp, Memory, u64, *const CurrentThread, f64) -> Flow;

/// Why control has come back to the outer loop.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Flow {
    /// Go on from `Thread::saved`.
    Resume,
    /// The method that the loop was started for has returned, or thrown.
    Finished,
}

/// The state of the running method.
///
/// One exists only inside a handler, on the thread that it names, at an instruction of verified code. That is what
/// makes its methods safe: an operand names a register of the frame, holding the type that the handler expects.
///
/// A result goes both to its register and to an accumulator, from which the next instructions may read it without
/// waiting for the store. Since the register is always written, no root lives in an accumulator alone.
#[derive(Clone, Copy)]
pub(super) struct Machine {
    pub ip: Ip,
    pub fp: Fp,
    pub memory: Memory,
    acc: u64,
    thread: *const CurrentThread,
    float_acc: f64,
    /// The operand that an accumulator holds: a constant in each handler, so testing it costs nothing.
    accumulated: Operand,
}

/// How a handler reads an operand or writes a result. Only a `Double` uses the floating-point accumulator.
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

/// A type that registers hold.
pub(super) trait Word: Copy {
    fn from_accumulator(m: &Machine) -> Self;
    fn accumulate(self, m: &mut Machine);
}

macro_rules! words {
    ($($type:ty: $field:ident, $from:expr, $into:expr;)*) => {$(
        impl Word for $type {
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

words! {
    i32: acc, |bits| bits as i32, |value| u64::from(value as u32);
    i64: acc, |bits| bits as i64, |value| value as u64;
    f32: acc, |bits| f32::from_bits(bits as u32), |value: f32| u64::from(value.to_bits());
    f64: float_acc, |value| value, |value| value;
    Option<ObjRef>: acc, |bits| ObjRef::from_bits(bits as u32), |value| u64::from(ObjRef::to_bits(value));
}

impl Machine {
    #[inline(always)]
    pub fn thread<'t>(self) -> &'t CurrentThread {
        // SAFETY: a thread outlives the handlers that it runs.
        unsafe { &*self.thread }
    }

    /// The register that an operand names.
    #[inline(always)]
    pub fn get<T: Word>(self, operand: Operand) -> T {
        self.get_as(operand, self.ip.operand(operand) as isize)
    }

    /// Register `index`, which the translator counted as `operand`.
    #[inline(always)]
    pub fn get_as<T: Word>(self, operand: Operand, index: isize) -> T {
        if operand == self.accumulated {
            T::from_accumulator(&self)
        } else {
            self.fp.get(index)
        }
    }

    #[inline(always)]
    pub fn object(self, operand: Operand) -> Option<ObjRef> {
        self.get(operand)
    }

    #[inline(always)]
    pub fn set<T: Word>(self, operand: Operand, value: T) -> Machine {
        self.set_register(self.ip.operand(operand) as isize, value)
    }

    #[inline(always)]
    pub fn set_register<T: Word>(mut self, index: isize, value: T) -> Machine {
        self.fp.set(index, value);
        value.accumulate(&mut self);
        self
    }

    #[inline(always)]
    pub fn at(self, ip: Ip) -> Machine {
        Machine { ip, ..self }
    }

    #[inline(always)]
    pub fn in_frame(self, Position { fp, ip }: Position) -> Machine {
        Machine { fp, ip, ..self }
    }

    #[inline(always)]
    pub fn advance(self) -> Machine {
        self.at(self.ip.plus(1))
    }

    /// Runs the next slot.
    #[inline(always)]
    pub fn next(self) -> Flow {
        self.advance().dispatch()
    }

    /// Runs the slot at `ip`.
    #[inline(always)]
    pub fn dispatch(self) -> Flow {
        if cfg!(tail_calls) {
            self.jump(self.ip.handler())
        } else {
            self.resume_with(self.ip.handler())
        }
    }

    /// Runs the slot at `ip`, which a call or a backward branch has reached. Every so often, that is a safepoint.
    #[inline(always)]
    pub fn tick(self) -> Flow {
        let ticks = &self.thread().ticks;
        ticks.set(ticks.get().wrapping_sub(1));
        if ticks.get() < 0 {
            self.slow(super::run::ticks_expired)
        } else {
            self.dispatch()
        }
    }

    #[inline(always)]
    pub fn jump(self, handler: Handler) -> Flow {
        // SAFETY: these are the fields of a machine, and the handler is the one for `ip`.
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

    /// Has the outer loop run `handler` on the slot at `ip`.
    #[inline(always)]
    pub fn resume_with(self, handler: Handler) -> Flow {
        let position = Position {
            fp: self.fp,
            ip: self.ip,
        };
        self.thread().saved.set(Saved {
            handler: handler as *const (),
            position,
            acc: self.acc,
            float_acc: self.float_acc,
        });
        Flow::Resume
    }

    /// Makes this frame and slot the top of the stack, as whatever may throw, allocate or block needs.
    #[inline(always)]
    pub fn publish(self) {
        self.thread().stack.top.set(Position {
            fp: self.fp,
            ip: self.ip,
        });
    }

    /// Leaves the fast path for `path`, which may do anything, and yields the machine to go on with or an exception.
    #[inline(always)]
    pub fn slow<F: Fn(Machine, Env) -> Result<Machine> + Copy>(self, _path: F) -> Flow {
        self.jump(enter_slow::<F>)
    }

    /// Publishes the position and runs `body`, which may do anything. An exception goes to its handler.
    #[inline(always)]
    pub fn with_env(self, body: impl FnOnce(Env) -> Result<Flow>) -> Flow {
        self.publish();
        // SAFETY: a machine is on its own thread.
        unsafe {
            Env::enter(self.thread(), |env| {
                body(env).unwrap_or_else(|_| unwind::to_handler(self, env))
            })
        }
    }

    #[inline(always)]
    pub fn class_id(self, object: ObjRef) -> ClassId {
        // SAFETY: the object came from a register.
        ClassId::from_bits(unsafe { self.memory.shape_word(object) })
    }

    #[inline(always)]
    pub fn class_of(self, object: ObjRef) -> ClassRef {
        self.class(self.class_id(object))
    }

    #[inline(always)]
    pub fn class(self, id: ClassId) -> ClassRef {
        // SAFETY: handlers get class ids from headers and from linked operands.
        unsafe { ClassRef::from_id(self.memory, id) }
    }

    #[inline(always)]
    pub fn callee(self, id: MethodId) -> &'static Method {
        // SAFETY: handlers get method ids from linked operands and caches.
        unsafe { Method::from_id(self.memory, id) }
    }

    /// A handle for an object in a register.
    pub fn handle<'e>(self, env: Env<'e>, object: ObjRef) -> Obj<'e> {
        // SAFETY: a register that an instruction reads is live, so its object is too.
        unsafe { env.local(object) }
    }

    #[inline(always)]
    pub fn method(self) -> &'static Method {
        // SAFETY: handlers that ask run in a method's frame, not in a boundary.
        unsafe { self.fp.header().method.unwrap_unchecked() }
    }

    pub fn code(self) -> &'static Code {
        self.method()
            .code()
            .expect("a running method is translated")
    }

    pub fn pc(self) -> DexPc {
        self.code()
            .site(self.ip)
            .expect("a handler runs in translated code")
            .pc
    }

    /// The dex instruction that this slot was made from.
    pub fn instruction(self) -> Instruction {
        self.code().instruction(self.pc())
    }
}

/// The value of a closure type that has no data.
#[inline(always)]
fn conjure<F: Copy>() -> F {
    const { assert!(size_of::<F>() == 0, "a handler captures no data") };
    // SAFETY: the type has no bytes, and whoever named it had a value of it.
    unsafe { std::mem::zeroed() }
}

/// # Safety
/// The arguments must be the fields of a [`Machine`].
unsafe fn enter<F: Fn(Machine) -> Flow + Copy, const ACCUMULATED: Operand>(
    ip: Ip,
    fp: Fp,
    memory: Memory,
    acc: u64,
    thread: *const CurrentThread,
    float_acc: f64,
) -> Flow {
    conjure::<F>()(Machine {
        ip,
        fp,
        memory,
        acc,
        thread,
        float_acc,
        accumulated: ACCUMULATED,
    })
}

/// # Safety
/// The arguments must be the fields of a [`Machine`].
#[cold]
#[inline(never)]
unsafe fn enter_slow<F: Fn(Machine, Env) -> Result<Machine> + Copy>(
    ip: Ip,
    fp: Fp,
    memory: Memory,
    acc: u64,
    thread: *const CurrentThread,
    float_acc: f64,
) -> Flow {
    run_slow(
        Machine {
            ip,
            fp,
            memory,
            acc,
            thread,
            float_acc,
            accumulated: NO_OPERAND,
        },
        |m, env| conjure::<F>()(m, env),
    )
}

#[inline(never)]
fn run_slow(m: Machine, path: fn(Machine, Env) -> Result<Machine>) -> Flow {
    m.with_env(|env| path(m, env).map(|m| m.resume_with(m.ip.handler())))
}

/// The handler that runs `body`, reading operand `ACCUMULATED` from an accumulator.
pub(super) const fn handler_of<const ACCUMULATED: Operand, F: Fn(Machine) -> Flow + Copy>(
    _body: F,
) -> Handler {
    enter::<F, ACCUMULATED>
}

/// Makes a handler of a closure. Given `accumulated` and a list of operands, it makes one for each operand in the
/// list and one for none, and yields the one that fits.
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
