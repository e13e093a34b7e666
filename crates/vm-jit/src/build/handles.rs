//! The calls that the library's lambda forms make. Where a handle is a constant, so is the method behind it, and a
//! whole chain of handles inlines.

use std::sync::atomic::{Ordering, fence};

use vm_dex::{Access, BinOp, Instruction, Kind, Num};
use vm_heap::{METADATA, ObjRef};
use vm_interp::Method;
use vm_interp::compiler::{HandleCall, HandleLayout};

use super::{Builder, Live};
use crate::ir::{Action, Cc, Exit, Op, Place, Slot, Value};

const HANDLE: &str = "java/lang/invoke/MethodHandle";
const MEMBER: &str = "java/lang/invoke/MemberName";

impl Builder<'_> {
    pub(super) fn call_handle(
        &mut self,
        instruction: &Instruction,
        call: HandleCall,
        layout: &HandleLayout,
    ) -> Live<Option<Value>> {
        let shorty = self.frame().body.method.dex().shorty(instruction.proto);
        let (result, parameters) = (
            Kind::of(shorty[0]),
            shorty[1..].iter().filter_map(|&letter| Kind::of(letter)),
        );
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
        // SAFETY: the path starts at an object of its class, and so ends at a member's method word, which is not 0.
        let known = self
            .follow(start, class, path)
            .map(|word| unsafe { Method::from_word(self.graph.memory, word) });
        if call != HandleCall::InvokeBasic
            && known.map_or(call == HandleCall::LinkToSelected, |method| {
                !method.is_static()
            })
        {
            self.check_not_null(arguments[0])?;
        }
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
                self.throwing(
                    Op::Request,
                    &operands,
                    Some(Kind::Single),
                    Action::SelectByWord,
                )
            }
            (None, HandleCall::LinkToSpecial) => {
                self.check_not_null(arguments[0])?;
                self.load_path(start, path)?
            }
            (None, _) => self.load_path(start, path)?,
        };
        let arena = self.graph.constant(
            self.graph.memory.base() as i64 + i64::from(METADATA),
            Kind::Wide,
        );
        let word = self.compute(Op::Convert(Num::Int, Num::Long), &[method], Kind::Wide);
        let address = self.binary(BinOp::Add, Num::Long, word, arena);
        Ok(self.call(address, &arguments, result))
    }

    /// What a path of fields leads to now, if it starts at a constant. A handle may be given another form, and the
    /// old one collected, at any time: so a read counts only if the field that led to its object is still the same.
    fn follow(&self, start: Value, class: &str, path: &[usize]) -> Option<u32> {
        // In code that a failed test makes unreachable, a constant may be of any class.
        self.graph
            .exact_class(start)?
            .ancestry()
            .find(|ancestor| ancestor.is_boot_class(class))?;
        // SAFETY: the start is alive, and each later object was when it was reached; so the memory is the heap's.
        let read = |(object, offset): (ObjRef, usize)| unsafe {
            self.graph.memory.load::<u32>(object, offset)
        };
        let (mut bits, mut trail) = (self.graph.constant_object(start)?.bits(), Vec::new());
        for &offset in path {
            let field = (ObjRef::from_bits(bits)?, offset);
            bits = read(field);
            fence(Ordering::Acquire);
            trail
                .iter()
                .all(|&(field, before)| read(field) == before)
                .then(|| trail.push((field, bits)))?;
        }
        (bits != 0).then_some(bits)
    }

    /// Loads the method word at the end of a path. A handle that was never constructed has none: the fields of null
    /// read as zero. That case is left to the interpreter.
    fn load_path(&mut self, start: Value, path: &[usize]) -> Live<Value> {
        let word = path
            .iter()
            .enumerate()
            .fold(start, |object, (index, &offset)| {
                let access = if index + 1 == path.len() {
                    Access::Single
                } else {
                    Access::Object
                };
                self.load(
                    Place::Field(Slot {
                        holder: 0,
                        offset: offset as u32,
                        access,
                        stable: false,
                    }),
                    &[object],
                    true,
                )
            });
        let zero = self.graph.int(0);
        self.expect(Cc::NotEqual, word, zero, Exit::Unreached)?;
        Ok(word)
    }
}
