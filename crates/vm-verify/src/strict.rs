//! Faults for which ART rejects a class, though the code is safe to run.
//!
//! `minidvm verify` reports them. The VM does not look for them: class files may hold some, and others cost the loading
//! of classes.

use vm_dex::{AccessFlags, ClassData, CodeItem, Dex, EncodedMethod, Handler, InvokeKind, Op, descriptor};

use crate::Hierarchy;
use crate::error::{Result, reject};
use crate::graph::FlowGraph;
use crate::references::{Fit, THROWABLE, fit};

/// For a method that has passed [`verify_method`](crate::verify_method). `members` are those of its class.
pub fn check_strictly(
    dex: &Dex<'_>,
    members: &ClassData,
    method: &EncodedMethod,
    hierarchy: &mut dyn Hierarchy,
) -> Result<()> {
    let name = dex.string(dex.method_id(method.method).name);
    if method.access.contains(AccessFlags::CONSTRUCTOR) && name != "<init>" && name != "<clinit>" {
        reject!(0, "the method is flagged as a constructor, but not named like one");
    }
    let Ok(Some(code)) = dex.code(method) else { return Ok(()) };
    check_private_calls(dex, members, &code)?;
    if code.tries().len() == 0 {
        return Ok(());
    }
    let graph = FlowGraph::build(&code)?;
    check_caught_classes(dex, &graph, hierarchy)?;
    check_monitors(dex, &graph)
}

fn check_private_calls(dex: &Dex<'_>, members: &ClassData, code: &CodeItem<'_>) -> Result<()> {
    let direct = &members.direct_methods;
    for (pc, call) in code.instructions().map_while(std::result::Result::ok) {
        if let Op::Invoke(InvokeKind::Virtual | InvokeKind::Super) = call.op()
            && let Ok(at) = direct.binary_search_by_key(&call.method(), |method| method.method)
            && direct[at].access.contains(AccessFlags::PRIVATE)
        {
            reject!(pc, "{}: {} is private, and needs invoke-direct", call.opcode, dex.pretty_method(call.method()));
        }
    }
    Ok(())
}

fn check_caught_classes(dex: &Dex<'_>, graph: &FlowGraph, hierarchy: &mut dyn Hierarchy) -> Result<()> {
    for handler in graph.nodes().iter().flat_map(|node| graph.handlers(node)) {
        let first = &graph.nodes()[graph.blocks()[graph.block_at(handler.target)].nodes.start];
        if let Some(class) = handler.catch_type.map(|ty| dex.descriptor(ty))
            && first.instruction.op() == Op::MoveException
            && fit(hierarchy, class, THROWABLE) == Fit::No
        {
            reject!(first.pc, "move-exception: the handler catches {}, no Throwable", descriptor::source_form(class));
        }
    }
    Ok(())
}

/// While a monitor is held, a try must catch everything. There is no verdict where paths differ in what they hold.
fn check_monitors(dex: &Dex<'_>, graph: &FlowGraph) -> Result<()> {
    let catches_all = |handler: &Handler| handler.catch_type.is_none_or(|ty| dex.descriptor(ty) == THROWABLE);
    let mut held_at = vec![None; graph.blocks().len()];
    let (mut pending, mut unguarded) = (vec![(0, 0_u32)], None);
    while let Some((index, mut held)) = pending.pop() {
        match held_at[index].replace(held) {
            Some(earlier) if earlier == held => continue,
            Some(_) => return Ok(()),
            None => {}
        }
        let block = &graph.blocks()[index];
        for node in &graph.nodes()[block.nodes.clone()] {
            // ART takes it that this never throws.
            if node.instruction.op() == Op::MonitorExit {
                held = held.saturating_sub(1);
                continue;
            }
            let handlers = graph.handlers(node);
            if held > 0 && !handlers.is_empty() && !handlers.iter().any(catches_all) {
                unguarded.get_or_insert(node);
            }
            pending.extend(handlers.iter().map(|handler| (graph.block_at(handler.target), held)));
            held += u32::from(node.instruction.op() == Op::MonitorEnter);
        }
        pending.extend(graph.successors(block).iter().map(|&successor| (successor as usize, held)));
    }
    let Some(node) = unguarded else { return Ok(()) };
    reject!(node.pc, "{}: a monitor is held, but the try has no catch-all", node.instruction.opcode)
}
