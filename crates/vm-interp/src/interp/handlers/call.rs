//! Calls and returns. [`Insn`](crate::interp::code::Insn) describes a call's two slots.
//!
//! A call includes its `move-result`: the callee's return writes the caller's register.

use std::sync::atomic::{Ordering, fence};

use vm_dex::Args;
use vm_heap::ObjRef;

use super::fault;
use crate::interp::code::{A, B, Operand};
use crate::interp::link;
use crate::interp::machine::{Flow, Handler, Machine, Word, handler};
use crate::invoke::VariableSite;
use crate::meta::{Method, MethodId};
use crate::runtime::{Env, Result};
use crate::thread::{Fp, Ip, Position};

/// How a call names its argument registers.
trait ArgumentList {
    fn count(ip: Ip) -> usize;

    /// Copies the arguments to the callee's frame, leaving room for `extra` more after them.
    fn pass(m: Machine, extra: usize);
}

/// Four in the first slot, and the fifth in the second.
struct Listed<const COUNT: usize>;

impl<const COUNT: usize> ArgumentList for Listed<COUNT> {
    #[inline(always)]
    fn count(_: Ip) -> usize {
        COUNT
    }

    #[inline(always)]
    fn pass(m: Machine, extra: usize) {
        let outgoing = m.fp.outgoing(COUNT + extra);
        macro_rules! pass {
            ($($index:literal => $register:expr),*) => {$(
                if $index < COUNT {
                    outgoing.set($index, m.fp.get::<u32>($register as isize));
                }
            )*};
        }
        let ip = m.ip;
        pass!(0 => ip.operand(0), 1 => ip.operand(1), 2 => ip.operand(2), 3 => ip.operand(3), 4 => ip.plus(1).operand(A));
    }
}

/// `B` registers, from `A` on.
struct Range;

impl ArgumentList for Range {
    #[inline(always)]
    fn count(ip: Ip) -> usize {
        ip.operand(B).into()
    }

    #[inline(always)]
    fn pass(m: Machine, extra: usize) {
        let (first, count) = (m.ip.operand(A) as isize, Range::count(m.ip));
        let outgoing = m.fp.outgoing(count + extra);
        for index in 0..count as isize {
            outgoing.set(index, m.fp.get::<u32>(first + index));
            // The copy is short: vectorising it, or calling `memcpy`, would cost more than it saves.
            std::hint::black_box(());
        }
    }
}

/// How a call finds its callee. *Cache* and *selector* are the two values in its second slot.
#[derive(Clone, Copy)]
pub enum Target {
    /// The selector is the method.
    Static,
    /// The selector is the method, and the receiver must not be null.
    Direct,
    /// The cache is the last receiver's class and its method. A miss links the call again.
    Cached,
    /// The selector is an index into the receiver's vtable.
    Virtual,
    /// The selector is an interface's method.
    Interface,
    /// The selector is a method that takes one more argument, which is the cache: a linked method handle or call site.
    WithAppendix,
    /// The same for a `VarHandle`, after trying the `VariableSite` in the upper half of the cache.
    Variable { is_wide: bool },
    /// `MethodHandle.invokeBasic`: the receiver's form has the method.
    InvokeBasic,
    /// `MethodHandle.linkToStatic` and `linkToSpecial`. The selector is a register that holds a `MemberName`.
    LinkToExact,
    /// `MethodHandle.linkToVirtual` and `linkToInterface`, which select by the receiver.
    LinkToSelected,
}

/// The first slot's operands, and the second slot's `A`. A short range becomes a list, which is quicker to copy.
pub fn argument_operands(arguments: Args) -> ([u16; 4], u16) {
    let register = |position| arguments.get(position).unwrap_or(0);
    match arguments.len() {
        ..=5 => (std::array::from_fn(register), register(4)),
        count => ([register(0), count as u16, 0, 0], 0),
    }
}

