//! Translates accesses through a `VarHandle` into plain loads, stores and atomic operations.
//!
//! When the interpreter first runs such a call, it records the handle and the variable that the
//! handle accesses in a [`VariableSite`]. The compiled code speculates that the handle is the same,
//! and that the access passes its checks. If either speculation fails, the code deoptimises with
//! [`DeoptReason::Receiver`], and the next compilation calls the class library's general
//! implementation instead.

use vm_dex::{Access, BinOp, Kind, Num};
use vm_heap::DATA_OFFSET;
use vm_interp::abi::{AccessMode, Variable, VariableSite};
use vm_interp::api::ClassRef;

use super::{Builder, Reachable};
use crate::ir::{Atomic, Cc, DeoptReason, Id, Inst, Math, Op, Place, Value};

impl Builder<'_> {
    /// Translates one access, and returns its result if it has one. `arguments` has the handle,
    /// then the coordinates (an object, or an array and an index), and then the operands.
    pub(super) fn access_variable(
        &mut self,
        site: &VariableSite,
        arguments: &[Value],
    ) -> Reachable<Option<Value>> {
        let handle = self
            .graph
            .object(site.handle.get().expect("a site has its handle"));
        self.speculate(Cc::Equal, arguments[0], handle, DeoptReason::Receiver)?;
        let access = site.ty.shorty().access().expect("no variable is void");
        let operands = &arguments[arguments.len() - site.mode.operands()..];

        // Check the coordinates, and find the object and the offset of the variable.
        let (holder, offset) = match site.variable {
            Variable::Static(class, offset) => {
                let Some(mirror) = class.existing_mirror() else {
                    return self.deoptimize(DeoptReason::Receiver);
                };
                (
                    self.graph.object(mirror),
                    self.graph.constant(offset as i64, Kind::Wide),
                )
            }
            Variable::Field(class, offset) => {
                self.speculate_true(Op::InstanceOf(Id(class)), &arguments[1..2])?;
                (arguments[1], self.graph.constant(offset as i64, Kind::Wide))
            }
            Variable::Element(class) => (
                arguments[1],
                self.element_offset(class, &arguments[1..3], 1)?,
            ),
            Variable::Bytes { array, swapped } => {
                let offset = self.element_offset(
                    array,
                    &arguments[1..3],
                    1 << Place::Raw(access).size_shift(),
                )?;
                return Ok(self.access_bytes(
                    access,
                    [arguments[1], offset],
                    operands.first().copied(),
                    swapped,
                ));
            }
        };

        // A reference that is stored or compared must have the variable's type.
        if access == Access::Object {
            for &operand in operands {
                match site.variable {
                    Variable::Element(_) => {
                        self.speculate_true(Op::Storable, &[holder, operand])?
                    }
                    _ => self.speculate_true(Op::Castable(Id(site.ty)), &[operand])?,
                }
            }
        }

        let place = Place::Raw(access);
        let args = [&[holder, offset], operands].concat();
        let atomic = match site.mode {
            AccessMode::Get => return Ok(Some(self.load(place, &args, true))),
            AccessMode::SetRelease | AccessMode::SetVolatile => {
                self.store(place, &args, site.mode == AccessMode::SetVolatile);
                return Ok(None);
            }
            AccessMode::CompareAndSet | AccessMode::CompareAndExchange => Atomic::CompareExchange,
            AccessMode::GetAndSet => Atomic::Swap,
            AccessMode::GetAndAdd => Atomic::Add,
            AccessMode::GetAndOr => Atomic::Or,
            AccessMode::GetAndAnd => Atomic::And,
        };
        let found = self.append(Inst::new(
            Op::Atomic(atomic, place),
            &args,
            Some(access.kind()),
        ));
        Ok(Some(if site.mode == AccessMode::CompareAndSet {
            self.truth(Cc::Equal, found, operands[0])
        } else {
            found
        }))
    }

    /// Speculates that a type test succeeds.
    fn speculate_true(&mut self, test: Op, args: &[Value]) -> Reachable {
        let answer = self.int(test, args);
        let zero = self.graph.int(0);
        self.speculate(Cc::NotEqual, answer, zero, DeoptReason::Receiver)
    }

    /// Speculates that `coordinates` holds an array of type `class` and an index, and that the
    /// array has `count` elements from that index on. Returns the offset in bytes of the indexed
    /// element from the start of the array object.
    fn element_offset(
        &mut self,
        class: ClassRef,
        coordinates: &[Value],
        count: i32,
    ) -> Reachable<Value> {
        let array = coordinates[0];
        let index = coordinates[1];
        self.speculate_true(Op::InstanceOf(Id(class)), &[array])?;
        let length = self.int(Op::Length, &[array]);
        // Check the bounds of the first and the last element.
        let others = self.graph.int(count - 1);
        for index in [index, self.binary(BinOp::Add, Num::Int, index, others)] {
            self.speculate(Cc::UnsignedLessThan, index, length, DeoptReason::Receiver)?;
        }

        let shift = self.graph.int(class.shape().element_shift() as i32);
        let start = self.graph.constant(DATA_OFFSET as i64, Kind::Wide);
        let index = self.compute(Op::Convert(Num::Int, Num::Long), &[index], Kind::Wide);
        let bytes = self.binary(BinOp::Shl, Num::Long, index, shift);
        Ok(self.binary(BinOp::Add, Num::Long, bytes, start))
    }

    /// Reads a value of several bytes from a byte array, or writes `stored` there. `at` is the
    /// array and the offset, and `swapped` says whether the byte order is the opposite of the
    /// processor's.
    fn access_bytes(
        &mut self,
        access: Access,
        at: [Value; 2],
        stored: Option<Value>,
        swapped: bool,
    ) -> Option<Value> {
        let Some(stored) = stored else {
            let loaded = self.load(Place::Raw(access), &at, false);
            return Some(if swapped {
                self.reverse_bytes(access, loaded)
            } else {
                loaded
            });
        };
        let stored = if swapped {
            self.reverse_bytes(access, stored)
        } else {
            stored
        };
        self.store(Place::Raw(access), &[at[0], at[1], stored], false);
        None
    }

    /// Reverses the bytes of a short, an int or a long.
    fn reverse_bytes(&mut self, access: Access, value: Value) -> Value {
        let num = if access == Access::Wide {
            Num::Long
        } else {
            Num::Int
        };
        let reversed = self.compute(Op::Math(Math::ReverseBytes, num), &[value], num.kind());

        // Reversing all four bytes leaves a short in the upper half of the int, so shift it down.
        let unused_bits = self.graph.int(if access == Access::Short { 16 } else { 0 });
        self.binary(BinOp::Shr, num, reversed, unused_bits)
    }
}
