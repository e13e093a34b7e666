//! Finds the calls of a method, and their arguments where those are constants.

use rustc_hash::FxHashSet;
use vm_dex::{CodeItem, Dex, DexPc, Instruction, Kind, MethodId, MethodIdx, Op};
use vm_verify::FlowGraph;

use super::constants::{self, Known};
use crate::analysis::catalog::{Catalog, Method, bodies, method_ids};
use crate::analysis::value::Value;

pub(super) struct Site {
    pub dex: Dex<'static>,
    /// The method that makes the call.
    pub caller: MethodIdx,
    pub pc: DexPc,
    /// Or why they are not known.
    pub arguments: Result<Vec<Value>, String>,
}

pub(super) fn find(catalog: &Catalog, target: &Method) -> Vec<Site> {
    let mut sites = Vec::new();
    for &dex in &catalog.file().dex_files {
        let references = references(&dex, catalog, target);
        if references.is_empty() {
            continue;
        }
        let is_call = |it: &Instruction| matches!(it.op(), Op::Invoke(_)) && references.contains(&it.method());
        for (caller, code) in bodies(&dex) {
            let found = calls_in(&dex, &code, target, is_call).into_iter();
            sites.extend(found.map(|(pc, arguments)| Site { dex, caller, pc, arguments }));
        }
    }
    sites
}

/// A call may name the method through a subclass.
fn references(dex: &Dex<'_>, catalog: &Catalog, target: &Method) -> FxHashSet<MethodIdx> {
    let resolves_to_target = |(_, id): &(MethodIdx, MethodId)| {
        *dex.string(id.name) == *target.name
            && dex.signature(id.proto) == target.signature
            && catalog.methods(dex.descriptor(id.class), |name| *name == *target.name).contains(target)
    };
    method_ids(dex).filter(resolves_to_target).map(|(index, _)| index).collect()
}

fn calls_in(
    dex: &Dex<'_>,
    code: &CodeItem<'_>,
    target: &Method,
    is_call: impl Fn(&Instruction) -> bool,
) -> Vec<(DexPc, Result<Vec<Value>, String>)> {
    let pcs: Vec<DexPc> = code.instructions().flatten().filter(|(_, it)| is_call(it)).map(|(pc, _)| pc).collect();
    if pcs.is_empty() {
        return Vec::new();
    }
    match FlowGraph::build(code) {
        Ok(graph) => {
            let mut calls = Vec::new();
            constants::walk(code, &graph, |node, known| {
                calls.extend(
                    is_call(&node.instruction).then(|| (node.pc, arguments(dex, &node.instruction, known, target))),
                );
            });
            calls
        }
        Err(error) => {
            pcs.into_iter().map(|pc| (pc, Err(format!("the calling method is malformed: {error}")))).collect()
        }
    }
}

fn arguments(dex: &Dex<'_>, call: &Instruction, known: &Known, target: &Method) -> Result<Vec<Value>, String> {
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