/// `count` is the number of argument registers.
pub fn invoke(target: Target, count: usize) -> Handler {
    match count {
        0 => invoke_with::<Listed<0>>(target),
        1 => invoke_with::<Listed<1>>(target),
        2 => invoke_with::<Listed<2>>(target),
        3 => invoke_with::<Listed<3>>(target),
        4 => invoke_with::<Listed<4>>(target),
        5 => invoke_with::<Listed<5>>(target),
        _ => invoke_with::<Range>(target),
    }
}

/// The receiver, or else leaves the handler with a `NullPointerException`.
macro_rules! receiver {
    ($m:ident) => {
        match $m.object(A) {
            Some(receiver) => receiver,
            None => return $m.slow(fault::null_pointer),
        }
    };
}

#[inline(always)]
fn selector(m: Machine) -> u32 {
    m.ip.plus(1).word()
}

fn invoke_with<L: ArgumentList>(target: Target) -> Handler {
    match target {
        Target::Static => handler!(|m| call::<L>(m, m.callee(m.ip.plus(1).method_id()))),
        Target::Direct => handler!(|m| {
            receiver!(m);
            call::<L>(m, m.callee(m.ip.plus(1).method_id()))
        }),
        Target::Cached => handler!(|m| {
            let (class, method) = unpack_cache(m.ip.plus(1).cache());
            if m.class_id(receiver!(m)).bits() != class {
                return m.jump(link::HANDLER);
            }
            call::<L>(m, m.callee(MethodId::from_bits(method)))
        }),
        Target::Virtual => handler!(|m| {
            // SAFETY: the verifier proved the receiver to be of a class whose vtable has this entry.
            call::<L>(m, unsafe {
                m.class_of(receiver!(m))
                    .vtable()
                    .get_unchecked(selector(m) as usize)
            })
        }),
        Target::Interface => handler!(|m| match m
            .class_of(receiver!(m))
            .cached_implementation(m.ip.plus(1).method_id())
        {
            Some(method) => call::<L>(m, m.callee(method)),
            None =>
                m.slow(|m, env| select_and_call::<L>(m, env, m.callee(m.ip.plus(1).method_id()))),
        }),
        Target::WithAppendix => handler!(|m| {
            L::pass(m, 1);
            enter_with_appendix(m)
        }),
        Target::Variable { is_wide: false } => {
            handler!(|m| access_variable::<L, _>(m, |bits| bits as i32))
        }
        Target::Variable { is_wide: true } => {
            handler!(|m| access_variable::<L, _>(m, |bits| bits as i64))
        }
        Target::InvokeBasic => handler!(|m| {
            // SAFETY: only the library makes this call, after checking the handle's type. Linking loaded the layout.
            call::<L>(m, unsafe {
                m.thread()
                    .vm
                    .handle_layout()
                    .entry_of(m.memory, receiver!(m))
            })
        }),
        Target::LinkToExact => handler!(|m| {
            let method = member_name_target(m);
            if !method.is_static() {
                receiver!(m);
            }
            call::<L>(m, method)
        }),
        Target::LinkToSelected => handler!(|m| {
            let (class, declared) = (m.class_of(receiver!(m)), member_name_target(m));
            let selected = match declared.vtable_index() {
                Some(index) => class.vtable().get(index).copied(),
                None => class
                    .cached_implementation(declared.id())
                    .map(|method| m.callee(method)),
            };
            match selected {
                Some(method) => call::<L>(m, method),
                None => m.slow(|m, env| select_and_call::<L>(m, env, member_name_target(m))),
            }
        }),
    }
}

#[inline(always)]
fn enter_with_appendix(m: Machine) -> Flow {
    m.fp.outgoing(1).set(0, m.ip.plus(1).cache() as u32);
    enter(m, m.callee(m.ip.plus(1).method_id()))
}

