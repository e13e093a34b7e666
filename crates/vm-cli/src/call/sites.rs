//! Finds the calls of a method, and their arguments where those are constants.

use rustc_hash::FxHashSet;
use vm_dex::{CodeItem, Dex, DexPc, Instruction, Kind, MethodId, MethodIdx, Op};
use vm_verify::FlowGraph;

use super::constants::{self, Known};
use super::receiver::{Receiver, Receivers};
use crate::analysis::catalog::{Catalog, Method, bodies, method_ids};
use crate::analysis::value::Value;

pub(super) struct Site {
    pub dex: Dex<'static>,
    /// The method that makes the call.
    pub caller: MethodIdx,
    pub pc: DexPc,
    pub operands: Operands,
}

/// The receiver and the arguments of a call, or why they are not known.
type Operands = Result<(Receiver, Vec<Value>), String>;

pub(super) fn find(catalog: &Catalog, target: &Method) -> Vec<Site> {
    let receivers = Receivers::of(catalog, target);
    let mut sites = Vec::new();
    for &dex in &catalog.file().dex_files {
        let references = references(&dex, catalog, target);
        if references.is_empty() {
            continue;
        }
        let is_call = |it: &Instruction| {
            matches!(it.op(), Op::Invoke(_)) && references.contains(&it.method())
        };
        let operands_of = |call: &Instruction, known: &Known| {
            Ok((
                receivers.at(&dex, call, known)?,
                arguments(&dex, call, known, target)?,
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

/// A call may name the method through a subclass.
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

fn calls_in(
    code: &CodeItem<'_>,
    is_call: impl Fn(&Instruction) -> bool,
    operands_of: impl Fn(&Instruction, &Known) -> Operands,
) -> Vec<(DexPc, Operands)> {
    let pcs: Vec<DexPc> = code
        .instructions()
        .flatten()
        .filter(|(_, it)| is_call(it))
        .map(|(pc, _)| pc)
        .collect();
    if pcs.is_empty() {
        return Vec::new();
    }
    match FlowGraph::build(code) {
        Ok(graph) => {
            let mut calls = Vec::new();
            constants::walk(code, &graph, |node, known| {
                if is_call(&node.instruction) {
                    calls.push((node.pc, operands_of(&node.instruction, known)));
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

fn arguments(
    dex: &Dex<'_>,
    call: &Instruction,
    known: &Known,
    target: &Method,
) -> Result<Vec<Value>, String> {
    let mut position = usize::from(!target.access.is_static());
    let argument = |(descriptor, number): (&String, usize)| {
        let register = call.args.get(position);
        position += Kind::of(descriptor.as_bytes()[0]).map_or(1, Kind::width) as usize;
        register
            .and_then(|register| known.value(dex, register, descriptor))
            .ok_or(format!("argument {number} is not a constant"))
    };
    target.types().0.iter().zip(1..).map(argument).collect()
}
