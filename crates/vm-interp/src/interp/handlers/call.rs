//! The handlers for calls and returns.
//!
//! A call takes two *slots*, which are pre-decoded instructions. The first holds the handler and up
//! to four argument registers. The second is never run. It holds the fifth argument register in
//! `A`, the register for the result in `B`, and two values that depend on the [`Target`]: the
//! *selector*, which is its 32-bit operand, and the *cache*, which takes the place of its handler.
//!
//! A call copies its arguments to where the callee's frame will be, pushes that frame, and
//! dispatches to the callee's entry. It does not recurse on the native stack. A return pops the
//! frame and writes the result straight to the caller's register, so a `move-result` needs no slot.

use std::sync::atomic::{Ordering, fence};

use vm_dex::Args;
use vm_heap::ObjRef;

use super::fault;
use crate::interp::code::{A, B, Operand};
use crate::interp::link;
use crate::interp::machine::{Handler, LoopControl, Machine, RegisterValue, handler};
use crate::invoke::VariableSite;
use crate::meta::{Method, MethodId};
use crate::runtime::{Env, Result};
use crate::thread::Position;

/// How a call names its argument registers.
trait ArgumentList {
    /// Returns the number of argument registers.
    fn count(m: Machine) -> usize;

    /// Copies the arguments to the callee's frame, leaving room for `extra` more after them.
    fn pass(m: Machine, extra: usize);
}

/// The call lists up to five registers: four in its first slot, and the fifth in its second.
struct Listed<const COUNT: usize>;

impl<const COUNT: usize> ArgumentList for Listed<COUNT> {
    #[inline(always)]
    fn count(_: Machine) -> usize {
        COUNT
    }

    #[inline(always)]
    fn pass(m: Machine, extra: usize) {
        let outgoing = m.fp.outgoing(COUNT + extra);
        // This is a loop unrolled by hand, which does not depend on the level of optimisation.
        macro_rules! pass {
            ($($index:literal => $register:expr),*) => {$(
                if $index < COUNT {
                    // SAFETY: the verifier has checked the argument registers, and the stack has
                    // room for the arguments of any call below any frame.
                    unsafe { outgoing.set($index, m.register::<u32>($register as isize)) };
                }
            )*};
        }
        pass!(
            0 => m.operand(0),
            1 => m.operand(1),
            2 => m.operand(2),
            3 => m.operand(3),
            4 => m.advance().operand(A)
        );
    }
}

/// The call passes `B` consecutive registers, of which the first is `A`.
struct Range;

impl ArgumentList for Range {
    #[inline(always)]
    fn count(m: Machine) -> usize {
        m.operand(B).into()
    }

    #[inline(always)]
    fn pass(m: Machine, extra: usize) {
        let first = m.operand(A) as isize;
        let count = Range::count(m);
        let outgoing = m.fp.outgoing(count + extra);
        for index in 0..count as isize {
            // SAFETY: the verifier has checked the argument registers, and the stack has room for
            // the arguments of any call below any frame.
            unsafe { outgoing.set(index, m.register::<u32>(first + index)) };
            // This stops the optimiser from vectorising the loop or calling `memcpy`. For so short
            // a copy, either would cost more than it saves.
            std::hint::black_box(());
        }
    }
}

/// How a call finds its callee.
#[derive(Clone, Copy)]
pub enum Target {
    /// The selector is the method.
    Static,
    /// The selector is the method, and the receiver must not be null.
    Direct,
    /// The cache is a monomorphic inline cache, which holds the class of the last receiver and the
    /// method that was selected for it. For any other class, the call is resolved again.
    Cached,
    /// The selector is an index into the receiver's vtable.
    Virtual,
    /// The selector is a method of an interface, and the receiver's class supplies its
    /// implementation.
    Interface,
    /// The selector is a method that takes one more argument than the call passes. That argument,
    /// the *appendix*, is the object in the cache. Both `invoke-custom` and calls of method handles
    /// take this form.
    WithAppendix,
    /// A call of a `VarHandle`. The handler first tries to make the access itself, as described by
    /// a `VariableSite`. The upper half of the cache holds the offset of the `VariableSite` in the
    /// VM's metadata. If the handler cannot make the access, it makes a call of the `WithAppendix`
    /// kind.
    Variable { is_wide: bool },
    /// A call of `MethodHandle.invokeBasic`. The callee is the method that implements the
    /// receiver's `LambdaForm`.
    InvokeBasic,
    /// A call of `MethodHandle.linkToStatic` or `linkToSpecial`. The selector is the number of a
    /// register, which holds the `MemberName` of the callee.
    LinkToExact,
    /// A call of `MethodHandle.linkToVirtual` or `linkToInterface`. It is like `LinkToExact`, but
    /// the receiver's class supplies the implementation of the named method.
    LinkToSelected,
}

