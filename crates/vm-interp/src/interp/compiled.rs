//! Passing between the interpreter and compiled code, in both directions.

use std::cell::Cell;
use std::sync::atomic::Ordering;

use vm_dex::{DexPc, Kind, Reg};
use vm_heap::ObjRef;

use super::code::Insn;
use super::entry::{call_native, is_native_stub};
use super::handlers::call::return_value;
use super::machine::{Flow, Machine, handler};
use super::run::{Boundary, run};
use crate::meta::Method;
use crate::runtime::{CurrentThread, Env, Obj, Result, Thrown};
use crate::thread::{DISCARD_REGISTER, Fp, HEADER_BYTES, Ip, Position, Saved};
use crate::tiering::{Compiler, LastJavaFrame, MAX_DEOPTIMIZED_BYTES, Outcome};

/// The entry of a method that has compiled code.
static COMPILED: Insn = Insn::new(handler!(|m| call_compiled(m)), [0; 4]);
/// The entry of a hot method until its next call.
pub(super) static HOT: Insn = Insn::new(handler!(|m| m.slow(hot_call)), [0; 4]);
/// Where an entry frame stands while its compiled code runs.
pub(crate) static ENTRY_FRAME: Insn = Insn::data(0, [0; 4]);
static LOOP: Insn = Insn::new(handler!(|m| finish_compiled(m)), [0; 4]);
/// Where a deoptimised frame goes on if it is to handle the pending exception.
static UNWIND: Insn = Insn::new(handler!(|m| m.slow(|_, _| Err(Thrown::pending()))), [0; 4]);

/// In place of an exception: the entry frame's frame has been deoptimised, and the interpreter goes on from `Thread::saved`.
const RESUMED: u64 = 1;
/// The interpreter runs so many slots in less time than it takes to pass into compiled code.
const TINY_METHOD: usize = 5;

impl Method {
    /// Its frame keeps its size, whichever entry it has.
    pub(crate) fn enter_best_code(&self) {
        if let Some(code) = self.code().filter(|_| self.native().is_none()) {
            let is_worthwhile = self.compiled().is_some() && code.insns.len() > TINY_METHOD;
            self.redirect(if is_worthwhile {
                &COMPILED
            } else {
                &code.insns[0]
            });
        }
    }
}

/// Takes a sample, at a method's entry or at the target of a backward branch.
pub(super) fn sample(m: Machine, env: Env, compiler: &'static dyn Compiler) -> Result<Machine> {
    let method = m.method();
    let Some((code, site)) = method
        .code()
        .and_then(|code| Some((code, code.site(m.ip)?)))
    else {
        return Ok(m);
    };
    if method.add_sample() < compiler.hot_samples() {
        return Ok(m);
    }
    // A `nop` has no slot, so the first slot may also be that of a loop which starts behind one.
    if site.pc == 0 && !code.starts_with_loop {
        return hot_call(m, env);
    }
    if method.compiled().is_none() && method.native().is_none() {
        method.redirect(&HOT);
    }
    let entry = compiler
        .hot_loop(env, method, site.pc)
        .filter(|_| has_room(env.thread(), m.fp));
    Ok(entry.map_or(m, |entry| {
        env.thread().arguments[1].set(entry.into());
        m.at(Ip::to(&LOOP))
    }))
}

fn hot_call(m: Machine, env: Env) -> Result<Machine> {
    let method = m.method();
    if let (None, Some(compiler)) = (method.compiled(), env.vm().compiler()) {
        compiler.hot_call(env, method);
    }
    method.enter_best_code();
    Ok(m.at(if method.compiled().is_some() {
        Ip::to(&COMPILED)
    } else {
        m.code().at(0)
    }))
}

#[inline(always)]
fn call_compiled(m: Machine) -> Flow {
    // Each passage takes native stack, of which a recursion in the interpreter needs none.
    match m.method().compiled() {
        Some(entry) if has_room(m.thread(), m.fp) => {
            let is_wide = pass_arguments(m.thread(), m.method(), m.fp);
            run_compiled(m, entry.into(), is_wide)
        }
        _ => m.slow(|m, _| Ok(m.at(m.code().at(0)))),
    }
}

