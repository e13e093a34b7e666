//! Entry stubs: where a call goes when the method has no translated code to go to.
//!
//! A stub's frame holds nothing but the arguments, which lie where the caller put them.

use vm_dex::{AccessFlags, Shorty};
use vm_heap::ObjRef;

use super::code::Insn;
use super::handlers::call::{push_frame, return_value};
use super::machine::{Flow, Machine, Word, handler};
use super::probe::PROBED;
use super::translate::translate;
use crate::meta::Method;
use crate::runtime::{
    Arguments, CurrentThread, Env, Probes, RawNative, Result, Returned, Thrown, errors,
};
use crate::thread::{Fp, Ip, MAX_ARGUMENTS, Position};

/// Every method's entry until its first call.
pub(crate) static FIRST_CALL: Insn = Insn::new(handler!(|m| m.slow(first_call)), [0; 4]);
static NATIVE: Insn = Insn::new(handler!(|m| native(m, |bits| bits as i32)), [0; 4]);
static WIDE_NATIVE: Insn = Insn::new(handler!(|m| native(m, |bits| bits as i64)), [0; 4]);

/// A frame that suits any arguments, so that loading a class need not look at its methods' signatures.
pub(crate) const fn first_frame_bytes() -> u32 {
    4 * MAX_ARGUMENTS as u32
}

/// Prepares the method, then makes the call again with a frame of the right size.
fn first_call(m: Machine, env: Env) -> Result<Machine> {
    let (method, header) = (m.method(), m.fp.header());
    method.prepare(env)?;
    let caller = m.in_frame(Position {
        fp: header.caller,
        ip: header.return_ip,
    });
    push_frame(caller, method, header.return_ip).ok_or_else(|| env.throw_stack_overflow())
}

impl Method {
    /// Binds the method's native or intrinsic, or else verifies and translates its code. Does nothing a second time.
    pub fn prepare(&'static self, env: Env) -> Result<()> {
        if self.entry().0 != Ip::to(&FIRST_CALL) {
            return Ok(());
        }
        let unless_probed = |entry| {
            if env.vm().probes().contains(Probes::CALLS) {
                &PROBED
            } else {
                entry
            }
        };
        if let Some(native) = env.vm().natives.find(env, self)? {
            self.set_native(native, unless_probed(self.native_stub()));
            return Ok(());
        }
        if self.flags().contains(AccessFlags::NATIVE) {
            return Err(env.throw(
                errors::UNSATISFIED_LINK,
                format_args!("No implementation found for {self}"),
            ));
        }
        if self.is_abstract() {
            return Err(env.throw(
                errors::ABSTRACT_METHOD,
                format_args!("abstract method \"{self}\""),
            ));
        }
        let (item, deferred) = self.verify(env)?;
        let translated = translate(item, deferred).map_err(|error| self.reject(env, &error))?;
        translated.switch_probes(env.vm().probes(), true);
        let code = self.install_code(translated);
        let is_born_hot = env
            .vm()
            .compiler()
            .is_some_and(|compiler| compiler.hot_samples() == 0);
        self.set_entry(
            unless_probed(if is_born_hot {
                &super::compiled::HOT
            } else {
                &code.insns[0]
            }),
            4 * u32::from(code.item.registers),
        );
        Ok(())
    }

    /// Makes calls of this method run `native`, in place of its code if it has any.
    pub fn bind_native(&self, native: RawNative) {
        self.set_native(native, self.native_stub());
    }

    pub(super) fn native_stub(&self) -> &'static Insn {
        if matches!(self.return_shorty(), Shorty::Long | Shorty::Double) {
            &WIDE_NATIVE
        } else {
            &NATIVE
        }
    }
}

#[inline(always)]
pub(super) fn is_native_stub(entry: Ip) -> bool {
    entry == Ip::to(&NATIVE) || entry == Ip::to(&WIDE_NATIVE)
}

#[inline(always)]
fn native<T: Word>(m: Machine, result: impl Fn(u64) -> T) -> Flow {
    m.publish();
    let bits = call_native(m.thread(), m.method(), m.fp);
    if m.thread().exception.get().is_some() {
        return m.slow(|_, _| Err(Thrown::pending()));
    }
    return_value(m, result(bits))
}

#[inline(never)]
pub(super) fn call_native(thread: &CurrentThread, method: &'static Method, frame: Fp) -> u64 {
    let call = |env: Env| {
        // A loop of long intrinsics would otherwise be slow to use up its ticks.
        thread.poll();
        if method.flags().contains(AccessFlags::SYNCHRONIZED) && method.is_native() {
            return call_synchronized(env, method, frame);
        }
        run_bound(env, method, frame)
    };
    // SAFETY: handlers run on their own thread.
    unsafe { Env::enter(thread, call) }.unwrap_or(0)
}

#[cold]
fn call_synchronized(env: Env, method: &'static Method, frame: Fp) -> Result<u64> {
    let receiver = if method.is_static() {
        None
    } else {
        frame.get::<Option<ObjRef>>(0)
    };
    // SAFETY: the native's frame keeps its receiver alive.
    let lock = match receiver.map(|receiver| unsafe { env.local(receiver) }) {
        Some(receiver) => receiver,
        None => method.class().mirror(env)?,
    };
    lock.lock();
    let result = run_bound(env, method, frame);
    lock.unlock().and(result)
}

#[inline(always)]
fn run_bound(env: Env, method: &'static Method, frame: Fp) -> Result<u64> {
    let native = method
        .native()
        .expect("a native stub is the entry only once a function is bound");
    // SAFETY: a native's frame is exactly its arguments, and the walk of that frame keeps them alive.
    let arguments = unsafe { Arguments::new(method, frame.register(0)) };
    native(env, arguments).map(Returned::bits)
}