/// Encodes a call's argument registers. Returns the four operands for the first slot, and operand
/// `A` for the second slot. A range of up to five registers is encoded as a list, which is quicker
/// to copy.
pub fn argument_operands(arguments: Args) -> ([u16; 4], u16) {
    let register = |position| arguments.get(position).unwrap_or(0);
    match arguments.len() {
        ..=5 => (std::array::from_fn(register), register(4)),
        count => ([register(0), count as u16, 0, 0], 0),
    }
}

/// Returns the handler for a call that passes `count` argument registers.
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

/// Evaluates to the call's receiver. If that is null, it returns from the handler with a
/// `NullPointerException`.
macro_rules! receiver {
    ($m:ident) => {
        match $m.object(A) {
            Some(receiver) => receiver,
            None => return $m.slow(fault::null_pointer),
        }
    };
}

/// Evaluates to the class of the call's receiver. If the receiver is null, it returns from the
/// handler with a `NullPointerException`.
macro_rules! receiver_class {
    ($m:ident) => {{
        let receiver = receiver!($m);
        // SAFETY: the receiver has just been read from its register.
        unsafe { $m.class_of(receiver) }
    }};
}

#[inline(always)]
fn selector(m: Machine) -> u32 {
    m.advance().long_operand()
}

/// Returns the handler for a call. `target` says how the call finds its callee, and `L` says
/// whether its argument registers are a list or a range.
fn invoke_with<L: ArgumentList>(target: Target) -> Handler {
    match target {
        Target::Static => handler!(|m| call::<L>(m, m.method_operand())),
        Target::Direct => handler!(|m| {
            receiver!(m);
            call::<L>(m, m.method_operand())
        }),
        Target::Cached => handler!(|m| {
            let (class, method) = unpack_cache(m.following_data());
            // SAFETY: the receiver is read from its register here, and is therefore live.
            if unsafe { m.class_id(receiver!(m)) }.bits() != class {
                // SAFETY: the linker's handler suits every call, whether it is linked or not.
                return unsafe { m.jump(link::HANDLER) };
            }
            // SAFETY: the cache is written in one store, with the ids of a class and of a method.
            call::<L>(m, unsafe { m.callee(MethodId::from_bits(method)) })
        }),
        Target::Virtual => handler!(|m| {
            let class = receiver_class!(m);
            // SAFETY: the verifier has proved that the receiver is an instance of the class that
            // declares the method, and the vtable of every subclass has the method's index.
            let method = unsafe { class.vtable().get_unchecked(selector(m) as usize) };
            call::<L>(m, method)
        }),
        Target::Interface => handler!(|m| {
            let class = receiver_class!(m);
            match class.cached_implementation(MethodId::from_bits(selector(m))) {
                // SAFETY: a class's cache of implementations holds the ids of methods.
                Some(method) => call::<L>(m, unsafe { m.callee(method) }),
                None => m.slow(|m, env| select_and_call::<L>(m, env, m.method_operand())),
            }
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
            // SAFETY: only the class library may call `invokeBasic`, and it checks the handle's
            // type first. Linking this call has looked up the field offsets that `handle_layout`
            // returns.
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
            let class = receiver_class!(m);
            let declared = member_name_target(m);
            let selected = match declared.vtable_index() {
                Some(index) => class.vtable().get(index).copied(),
                None => class
                    .cached_implementation(declared.id())
                    // SAFETY: a class's cache of implementations holds the ids of methods.
                    .map(|method| unsafe { m.callee(method) }),
            };
            match selected {
                Some(method) => call::<L>(m, method),
                None => m.slow(|m, env| select_and_call::<L>(m, env, member_name_target(m))),
            }
        }),
    }
}

/// Adds the appendix to the arguments, which are already in place, and enters the callee.
#[inline(always)]
fn enter_with_appendix(m: Machine) -> LoopControl {
    // SAFETY: the stack has room for the arguments of any call, and for one more.
    unsafe { m.fp.outgoing(1).set(0, m.following_data() as u32) };
    enter(m, m.method_operand())
}

