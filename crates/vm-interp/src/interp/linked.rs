//! The record of what linking has found.
//!
//! An instruction is *linked* when it first runs: the interpreter resolves the class, member or
//! constant that it names (see [`link`](super::link)). Besides rewriting the instruction, the
//! interpreter stores the result here as a [`Link`]. The compiler reads only this record. It never
//! resolves anything, and it assumes that an instruction without a link has never run.

use rustc_hash::FxHashMap;
use vm_dex::{DexPc, Op};
use vm_heap::ObjRef;

use crate::invoke::{HandleCall, VariableSite};
use crate::meta::{ClassRef, Field, Method};
use crate::runtime::HandleLayout;
use crate::tiering::Receivers;

/// What an instruction names, once it is resolved. Every object in a link is a permanent root of
/// the heap, so compiled code may embed it.
#[derive(Clone)]
pub enum Link {
    /// The string, `Class`, `MethodType` or `MethodHandle` that the instruction loads.
    Constant(ObjRef),
    /// The class that the instruction tests for or allocates.
    Class(ClassRef),
    Field(&'static Field),
    Call(Callee),
}

/// What a call runs.
#[derive(Clone)]
pub enum Callee {
    /// Nothing runs, because the callee is `Object.<init>`, which is empty.
    Nothing,
    /// This method runs, whatever the receiver's class is.
    Exact(&'static Method),
    /// The receiver's implementation of this method runs. The second field lists the classes of the
    /// receivers seen so far. It is boxed to keep the enum small.
    Selected(&'static Method, Box<Receivers>),
    /// This static method runs. It receives the instruction's arguments, and then this object (the
    /// *appendix*) as one extra argument.
    WithAppendix(&'static Method, ObjRef),
    /// A call on a `VarHandle`. The [`VariableSite`] describes the access for one particular
    /// handle. For any other handle the call is like [`Callee::WithAppendix`].
    Variable(&'static VariableSite, &'static Method, ObjRef),
    /// A call of an internal method of `MethodHandle`. One argument is a method handle or a
    /// `MemberName`, and the callee is found by following fields of that object. The
    /// [`HandleLayout`] gives the offsets of those fields.
    Handle(HandleCall, &'static HandleLayout),
}

/// Returns whether an instruction with this operation is linked when it first runs.
pub fn needs_link(op: Op) -> bool {
    matches!(
        op,
        Op::ConstString
            | Op::ConstClass
            | Op::ConstMethodHandle
            | Op::ConstMethodType
            | Op::CheckCast
            | Op::InstanceOf
            | Op::NewInstance
            | Op::NewArray
            | Op::FilledNewArray
            | Op::Invoke(_)
            | Op::InvokePolymorphic
            | Op::InvokeCustom
            | Op::InstanceGet(_)
            | Op::InstancePut(_)
            | Op::StaticGet(_)
            | Op::StaticPut(_)
    )
}

/// The links of one method, in order of pc.
///
/// Start-up links thousands of instructions, most of them in order of pc. Recording one is then
/// just an append to the vector.
#[derive(Default)]
pub(super) struct Links(Vec<(DexPc, Link)>);

impl Links {
    /// Returns the index of the link for `pc`, or else the index at which to insert it.
    fn search(&self, pc: DexPc) -> Result<usize, usize> {
        match self.0.last() {
            Some(&(last, _)) if last >= pc => self.0.binary_search_by_key(&pc, |&(pc, _)| pc),
            _ => Err(self.0.len()),
        }
    }

    /// Stores the link of the instruction at `pc`, unless it has one. Returns whether it was
    /// stored.
    pub(super) fn record(&mut self, pc: DexPc, link: Link) -> bool {
        let Err(index) = self.search(pc) else {
            return false;
        };
        self.0.insert(index, (pc, link));
        true
    }

    /// Records that the virtual or interface call of `declared` at `pc` has a receiver of `class`.
    /// Returns whether the call has now seen too many changes of class for an inline cache.
    pub(super) fn record_receiver(
        &mut self,
        pc: DexPc,
        declared: &'static Method,
        class: ClassRef,
    ) -> bool {
        let Ok(index) = self.search(pc) else {
            let receivers = Box::new(Receivers::starting_with(class));
            self.record(pc, Link::Call(Callee::Selected(declared, receivers)));
            return false;
        };
        let Link::Call(Callee::Selected(_, receivers)) = &mut self.0[index].1 else {
            unreachable!("an instruction is always linked in the same way")
        };
        receivers.record_miss(class);
        receivers.is_megamorphic()
    }

    /// Returns a copy of the links, by pc.
    pub(super) fn to_map(&self) -> FxHashMap<DexPc, Link> {
        self.0.iter().cloned().collect()
    }
}