#[inline(always)]
fn access_variable<L: ArgumentList, T: Word>(m: Machine, result: impl Fn(u64) -> T) -> Flow {
    L::pass(m, 1);
    let site = m
        .memory
        .metadata(unpack_cache(m.ip.plus(1).cache()).1)
        .cast::<VariableSite>();
    // SAFETY: linking stored the word of the site that it planned for this call.
    match unsafe { (*site).access(m.memory, m.fp.outgoing(L::count(m.ip) + 1)) } {
        Some(bits) => deliver(m, result(bits)),
        None => enter_with_appendix(m),
    }
}

/// Goes on after a call that needed no frame.
#[inline(always)]
pub fn deliver<T: Word>(m: Machine, result: T) -> Flow {
    let m = m.advance();
    m.set_register(m.ip.operand(B) as i16 as isize, result)
        .next()
}

pub fn pack_cache(lower: u32, upper: u32) -> u64 {
    u64::from(lower) | u64::from(upper) << 32
}

#[inline(always)]
pub fn unpack_cache(cache: u64) -> (u32, u32) {
    (cache as u32, (cache >> 32) as u32)
}

#[inline(always)]
fn member_name_target(m: Machine) -> &'static Method {
    // SAFETY: only the library's lambda forms may call `linkTo...`, and they pass a resolved `MemberName`.
    unsafe {
        m.thread()
            .vm
            .handle_layout()
            .target_of(m.memory, m.fp.get::<ObjRef>(selector(m) as isize))
    }
}

fn select_and_call<L: ArgumentList>(
    m: Machine,
    env: Env,
    declared: &'static Method,
) -> Result<Machine> {
    let receiver = m.object(A).expect("the fast path checked it");
    let method = m.class_of(receiver).select(env, declared)?;
    L::pass(m, 0);
    push_frame(m, method, m.ip.plus(1)).ok_or_else(|| env.throw_stack_overflow())
}

#[inline(always)]
fn call<L: ArgumentList>(m: Machine, method: &'static Method) -> Flow {
    L::pass(m, 0);
    enter(m, method)
}

#[inline(always)]
fn enter(m: Machine, method: &'static Method) -> Flow {
    match push_frame(m, method, m.ip.plus(1)) {
        Some(callee) => callee.tick(),
        None => m.slow(fault::stack_overflow),
    }
}

/// The machine at the entry of `method`, whose arguments are in place. `None`: the stack is full.
#[inline(always)]
pub fn push_frame(m: Machine, method: &'static Method, return_ip: Ip) -> Option<Machine> {
    let (ip, frame_bytes) = method.entry();
    let fp: Fp = m.fp.callee(frame_bytes);
    if !m.thread().stack.has_room_for(fp) {
        return None;
    }
    fp.set_header(Some(method), m.fp, return_ip);
    Some(m.in_frame(Position { fp, ip }))
}

/// A call of `Object.<init>`, which does nothing.
pub fn skip() -> Handler {
    handler!(|m| m.advance().next())
}

#[inline(always)]
fn pop_frame(m: Machine) -> Machine {
    let header = m.fp.header();
    m.in_frame(Position {
        fp: header.caller,
        ip: header.return_ip,
    })
}

#[inline(always)]
pub fn return_value<T: Word>(m: Machine, value: T) -> Flow {
    after_return(m, value).dispatch()
}

/// The machine at the caller's next instruction.
#[inline(always)]
pub fn after_return<T: Word>(m: Machine, value: T) -> Machine {
    let caller = pop_frame(m);
    caller
        .set_register(caller.ip.operand(B) as i16 as isize, value)
        .advance()
}

pub fn returning<T: Word>(accumulated: Operand) -> Handler {
    handler!(accumulated, [A], |m| return_value(m, m.get::<T>(A)))
}

pub fn return_void() -> Handler {
    handler!(|m| {
        // A constructor's final fields must be visible before its object is. Free on x86-64.
        fence(Ordering::Release);
        pop_frame(m).next()
    })
}