/// Whether both stacks have room for compiled code under this entry frame. The interpreter's stack must be able to take the
/// frames of any deoptimisation, because their handlers could not run if they did not fit.
#[inline(never)]
fn has_room(thread: &CurrentThread, entry_frame: Fp) -> bool {
    thread.stack.has_room_to_compile()
        && thread
            .stack
            .has_room_for(entry_frame.callee(MAX_DEOPTIMIZED_BYTES))
}

/// Returns whether the method's result is wide.
#[inline(never)]
fn pass_arguments(thread: &CurrentThread, method: &Method, frame: Fp) -> bool {
    let convention = method.convention();
    let mut register = frame.header().caller.outgoing(convention.slots());
    for (is_wide, argument) in convention.widths(method).zip(&thread.arguments) {
        argument.set(if is_wide {
            register.get(0)
        } else {
            register.get::<u32>(0).into()
        });
        register = register.above(1 + usize::from(is_wide));
    }
    convention.returns_wide()
}

#[inline(always)]
fn finish_compiled(m: Machine) -> Flow {
    let arguments = &m.thread().arguments;
    arguments[0].set(m.fp.register(0).addr() as u64);
    run_compiled(
        m,
        arguments[1].get(),
        m.method().convention().returns_wide(),
    )
}

#[inline(always)]
fn run_compiled(m: Machine, entry: u64, is_wide: bool) -> Flow {
    m.at(Ip::to(&ENTRY_FRAME)).publish();
    let outcome = enter(m.thread(), entry);
    match outcome.exception {
        0 if is_wide => return_value(m, outcome.result as i64),
        0 => return_value(m, outcome.result as i32),
        RESUMED => Flow::Resume,
        exception => {
            m.thread()
                .exception
                .set(ObjRef::from_bits(exception as u32));
            m.in_frame(m.fp.caller())
                .slow(|_, _| Err(Thrown::pending()))
        }
    }
}

#[inline(never)]
fn enter(thread: &CurrentThread, entry: u64) -> Outcome {
    // SAFETY: there is compiled code only if there is a compiler, and the callers have written the code's arguments.
    unsafe { thread.vm.compiler().unwrap_unchecked().enter()(thread, entry) }
}

impl CurrentThread {
    /// # Safety
    /// This must be the calling thread, with compiled code innermost, and `last Java frame` that code's.
    #[inline]
    pub unsafe fn set_last_java_frame(&self, last_frame: LastJavaFrame) {
        self.stack
            .top
            .get()
            .fp
            .set(DISCARD_REGISTER.into(), last_frame.0);
    }

    /// Runs a method that has no compiled code.
    ///
    /// # Safety
    /// The last Java frame must be set, and the argument area must hold the method's arguments.
    #[inline]
    pub unsafe fn call_from_compiled(&self, method: &'static Method) -> Outcome {
        let convention = method.convention();
        let write_arguments = |mut register: Fp| {
            for (is_wide, argument) in convention
                .widths(method)
                .zip(self.arguments.iter().map(Cell::get))
            {
                if is_wide {
                    register.set(0, argument)
                } else {
                    register.set(0, argument as u32)
                }
                register = register.above(1 + usize::from(is_wide));
            }
        };
        // SAFETY: by the contract.
        let result = unsafe {
            match self.frame_for_native(method, convention.slots()) {
                Some(frame) => {
                    write_arguments(frame.fp);
                    self.stack.top.set(frame);
                    let bits = call_native(self, method, frame.fp);
                    self.stack.top.set(frame.fp.caller());
                    bits
                }
                None => super::run::call(self, method, convention.slots(), write_arguments),
            }
        };
        self.outcome(if convention.returns_wide() {
            result
        } else {
            u64::from(result as u32)
        })
    }
}

impl CurrentThread {
    /// A native needs neither a boundary nor the interpreter's loop.
    #[inline(always)]
    fn frame_for_native(&self, method: &'static Method, slots: usize) -> Option<Position> {
        let (entry_frame, ip) = (self.stack.top.get(), method.entry().0);
        let fp = entry_frame.fp.callee(4 * slots);
        (is_native_stub(ip) && self.stack.has_room_for(fp)).then(|| {
            fp.set_header(Some(method), entry_frame.fp, entry_frame.ip);
            Position { fp, ip }
        })
    }
}

