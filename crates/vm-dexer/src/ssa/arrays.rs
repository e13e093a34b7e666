//! Tells arrays of booleans from arrays of bytes, which bytecode reads and writes alike and dex does not.

use rustc_hash::FxHashSet;
use vm_dex::write::Operand;
use vm_dex::{Access, Op};

use super::{Graph, Value};
use crate::budget::Budget;
use crate::error::Result;

/// The values that are arrays, of any depth, of booleans.
#[derive(Default)]
pub struct BooleanArrays(FxHashSet<Value>);

impl BooleanArrays {
    /// `descriptor` is the value's type, or that of the method that returns it.
    pub fn declare(&mut self, value: Value, descriptor: &[u8]) {
        if descriptor.ends_with(b"[Z") {
            self.0.insert(value);
        }
    }

    pub fn declare_result(&mut self, value: Value, operand: &Operand) {
        match operand {
            Operand::Type(descriptor) => self.declare(value, descriptor),
            Operand::Field(member) | Operand::Method(member) => {
                self.declare(value, &member.descriptor)
            }
            Operand::Polymorphic(call) => self.declare(value, &call.1),
            Operand::CallSite(site) => self.declare(value, &site.descriptor),
            _ => {}
        }
    }

    /// One argument decides for a parameter: the others are null, or the parameter is of no use as an array.
    pub fn retype_accesses(self, graph: &mut Graph, budget: &mut Budget) -> Result<()> {
        let BooleanArrays(mut arrays) = self;
        let mut known = 0;
        while std::mem::replace(&mut known, arrays.len()) < arrays.len() {
            for &id in &graph.order {
                budget.spend(1 + graph.blocks[id].instrs.len())?;
                for instr in &mut graph.blocks[id].instrs {
                    match instr.op {
                        Op::ArrayGet(_) | Op::ArrayPut(_) if !arrays.contains(&instr.inputs[0]) => {
                        }
                        Op::ArrayGet(Access::Object) => arrays.extend(instr.result),
                        Op::ArrayGet(Access::Byte) => instr.op = Op::ArrayGet(Access::Boolean),
                        Op::ArrayPut(Access::Byte) => instr.op = Op::ArrayPut(Access::Boolean),
                        _ => {}
                    }
                }
                for &edge in &graph.blocks[id].exits {
                    budget.spend(graph.edges[edge].arguments.len())?;
                    for (parameter, argument) in graph.copies(edge) {
                        if arrays.contains(&argument) {
                            arrays.insert(parameter);
                        }
                    }
                }
            }
        }
        Ok(())
    }
}
