//! The rules that tie an instruction to the file's tables. They need no types of registers, and hold in dead code too.

use vm_dex::{Access, CodeItem, Dex, DexPc, IndexKind, Instruction, InvokeKind, Kind, Op, ProtoIdx, descriptor};

use crate::error::{Result, VerifyError, reject};
use crate::graph::{FlowGraph, Node};

pub(crate) fn check(dex: &Dex<'_>, code: &CodeItem<'_>, graph: &FlowGraph) -> Result<()> {
    for handler in graph.all_handlers() {
        if let Some(ty) = handler.catch_type.filter(|&ty| dex.descriptor(ty).first() != b'L') {
            reject!(handler.target, "the handler catches type {}, which is no class", ty.0);
        }
    }
    graph.nodes().iter().try_for_each(|node| check_instruction(dex, code, node))
}

fn check_instruction(dex: &Dex<'_>, code: &CodeItem<'_>, node: &Node) -> Result<()> {
    let Node { pc, ref instruction, .. } = *node;
    let opcode = instruction.opcode;
    let Some(count) = dex.count(opcode.index_kind()) else { return Ok(()) };
    if instruction.index >= count {
        reject!(pc, "{opcode}: index {} is out of range: the table has {count} entries", instruction.index);
    }
    if opcode.index_kind() == IndexKind::MethodAndProto && instruction.proto.0 >= dex.proto_count() {
        reject!(pc, "{opcode}: prototype {} is out of range", instruction.proto.0);
    }
    match opcode.index_kind() {
        IndexKind::Type => check_type(dex, pc, instruction),
        IndexKind::Field => check_field(dex, pc, instruction),
        IndexKind::Method | IndexKind::MethodAndProto => {
            check_callee(dex, pc, instruction)?;
            check_arguments(dex, code, pc, instruction)
        }
        IndexKind::CallSite => check_arguments(dex, code, pc, instruction),
        IndexKind::MethodHandle => {
            dex.method_handle(instruction.method_handle()).map(drop).map_err(|error| VerifyError::new(pc, error))
        }
        IndexKind::None | IndexKind::String | IndexKind::Proto => Ok(()),
    }
}

fn check_type(dex: &Dex<'_>, pc: DexPc, instruction: &Instruction) -> Result<()> {
    let ty = dex.descriptor(instruction.type_idx());
    let needed = match (instruction.op(), ty.as_bytes()) {
        (Op::NewInstance, [b'L', ..]) | (Op::NewArray, [b'[', ..]) => return Ok(()),
        (Op::FilledNewArray, [b'[', b'I' | b'L' | b'[', ..]) => return Ok(()),
        (Op::CheckCast | Op::InstanceOf, [b'L' | b'[', ..]) | (Op::ConstClass, _) => return Ok(()),
        (Op::NewInstance, _) => "a class",
        (Op::NewArray, _) => "an array type",
        (Op::FilledNewArray, _) => "an array of ints or references",
        _ => "a reference type",
    };
    reject!(pc, "{}: {} is not {needed}", instruction.opcode, descriptor::source_form(ty))
}

fn check_field(dex: &Dex<'_>, pc: DexPc, instruction: &Instruction) -> Result<()> {
    let declared = Access::of(dex.descriptor(dex.field_id(instruction.field()).ty).first());
    match instruction.op() {
        Op::InstanceGet(access) | Op::InstancePut(access) | Op::StaticGet(access) | Op::StaticPut(access)
            if declared == Some(access) =>
        {
            Ok(())
        }
        _ => reject!(pc, "{} does not suit the field {}", instruction.opcode, dex.pretty_field(instruction.field())),
    }
}

fn check_callee(dex: &Dex<'_>, pc: DexPc, instruction: &Instruction) -> Result<()> {
    let callee = dex.method_id(instruction.method());
    let name = dex.string(callee.name);
    let allowed = match instruction.op() {
        Op::InvokePolymorphic => {
            let class = dex.descriptor(callee.class);
            let is_handle = class == "Ljava/lang/invoke/MethodHandle;" || class == "Ljava/lang/invoke/VarHandle;";
            is_handle && name.first() != b'<'
        }
        Op::Invoke(InvokeKind::Direct) if name == "<init>" => dex.shorty(callee.proto).starts_with(b"V"),
        _ => name.first() != b'<',
    };
    if !allowed {
        reject!(pc, "{} may not call {}", instruction.opcode, dex.pretty_method(instruction.method()));
    }
    Ok(())
}

fn check_arguments(dex: &Dex<'_>, code: &CodeItem<'_>, pc: DexPc, instruction: &Instruction) -> Result<()> {
    let Instruction { opcode, args, .. } = *instruction;
    let proto = call_proto(dex, pc, instruction)?;
    let expected = argument_registers(dex, proto, has_receiver(dex, instruction));
    if args.len() != expected {
        reject!(pc, "{opcode} passes {} registers, but {} takes {expected}", args.len(), dex.signature(proto));
    }
    // smali leaves the other invokes out of its count.
    if matches!(instruction.op(), Op::Invoke(_)) && args.len() > code.outs.into() {
        reject!(pc, "{opcode} passes {} registers, but the method declares {} outgoing", args.len(), code.outs);
    }
    Ok(())
}

/// `MethodHandle.linkToStatic` and its like are the only static methods that are signature-polymorphic.
pub(crate) fn has_receiver(dex: &Dex<'_>, invoke: &Instruction) -> bool {
    match invoke.op() {
        Op::InvokePolymorphic => !dex.string(dex.method_id(invoke.method()).name).as_bytes().starts_with(b"linkTo"),
        op => !matches!(op, Op::Invoke(InvokeKind::Static) | Op::InvokeCustom),
    }
}

/// The signature by which an invoke passes its arguments, after the receiver.
pub(crate) fn call_proto(dex: &Dex<'_>, pc: DexPc, invoke: &Instruction) -> Result<ProtoIdx> {
    Ok(match invoke.op() {
        Op::InvokePolymorphic => invoke.proto,
        Op::InvokeCustom => dex.call_site(invoke.call_site()).map_err(|error| VerifyError::new(pc, error))?.proto,
        _ => dex.method_id(invoke.method()).proto,
    })
}

pub(crate) fn argument_registers(dex: &Dex<'_>, proto: ProtoIdx, has_receiver: bool) -> usize {
    let parameters = dex.shorty(proto).iter().skip(1).filter_map(|&letter| Kind::of(letter));
    usize::from(has_receiver) + parameters.map(|kind| usize::from(kind.width())).sum::<usize>()
}
