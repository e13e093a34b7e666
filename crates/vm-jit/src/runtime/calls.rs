//! Performs runtime calls: the slow paths that compiled code leaves to Rust, such as refilling an
//! allocation buffer, waiting for a lock or creating an exception.
//!
//! Each call comes from a *site*, a place in the compiled code whose table entry says what is to be
//! done. The operands are in the calling frame's *spill area*, the part that the runtime can read.

use vm_heap::ObjRef;
use vm_interp::api::{ClassId, ClassRef, Env, Method, MethodId, Obj, Result, Thrown};

use super::frame::CompiledFrame;
use crate::Jit;
use crate::compiled::CompiledSite;
use crate::ir::{Fault, OnThrow, RuntimeCall};

/// A runtime call that a compiled frame is waiting for.
#[derive(Clone, Copy)]
pub struct PendingCall<'e> {
    pub env: Env<'e>,
    pub jit: &'static Jit,
    /// The calling frame, whose spill area holds the operands.
    pub frame: CompiledFrame,
    /// The calling site, which says what is to be done.
    pub site: &'static CompiledSite,
}

impl<'e> PendingCall<'e> {
    /// Returns whether the interpreter must take over the frame: either a speculation has failed,
    /// or an exception needs handlers that were not compiled.
    pub fn deoptimizes(self) -> bool {
        match self.site.runtime_call {
            RuntimeCall::Deoptimize(_) => true,
            RuntimeCall::Rethrow | RuntimeCall::Fault(_) => {
                self.site.on_throw == OnThrow::Deoptimize
            }
            _ => false,
        }
    }

    fn operand(self, index: usize) -> u32 {
        // SAFETY: the frame is waiting for this call, so its spill area is valid and nothing else
        // writes it.
        unsafe { (*self.frame.spill_area()).operands[index] }
    }

    /// Returns a handle for an operand that is a reference. This must be called before any
    /// safepoint, because an operand need not be among the frame's roots.
    fn object(self, index: usize) -> Option<Obj<'e>> {
        // SAFETY: the kind of call says that this operand is a reference. The code held it until
        // the call, and there has been no safepoint since.
        ObjRef::from_bits(self.operand(index)).map(|object| unsafe { self.env.local(object) })
    }

    /// Like [`Self::object`], for an operand that the code has checked for null.
    fn checked_object(self, index: usize) -> Obj<'e> {
        self.object(index).expect("the code has checked for null")
    }

    /// Returns the class for an operand that is a class ID.
    fn class(self, index: usize) -> ClassRef {
        // SAFETY: the kind of call says that this operand is a class ID, which the code has read
        // from an object's header or from a class.
        unsafe { ClassRef::from_id(self.env.memory(), ClassId::from_bits(self.operand(index))) }
    }

    /// Does what the site asks for, and returns the bits of the result, or 0 if there is none.
    pub fn perform(self) -> Result<u64> {
        let env = self.env;
        let bits = |object: Obj| u64::from(object.raw().bits());
        match self.site.runtime_call {
            // The work of a deoptimisation is done by `deopt`.
            RuntimeCall::Deoptimize(_) => {}
            RuntimeCall::Rethrow => return Err(env.rethrow(self.checked_object(0))),
            RuntimeCall::Fault(fault) => return Err(self.throw(fault)),
            RuntimeCall::Poll => env.thread().poll(),
            RuntimeCall::Enter => env.check_compiled_stack()?,
            RuntimeCall::New(class) => return env.allocate_uninitialized(class.0).map(bits),
            RuntimeCall::NewArray(class) => {
                return env
                    .allocate_array(class.0, self.operand(0) as i32)
                    .map(bits);
            }
            RuntimeCall::Lock => self.checked_object(0).lock(),
            RuntimeCall::Unlock => self.checked_object(0).unlock()?,
            RuntimeCall::Select(method) => {
                return Ok(self.class(0).select(env, method.0)?.id().bits().into());
            }
            RuntimeCall::SelectById => {
                // SAFETY: the second operand of this call is a method ID, which the code has read
                // from a `MemberName` and checked not to be 0.
                let declared =
                    unsafe { Method::from_id(env.memory(), MethodId::from_bits(self.operand(1))) };
                return Ok(self.class(0).select(env, declared)?.id().bits().into());
            }
            RuntimeCall::IsSubtype => return Ok(self.class(0).is_subtype_of(self.class(1)).into()),
            RuntimeCall::Initialize(class) => {
                class.0.initialize(env)?;
                // Once the class is initialised, newly compiled code would not need this call. The
                // call therefore counts as a trap, and after enough traps the method is compiled
                // again.
                if class.is_initialized() {
                    self.jit.count_trap(env, self.frame.compiled);
                }
            }
            RuntimeCall::FillArray => {
                let (method, pc) = self.frame.compiled.tables.innermost(self.site.point);
                // SAFETY: the site is a `fill-array-data` instruction of verified code, and the
                // operand is its array.
                unsafe { env.fill_array_at(method, pc, self.checked_object(0)) }?;
            }
        }
        Ok(0)
    }

    /// Throws the exception for a failed check.
    fn throw(self, fault: Fault) -> Thrown {
        let env = self.env;
        let (method, pc) = self.frame.compiled.tables.innermost(self.site.point);
        match fault {
            Fault::NullPointer => env.throw_null_pointer_at(method, pc),
            Fault::Index => match self.object(0).and_then(Obj::array_length) {
                Some(length) => env.throw_array_index(length, self.operand(1) as i32),
                None => env.throw_null_pointer_at(method, pc),
            },
            Fault::DivideByZero => env.throw_divide_by_zero(),
            Fault::NegativeSize => env.throw(
                vm_interp::api::errors::NEGATIVE_ARRAY_SIZE,
                self.operand(0) as i32,
            ),
            Fault::Cast(class) => env.throw_class_cast(self.checked_object(0).class(), class.0),
            Fault::Store => env.throw_array_store(
                self.checked_object(1).class(),
                self.checked_object(0).class(),
            ),
        }
    }
}
