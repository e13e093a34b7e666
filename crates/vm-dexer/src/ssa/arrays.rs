//! Infers which arrays hold booleans.
//!
//! Bytecode uses `baload` and `bastore` for both `byte[]` and `boolean[]`, but dex has separate
//! instructions. This is a small forward data-flow analysis. It *marks* the values whose declared
//! type is an array of booleans, of any dimension, and spreads the marks through block parameters
//! (SSA's phi functions) and loads of inner arrays. For example, if `a` is a `boolean[][]`, then
//! `a[0]` is marked too, and `a[0][0]` becomes `aget-boolean`.
//!
//! A block parameter is marked if any edge passes it a marked value. In valid code the values from
//! the other edges are then null or arrays of booleans too, or else the parameter is never accessed
//! as such an array.

use rustc_hash::FxHashSet;
use vm_dex::write::Operand;
use vm_dex::{Access, Op};

use super::{Graph, Value};
use crate::budget::Budget;
use crate::error::Result;

/// The set of values that are known to be arrays of booleans, of any dimension.
#[derive(Default)]
pub struct BooleanArrays(FxHashSet<Value>);

impl BooleanArrays {
    /// Marks `value` if it is an array of booleans. `descriptor` is its type, or the descriptor of
    /// the method that returns it.
    pub fn declare(&mut self, value: Value, descriptor: &[u8]) {
        if descriptor.ends_with(b"[Z") {
            self.0.insert(value);
        }
    }

    /// Marks the result of an instruction if the instruction's operand shows it to be an array of
    /// booleans.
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

    /// Spreads the marks through the graph, and changes the byte accesses of marked arrays to
    /// boolean accesses.
    pub fn retype_accesses(self, graph: &mut Graph, budget: &mut Budget) -> Result<()> {
        let BooleanArrays(mut arrays) = self;
        // Repeat until a pass over the graph marks no new value.
        let mut known = 0;
        while known < arrays.len() {
            known = arrays.len();
            for &id in &graph.order {
                budget.spend(1 + graph.blocks[id].instrs.len())?;
                for instr in &mut graph.blocks[id].instrs {
                    match instr.op {
                        // An access of an unmarked array is left alone, so the arms below see only
                        // marked arrays.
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
