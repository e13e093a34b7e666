//! Accesses through a `VarHandle`, as the interpreter has planned them. Whatever the plan does not cover counts as an
//! unexpected receiver, after which the site calls the library's guard.

use vm_dex::{Access, BinOp, Kind, Num};
use vm_heap::DATA_OFFSET;
use vm_interp::Class;
use vm_interp::compiler::{AccessMode, Variable, VariableSite};

use super::{Builder, Live};
use crate::ir::{Atomic, Cc, Exit, Id, Inst, Math, Op, Place, Value};

impl Builder<'_> {
    pub(super) fn access_variable(
        &mut self,
        site: &VariableSite,
        arguments: &[Value],
    ) -> Live<Option<Value>> {
        let handle = self
            .graph
            .object(site.handle.get().expect("a site has its handle"));
        self.expect(Cc::Equal, arguments[0], handle, Exit::Receiver)?;
        let access = Access::of(site.ty.letter()).expect("no variable is void");
        let operands = &arguments[arguments.len() - site.mode.operands()..];
        let (holder, offset) = match site.variable {
            Variable::Static(class, offset) => {
                let Some(mirror) = class.existing_mirror() else {
                    return self.exit(Exit::Receiver);
                };
                (
                    self.graph.object(mirror),
                    self.graph.constant(offset as i64, Kind::Wide),
                )
            }
            Variable::Field(class, offset) => {
                self.expect_true(Op::InstanceOf(Id(class)), &arguments[1..2])?;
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
        for &operand in operands.iter().filter(|_| access == Access::Object) {
            match site.variable {
                Variable::Element(_) => self.expect_true(Op::Storable, &[holder, operand])?,
                _ => self.expect_true(Op::Castable(Id(site.ty)), &[operand])?,
            }
        }

        let (place, args) = (Place::Raw(access), [&[holder, offset], operands].concat());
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

    fn expect_true(&mut self, test: Op, args: &[Value]) -> Live {
        let (answer, zero) = (self.int(test, args), self.graph.int(0));
        self.expect(Cc::NotEqual, answer, zero, Exit::Receiver)
    }

    /// Checks an array of `class` and an index for `count` elements, and returns the offset of the first.
    fn element_offset(
        &mut self,
        class: &'static Class,
        coordinates: &[Value],
        count: i32,
    ) -> Live<Value> {
        let (array, index) = (coordinates[0], coordinates[1]);
        self.expect_true(Op::InstanceOf(Id(class)), &[array])?;
        let (length, others) = (self.int(Op::Length, &[array]), self.graph.int(count - 1));
        for index in [index, self.binary(BinOp::Add, Num::Int, index, others)] {
            self.expect(Cc::UnsignedLessThan, index, length, Exit::Receiver)?;
        }
        let shift = self.graph.int(class.shape().element_shift() as i32);
        let start = self.graph.constant(DATA_OFFSET as i64, Kind::Wide);
        let index = self.compute(Op::Convert(Num::Int, Num::Long), &[index], Kind::Wide);
        let bytes = self.binary(BinOp::Shl, Num::Long, index, shift);
        Ok(self.binary(BinOp::Add, Num::Long, bytes, start))
    }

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

    fn reverse_bytes(&mut self, access: Access, value: Value) -> Value {
        let num = if access == Access::Wide {
            Num::Long
        } else {
            Num::Int
        };
        let reversed = self.compute(Op::Math(Math::ReverseBytes, num), &[value], num.kind());
        let unused_bits = self.graph.int(if access == Access::Short { 16 } else { 0 });
        self.binary(BinOp::Shr, num, reversed, unused_bits)
    }
}
