//! Translates the calls on which method handles are built: `invokeBasic` and the `linkTo` methods.
//!
//! The class library implements a `MethodHandle` by a *lambda form*, a generated method that makes
//! these calls. `invokeBasic` calls the lambda form of a handle, and a `linkTo` method calls the
//! method that its last argument, a `MemberName`, names. In both cases a *path* of fields leads
//! from that object to the ID of the method. If the object is a constant, the builder follows the
//! path at compile time, and a whole chain of handles can be inlined.

use std::sync::atomic::{Ordering, fence};

use vm_dex::{Access, BinOp, Instruction, Kind, Num};
use vm_heap::{METADATA, ObjRef};
use vm_interp::abi::{HandleCall, HandleLayout};
use vm_interp::api::{Method, MethodId};

use super::{Builder, Reachable};
use crate::ir::{Cc, DeoptReason, FieldSlot, Op, Place, RuntimeCall, Value};

/// The class at which the path of `invokeBasic` starts.
const HANDLE: &str = "java/lang/invoke/MethodHandle";
/// The class at which the path of a `linkTo` method starts.
const MEMBER: &str = "java/lang/invoke/MemberName";

impl Builder<'_> {
    /// Translates a call of `invokeBasic` or of a `linkTo` method, and returns its result if it has
    /// one.
    pub(super) fn call_handle(
        &mut self,
        instruction: &Instruction,
        call: HandleCall,
        layout: &HandleLayout,
    ) -> Reachable<Option<Value>> {
        let shorty = self.frame().body.method.dex().shorty(instruction.proto);
        let result = Kind::of(shorty[0]);
        let parameters = shorty[1..]
            .iter()
            .filter_map(|&shorty_char| Kind::of(shorty_char));
        let receiver = (call == HandleCall::InvokeBasic).then_some(Kind::Object);
        let mut arguments = self.arguments(instruction, receiver.into_iter().chain(parameters));

        let (start, class, path) = match call {
            HandleCall::InvokeBasic => (
                arguments[0],
                HANDLE,
                &[layout.form, layout.entry, layout.target][..],
            ),
            _ => (
                arguments.pop().expect("a lambda form passes a member"),
                MEMBER,
                &[layout.target][..],
            ),
        };
        self.check_not_null(start)?;
        let known = self.follow(start, class, path).map(|id| {
            // SAFETY: `follow` has checked the class at the start of the path, so the path ends at
            // the method ID in a `MemberName`. `follow` never returns the ID 0.
            unsafe { Method::from_id(self.graph.memory, MethodId::from_bits(id)) }
        });
        let has_receiver = match known {
            Some(method) => !method.is_static(),
            None => call == HandleCall::LinkToSelected,
        };
        if call != HandleCall::InvokeBasic && has_receiver {
            self.check_not_null(arguments[0])?;
        }

        // Call a known method directly. Otherwise emit code that finds the method's ID at run time.
        let method = match (known, call) {
            (Some(declared), HandleCall::LinkToSelected) => {
                return self.call_selected(declared, &Default::default(), &arguments);
            }
            (Some(method), _) => return self.call_exact(method, &arguments),
            (None, HandleCall::LinkToSelected) => {
                let operands = [
                    self.int(Op::ClassOf, &arguments[..1]),
                    self.load_path(start, path)?,
                ];
                self.append_throwing(
                    Op::CallRuntime,
                    &operands,
                    Some(Kind::Single),
                    RuntimeCall::SelectById,
                )
            }
            (None, HandleCall::LinkToSpecial) => {
                self.check_not_null(arguments[0])?;
                self.load_path(start, path)?
            }
            (None, _) => self.load_path(start, path)?,
        };

        // A method's ID is its offset in the heap's metadata area.
        let arena = self.graph.constant(
            self.graph.memory.base() as i64 + i64::from(METADATA),
            Kind::Wide,
        );
        let offset = self.compute(Op::Convert(Num::Int, Num::Long), &[method], Kind::Wide);
        let address = self.binary(BinOp::Add, Num::Long, offset, arena);
        Ok(self.call(address, &arguments, result))
    }

    /// Follows a path of fields at compile time, and returns the method ID at its end. Returns
    /// `None` unless `start` is a constant instance of `class`.
    ///
    /// A handle may be given another lambda form at any time, and the old form may then be
    /// collected. Each read is therefore trusted only if all the fields that led to its object
    /// still hold the same values afterwards.
    fn follow(&self, start: Value, class: &str, path: &[usize]) -> Option<u32> {
        // The class must be checked: the builder may be translating dead code that follows a cast
        // that always fails. In such code the constant may be of any class.
        self.graph
            .exact_class(start)?
            .ancestry()
            .find(|ancestor| ancestor.is_boot_class(class))?;

        // SAFETY: `start` is a constant, which stays alive, and each later object was alive when
        // the path reached it, so the address lies in the heap. If an object has been collected
        // since, a field that led to it has changed, and the loop below discards the value.
        let read = |(object, offset): (ObjRef, usize)| unsafe {
            self.graph.memory.load::<u32>(object, offset)
        };
        let mut bits = self.graph.constant_object(start)?.bits();
        let mut trail = Vec::new();
        for &offset in path {
            let field = (ObjRef::from_bits(bits)?, offset);
            bits = read(field);
            fence(Ordering::Acquire);
            if trail
                .iter()
                .any(|&(earlier, before)| read(earlier) != before)
            {
                return None;
            }
            trail.push((field, bits));
        }
        (bits != 0).then_some(bits)
    }

    /// Emits the loads that follow a path at run time, and returns the method ID at its end. For a
    /// handle that was never constructed the loads yield 0, because the fields of null read as
    /// zero. The code then deoptimises.
    fn load_path(&mut self, start: Value, path: &[usize]) -> Reachable<Value> {
        let mut value = start;
        for (index, &offset) in path.iter().enumerate() {
            let is_last = index + 1 == path.len();
            let slot = FieldSlot {
                holder: 0,
                offset: offset as u32,
                access: if is_last {
                    Access::Single
                } else {
                    Access::Object
                },
                stable: false,
            };
            value = self.load(Place::Field(slot), &[value], true);
        }

        let zero = self.graph.int(0);
        self.speculate(Cc::NotEqual, value, zero, DeoptReason::Unreached)?;
        Ok(value)
    }
}
