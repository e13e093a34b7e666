//! The slow paths of compiled code.

use vm_heap::ObjRef;
use vm_interp::compiler::Outcome;
use vm_interp::{Class, Env, Method, Obj, Result, Thread, Thrown};

use super::frame::{CompiledFrame, Link};
use super::resume;
use crate::Jit;
use crate::compiled::CompiledSite;
use crate::ir::{Action, Fault, OnThrow};

/// Does what the calling frame's scratch area asks for, and leaves the outcome there.
///
/// # Safety
/// Only the stub may call it, with its own frame.
pub unsafe extern "C" fn serve(thread: &Thread, stub: Link) {
    let jit = Jit::of(thread.vm());
    let frame = stub
        .caller(jit.cache())
        .expect("only compiled methods make requests");
    // SAFETY: compiled code runs on its own thread, and the anchor publishes its frames.
    let Outcome { result, exception } = unsafe {
        thread.set_anchor(stub.anchor());
        Env::enter(thread, |env| {
            Request {
                env,
                jit,
                frame,
                site: frame.requesting_site(),
            }
            .serve()
        })
    };
    // SAFETY: the frame is waiting for this.
    unsafe {
        ((*frame.scratch()).result, (*frame.scratch()).exception) = (result, exception as u32)
    };
}

#[derive(Clone, Copy)]
pub struct Request<'e> {
    pub env: Env<'e>,
    pub jit: &'static Jit,
    pub frame: CompiledFrame,
    pub site: &'static CompiledSite,
}

impl<'e> Request<'e> {
    fn serve(self) -> Outcome {
        let is_final = matches!(
            self.site.action,
            Action::Rethrow | Action::Exit(_) | Action::Fault(_)
        );
        if is_final
            && (self.site.on_throw == OnThrow::Interpret
                || matches!(self.site.action, Action::Exit(_)))
        {
            return resume::in_interpreter(self);
        }
        self.env.outcome(self.perform())
    }

    fn operand(self, index: usize) -> u32 {
        // SAFETY: the frame is waiting for this request.
        unsafe { (*self.frame.scratch()).operands[index] }
    }

    /// To be called before any safepoint: an operand need not be among the frame's roots.
    fn object(self, index: usize) -> Option<Obj<'e>> {
        // SAFETY: the action says that the operand is a reference, which the code had until just now.
        ObjRef::from_bits(self.operand(index)).map(|object| unsafe { self.env.local(object) })
    }

    fn checked_object(self, index: usize) -> Obj<'e> {
        self.object(index).expect("the code has checked for null")
    }

    fn class(self, index: usize) -> &'static Class {
        // SAFETY: the action says that the operand is a class word.
        unsafe { Class::from_word(self.env.memory(), self.operand(index)) }
    }

    pub fn perform(self) -> Result<u64> {
        let env = self.env;
        let bits = |object: Obj| u64::from(object.raw().bits());
        match self.site.action {
            Action::Exit(_) => {}
            Action::Rethrow => return Err(env.rethrow(self.checked_object(0))),
            Action::Fault(fault) => return Err(self.throw(fault)),
            Action::Poll => env.thread().poll(),
            Action::Enter => env.check_compiled_stack()?,
            Action::New(class) => return env.allocate_uninitialized(class.0).map(bits),
            Action::NewArray(class) => {
                return env
                    .allocate_array(class.0, self.operand(0) as i32)
                    .map(bits);
            }
            Action::Lock => self.checked_object(0).lock(),
            Action::Unlock => self.checked_object(0).unlock()?,
            Action::Select(method) => {
                return Ok(self.class(0).select(env, method.0)?.word().into());
            }
            Action::SelectByWord => {
                // SAFETY: the action says that the operand is a method's word.
                let declared = unsafe { Method::from_word(env.memory(), self.operand(1)) };
                return Ok(self.class(0).select(env, declared)?.word().into());
            }
            Action::StoreDropping => {
                let (object, value) = (
                    self.checked_object(0).raw(),
                    ObjRef::from_bits(self.operand(2)),
                );
                // SAFETY: the code has made the checks of the store.
                unsafe {
                    env.vm()
                        .heap
                        .store_ref_dropping(object, self.operand(1) as usize, value)
                };
            }
            Action::IsSubtype => return Ok(self.class(0).is_subtype_of(self.class(1)).into()),
            Action::Initialize(class) => {
                class.0.initialize(env)?;
                if class.is_initialized() {
                    self.jit.note_setback(env, self.frame.compiled);
                }
            }
            Action::FillArray => {
                let (method, pc) = self.frame.compiled.tables.innermost(self.site.point);
                // SAFETY: the operand is the instruction's array.
                unsafe { env.fill_array_at(method, pc, self.checked_object(0)) }?;
            }
        }
        Ok(0)
    }

    fn throw(self, fault: Fault) -> Thrown {
        let (env, (method, pc)) = (
            self.env,
            self.frame.compiled.tables.innermost(self.site.point),
        );
        match fault {
            Fault::NullPointer => env.throw_null_pointer_at(method, pc),
            Fault::Index => match self.object(0).and_then(Obj::array_length) {
                Some(length) => env.throw_array_index(length, self.operand(1) as i32),
                None => env.throw_null_pointer_at(method, pc),
            },
            Fault::DivideByZero => env.throw_divide_by_zero(),
            Fault::NegativeSize => env.throw(
                vm_interp::errors::NEGATIVE_ARRAY_SIZE,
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