/// An interpreted frame that compiled code has stood for.
pub struct DeoptimizedFrame {
    method: &'static Method,
    pc: DexPc,
    registers: Vec<u32>,
}

impl DeoptimizedFrame {
    /// How much of the interpreter's stack a frame with this many registers takes.
    pub fn bytes_for(registers: u16) -> usize {
        HEADER_BYTES + 4 * usize::from(registers)
    }

    /// Its registers are all zero. In each frame but the innermost, `pc` is that of a call in progress.
    pub fn new(method: &'static Method, pc: DexPc) -> DeoptimizedFrame {
        DeoptimizedFrame {
            method,
            pc,
            registers: vec![0; method.code().map_or(0, |code| code.item.registers.into())],
        }
    }

    pub fn set(&mut self, register: Reg, kind: Kind, bits: u64) {
        let halves = [bits as u32, (bits >> 32) as u32];
        self.registers[register.into()..][..kind.width().into()]
            .copy_from_slice(&halves[..kind.width().into()]);
    }
}

impl Env<'_> {
    /// Has the interpreter finish the frames, which are outermost first: from the last one's instruction, or by
    /// handling `exception` there. With `in_place` they replace the entry frame, and run once the code has returned this
    /// outcome; otherwise they run now.
    ///
    /// # Safety
    /// Each frame must have all its live registers, and the last Java frame must be that of the frames' callers. Together the
    /// frames may take at most [`MAX_DEOPTIMIZED_BYTES`]. No handle of this scope may be used afterwards.
    pub unsafe fn resume(
        self,
        frames: &[DeoptimizedFrame],
        exception: Option<Obj>,
        in_place: bool,
    ) -> Outcome {
        let (thread, stack) = (self.thread(), &self.thread().stack);
        let entry_frame = stack.top.get();
        let boundary = (!in_place).then(|| Boundary::below(entry_frame));
        let mut position = boundary.map_or_else(|| entry_frame.fp.caller(), Boundary::position);
        let innermost = frames.iter().fold(position.fp, |fp, frame| {
            fp.callee(4 * frame.registers.len())
        });
        assert!(
            stack.has_room_for(innermost),
            "compiled code is entered only with room to deoptimise"
        );
        let mut site = None;
        for (depth, frame) in frames.iter().enumerate() {
            let (fp, code) = (
                position.fp.callee(4 * frame.registers.len()),
                frame.method.code().expect("it has run"),
            );
            fp.set_header(Some(frame.method), position.fp, position.ip);
            (0..)
                .zip(&frame.registers)
                .for_each(|(index, &bits)| fp.set(index, bits));
            let slot = code.slot_at(frame.pc) + usize::from(depth + 1 < frames.len());
            (position, site) = (
                Position {
                    fp,
                    ip: code.at(slot),
                },
                Some(code.sites[slot]),
            );
        }
        let site = site.expect("there is a frame");
        let (acc, float_acc) = (
            position.fp.get(site.integer as isize),
            position.fp.get(site.double as isize),
        );
        thread.exception.set(exception.map(Obj::raw));
        let next = if exception.is_some() {
            Ip::to(&UNWIND)
        } else {
            position.ip
        };
        let handler = next.handler() as *const ();
        let saved = Saved {
            handler,
            position,
            acc,
            float_acc,
        };
        let Some(boundary) = boundary else {
            thread.saved.set(saved);
            return Outcome {
                result: 0,
                exception: RESUMED,
            };
        };
        // SAFETY: by the contract. The frames have the objects now, and may well drop them.
        unsafe { self.forget_handles() };
        run(thread, saved);
        let result = boundary.leave(thread);
        thread.outcome(if frames[0].method.convention().returns_wide() {
            result
        } else {
            u64::from(result as u32)
        })
    }
}

impl Method {
    /// Sends all further calls to compiled code.
    ///
    /// # Safety
    /// `entry` must be that of code compiled from this method.
    pub unsafe fn set_compiled(&self, entry: u32) {
        self.tiering.compiled.store(entry, Ordering::Release);
        self.enter_best_code();
    }
}
