//! Finds the instructions that call a method, and their arguments where those are constants.

use rustc_hash::FxHashSet;
use vm_dex::{CodeItem, Dex, DexPc, Instruction, Kind, MethodId, MethodIdx, Op};
use vm_verify::FlowGraph;

use super::constants::{self, Facts};
use super::receiver::{Receiver, Receivers};
use crate::analysis::catalog::{Catalog, Method, bodies, method_ids};
use crate::analysis::value::Value;

/// A call site: an instruction that invokes the method.
pub(super) struct Site {
    pub dex: Dex<'static>,
    /// The method that makes the call.
    pub caller: MethodIdx,
    /// The offset of the instruction in the code of `caller`.
    pub pc: DexPc,
    pub operands: Operands,
}

/// The receiver and the arguments of a call, or the reason why they cannot be determined.
type Operands = Result<(Receiver, Vec<Value>), String>;

/// Finds every call of `target` in the file that the user named.
pub(super) fn find(catalog: &Catalog, target: &Method) -> Vec<Site> {
    let receivers = Receivers::of(catalog, target);
    let mut sites = Vec::new();
    for &dex in &catalog.file().dex_files {
        let references = references(&dex, catalog, target);
        if references.is_empty() {
            continue;
        }

        let is_call = |instruction: &Instruction| {
            matches!(instruction.op(), Op::Invoke(_)) && references.contains(&instruction.method())
        };
        let operands_of = |call: &Instruction, facts: &Facts| {
            Ok((
                receivers.at(&dex, call, facts)?,
                arguments(&dex, call, facts, target)?,
            ))
        };

        for (caller, code) in bodies(&dex) {
            let found = calls_in(&code, is_call, operands_of).into_iter();
            sites.extend(found.map(|(pc, operands)| Site {
                dex,
                caller,
                pc,
                operands,
            }));
        }
    }
    sites
}

/// Returns the method references of `dex` that resolve to `target`. There can be several, because a
/// call may name the method through a subclass.
fn references(dex: &Dex<'_>, catalog: &Catalog, target: &Method) -> FxHashSet<MethodIdx> {
    let resolves_to_target = |(_, id): &(MethodIdx, MethodId)| {
        *dex.string(id.name) == *target.name
            && dex.signature(id.proto) == target.signature
            && catalog
                .methods(dex.descriptor(id.class), |name| *name == *target.name)
                .contains(target)
    };
    method_ids(dex)
        .filter(resolves_to_target)
        .map(|(index, _)| index)
        .collect()
}

/// Returns the pc and the operands of each instruction in `code` that `is_call` selects.
fn calls_in(
    code: &CodeItem<'_>,
    is_call: impl Fn(&Instruction) -> bool,
    operands_of: impl Fn(&Instruction, &Facts) -> Operands,
) -> Vec<(DexPc, Operands)> {
    let pcs: Vec<DexPc> = code
        .instructions()
        .flatten()
        .filter(|(_, instruction)| is_call(instruction))
        .map(|(pc, _)| pc)
        .collect();
    if pcs.is_empty() {
        return Vec::new();
    }

    match FlowGraph::build(code) {
        Ok(graph) => {
            let mut calls = Vec::new();
            constants::walk(code, &graph, |node, facts| {
                if is_call(&node.instruction) {
                    calls.push((node.pc, operands_of(&node.instruction, facts)));
                }
            });
            calls
        }
        Err(error) => pcs
            .into_iter()
            .map(|pc| (pc, Err(format!("the calling method is malformed: {error}"))))
            .collect(),
    }
}

/// Returns the constant arguments of `call`, or a message that names the first unknown one.
fn arguments(
    dex: &Dex<'_>,
    call: &Instruction,
    facts: &Facts,
    target: &Method,
) -> Result<Vec<Value>, String> {
    // The first register of an instance call holds the receiver.
    let mut position = usize::from(!target.access.is_static());
    let mut values = Vec::new();
    for (descriptor, number) in target.types().0.iter().zip(1..) {
        let value = call
            .args
            .get(position)
            .and_then(|register| facts.value(dex, register, descriptor));
        values.push(value.ok_or(format!("argument {number} is not a constant"))?);
        position += Kind::of(descriptor.as_bytes()[0]).map_or(1, Kind::width) as usize;
    }
    Ok(values)
}