/// Executes a call of a `VarHandle`. `result` converts the bits of the variable's value.
#[inline(always)]
fn access_variable<L: ArgumentList, T: RegisterValue>(
    m: Machine,
    result: impl Fn(u64) -> T,
) -> LoopControl {
    L::pass(m, 1);
    let site = m
        .memory
        .metadata(unpack_cache(m.following_data()).1)
        .cast::<VariableSite>();
    // SAFETY: the cache holds the offset of the `VariableSite` that was made for this call, and the
    // call's arguments have just been put in place.
    match unsafe { (*site).access(m.memory, m.fp.outgoing(L::count(m) + 1)) } {
        Some(bits) => deliver(m, result(bits)),
        None => enter_with_appendix(m),
    }
}

/// Completes a call that was executed in place, without a frame, and continues after it.
#[inline(always)]
pub fn deliver<T: RegisterValue>(m: Machine, result: T) -> LoopControl {
    m.advance().set_call_result(result).next()
}

/// Combines two 32-bit values into a call's cache, which is read and written atomically.
pub fn pack_cache(lower: u32, upper: u32) -> u64 {
    u64::from(lower) | u64::from(upper) << 32
}

#[inline(always)]
pub fn unpack_cache(cache: u64) -> (u32, u32) {
    (cache as u32, (cache >> 32) as u32)
}

/// Returns the method that the `MemberName` argument of a `linkTo...` call names.
#[inline(always)]
fn member_name_target(m: Machine) -> &'static Method {
    // SAFETY: only the class library's lambda forms may call `linkTo...`, and they pass a resolved
    // `MemberName` in the register that the selector names.
    unsafe {
        m.thread()
            .vm
            .handle_layout()
            .target_of(m.memory, m.register::<ObjRef>(selector(m) as isize))
    }
}

/// The slow path of a virtual or interface call. Searches the receiver's class for its
/// implementation of `declared`, and pushes a frame for that implementation.
fn select_and_call<L: ArgumentList>(
    m: Machine,
    env: Env,
    declared: &'static Method,
) -> Result<Machine> {
    let receiver = m.object(A).expect("the fast path checked it");
    // SAFETY: the receiver has just been read from its register.
    let method = unsafe { m.class_of(receiver) }.select(env, declared)?;
    L::pass(m, 0);
    push_frame(m.advance(), method).ok_or_else(|| env.throw_stack_overflow())
}

/// Passes the arguments to `method`, and enters it.
#[inline(always)]
fn call<L: ArgumentList>(m: Machine, method: &'static Method) -> LoopControl {
    L::pass(m, 0);
    enter(m, method)
}

/// Enters `method`, whose arguments are already in place.
#[inline(always)]
fn enter(m: Machine, method: &'static Method) -> LoopControl {
    match push_frame(m.advance(), method) {
        Some(callee) => callee.tick(),
        None => m.slow(fault::stack_overflow),
    }
}

/// Pushes a frame for `method`, and returns the machine at the method's entry, or `None` if the
/// stack is full. `caller` must point to the second slot of the call, and the arguments must
/// already have been copied.
#[inline(always)]
pub fn push_frame(caller: Machine, method: &'static Method) -> Option<Machine> {
    let (ip, frame_bytes) = method.entry();
    let fp = caller.fp.callee(frame_bytes);
    if !caller.thread().stack.has_room_for(fp) {
        return None;
    }
    // SAFETY: the stack has room for the frame, whose size is the one that suits this entry.
    unsafe {
        fp.set_header(Some(method), caller.fp, caller.ip);
        Some(caller.in_frame(Position { fp, ip }))
    }
}

/// Skips a call of `Object.<init>`, which does nothing.
pub fn skip() -> Handler {
    handler!(|m| m.advance().next())
}

/// Returns `value` from the running method, and continues in its caller.
#[inline(always)]
pub fn return_value<T: RegisterValue>(m: Machine, value: T) -> LoopControl {
    after_return(m, value).dispatch()
}

/// Pops the frame and gives `value` to the caller. Returns the machine at the caller's next
/// instruction.
#[inline(always)]
pub fn after_return<T: RegisterValue>(m: Machine, value: T) -> Machine {
    m.in_caller().set_call_result(value).advance()
}

/// Returns the value of register `A` to the caller.
pub fn returning<T: RegisterValue>(accumulated: Operand) -> Handler {
    handler!(accumulated, [A], |m| return_value(m, m.get::<T>(A)))
}

pub fn return_void() -> Handler {
    handler!(|m| {
        // The method may be a constructor, whose writes to final fields must become visible to
        // other threads before the object does. On x86-64 the fence costs nothing.
        fence(Ordering::Release);
        m.in_caller().next()
    })
}
