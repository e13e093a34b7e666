//! The static checks of an instruction: those that compare it with the dex file's tables of types,
//! fields and methods, and need no knowledge of what the registers hold.
//!
//! For example, `iget-wide` must name a field of type `long` or `double`, and a call must pass as
//! many registers as the callee's prototype takes.
//!
//! As in ART, only a few of these checks apply to unreachable code, because obfuscators fill such
//! code with invalid instructions. [`check_all`] makes those few, and [`check_reached`] makes the
//! rest.

use vm_dex::{
    Access, CodeItem, Dex, DexPc, IndexKind, Instruction, InvokeKind, Kind, MethodHandleKind,
    MethodIdx, Mutf8, Op, ProtoIdx, descriptor,
};

use crate::error::{Result, VerifyError, reject};
use crate::graph::{FlowGraph, Node};
use crate::rules::Rules;

/// The result type of most signature-polymorphic methods.
const OBJECT: &str = "Ljava/lang/Object;";

/// Checks the rules that hold in all code, reachable or not.
pub(crate) fn check_all(dex: &Dex<'_>, graph: &FlowGraph) -> Result<()> {
    for handler in graph.all_handlers() {
        if matches!(
            graph.node_at(handler.target).instruction.op(),
            Op::MoveResult(_)
        ) {
            reject!(
                handler.target,
                "an exception handler starts with move-result"
            );
        }
    }
    graph
        .nodes()
        .iter()
        .try_for_each(|node| check_operands(dex, node))
}

/// Checks that an instruction's table indices are in range, that a call of an instance method
/// passes a receiver, and that an allocation names the right kind of type.
fn check_operands(dex: &Dex<'_>, node: &Node) -> Result<()> {
    let Node {
        pc,
        ref instruction,
        ..
    } = *node;
    let opcode = instruction.opcode;
    // An opcode that has no table index needs none of these checks.
    let Some(count) = dex.count(opcode.index_kind()) else {
        return Ok(());
    };
    if instruction.index >= count {
        reject!(
            pc,
            "{opcode}: index {} is out of range: the table has {count} entries",
            instruction.index
        );
    }

    match instruction.op() {
        Op::InvokePolymorphic if instruction.proto.0 >= dex.proto_count() => {
            reject!(
                pc,
                "{opcode}: prototype {} is out of range",
                instruction.proto.0
            )
        }
        Op::Invoke(_) | Op::InvokePolymorphic
            if instruction.args.is_empty() && has_receiver(dex, instruction) =>
        {
            reject!(pc, "{opcode} passes no receiver")
        }
        Op::NewInstance | Op::NewArray => check_type(dex, pc, instruction),
        _ => Ok(()),
    }
}

/// Checks the rules that apply only to a reachable instruction. `node` is the instruction, `code`
/// is the code of its method, and `class` declares that method.
pub(crate) fn check_reached(
    dex: &Dex<'_>,
    class: &Mutf8,
    code: &CodeItem<'_>,
    node: &Node,
    rules: Rules,
) -> Result<()> {
    let Node {
        pc,
        ref instruction,
        ..
    } = *node;
    match instruction.opcode.index_kind() {
        IndexKind::Type => check_type(dex, pc, instruction),
        IndexKind::Field => check_field(dex, pc, instruction),
        IndexKind::Method | IndexKind::MethodAndProto => {
            check_callee(dex, class, pc, instruction)?;
            check_arguments(dex, code, pc, instruction)
        }
        IndexKind::CallSite => {
            if rules != Rules::ClassFile {
                check_bootstrap(dex, pc, instruction)?;
            }
            check_arguments(dex, code, pc, instruction)
        }
        IndexKind::MethodHandle => dex
            .method_handle(instruction.method_handle())
            .map(drop)
            .map_err(|error| VerifyError::new(pc, error)),
        // A payload, which is the data table of a switch or of `fill-array-data`, starts like a
        // `nop` whose upper byte is not zero. A real `nop` must be all zeros.
        IndexKind::None if instruction.op() == Op::Nop && code.bytecode.unit(pc) != Some(0) => {
            reject!(pc, "nop: its upper byte is not zero, which marks a payload")
        }
        IndexKind::None | IndexKind::String | IndexKind::Proto => Ok(()),
    }
}

/// Checks that the type which an instruction names is of the kind that its opcode needs.
fn check_type(dex: &Dex<'_>, pc: DexPc, instruction: &Instruction) -> Result<()> {
    let ty = dex.descriptor(instruction.type_idx());
    let (suits, needed) = match instruction.op() {
        Op::NewInstance => (ty.first() == b'L', "a class"),
        Op::NewArray | Op::FilledNewArray => (ty.first() == b'[', "an array type"),
        Op::ConstClass => (ty != "V", "the type of a value"),
        _ => (descriptor::is_reference(ty), "a reference type"),
    };
    if !suits {
        reject!(
            pc,
            "{}: {} is not {needed}",
            instruction.opcode,
            descriptor::source_form(ty)
        );
    }
    Ok(())
}

/// Checks that the opcode of a field access matches the field's declared type.
fn check_field(dex: &Dex<'_>, pc: DexPc, instruction: &Instruction) -> Result<()> {
    let declared = Access::of(dex.descriptor(dex.field_id(instruction.field()).ty).first());
    match instruction.op() {
        Op::InstanceGet(access)
        | Op::InstancePut(access)
        | Op::StaticGet(access)
        | Op::StaticPut(access)
            if declared == Some(access) =>
        {
            Ok(())
        }
        _ => reject!(
            pc,
            "{} does not suit the field {}",
            instruction.opcode,
            dex.pretty_field(instruction.field())
        ),
    }
}

/// Checks that this kind of invoke may call the method that it names. Only `invoke-direct` may call
/// a constructor, and nothing may call a class initialiser.
fn check_callee(dex: &Dex<'_>, caller: &Mutf8, pc: DexPc, instruction: &Instruction) -> Result<()> {
    let callee = dex.method_id(instruction.method());
    let name = dex.string(callee.name);
    let allowed = match instruction.op() {
        Op::InvokePolymorphic => is_signature_polymorphic(dex, caller, instruction.method()),
        // A constructor must return void. The first letter of a shorty is the result type.
        Op::Invoke(InvokeKind::Direct) if name == "<init>" => {
            dex.shorty(callee.proto).starts_with(b"V")
        }
        _ => name.first() != b'<',
    };
    if !allowed {
        reject!(
            pc,
            "{} may not call {}",
            instruction.opcode,
            dex.pretty_method(instruction.method())
        );
    }
    Ok(())
}

/// Returns whether the reference `method` names a signature-polymorphic method, and gives exactly
/// the parameter and result types with which that method is declared.
///
/// The *signature-polymorphic* methods are those methods of `MethodHandle` and `VarHandle` that are
/// declared to take an `Object[]` but accept any arguments. Only the class library may call the
/// internal ones, `invokeBasic` and `linkTo*`.
fn is_signature_polymorphic(dex: &Dex<'_>, caller: &Mutf8, method: MethodIdx) -> bool {
    let id = dex.method_id(method);
    let name = dex.string(id.name).to_str();
    let is_internal = name == "invokeBasic" || name.starts_with("linkTo");
    let result = match dex.descriptor(id.class).as_bytes() {
        b"Ljava/lang/invoke/MethodHandle;" if name == "invoke" || name == "invokeExact" => OBJECT,
        b"Ljava/lang/invoke/MethodHandle;"
            if is_internal && caller.as_bytes().starts_with(b"Ljava/") =>
        {
            OBJECT
        }
        b"Ljava/lang/invoke/VarHandle;" if let Some(result) = access_mode_result(&name) => result,
        _ => return false,
    };

    let proto = dex.proto(id.proto);
    let takes_objects = proto
        .parameters
        .iter()
        .map(|ty| dex.descriptor(ty).as_bytes())
        .eq([b"[Ljava/lang/Object;"]);
    takes_objects && dex.descriptor(proto.return_type) == result
}

/// Returns the declared result type of the `VarHandle` access method called `name`, or `None` if
/// there is no such method. A name consists of an operation and an optional memory ordering, such
/// as `getAndAdd` and `Acquire`.
fn access_mode_result(name: &str) -> Option<&'static str> {
    let orderings = ["Volatile", "Opaque", "Acquire", "Release", "Plain"];
    let operation = orderings
        .iter()
        .find_map(|ordering| name.strip_suffix(ordering))
        .unwrap_or(name);
    match name.split_at(operation.len()) {
        ("get", "" | "Volatile" | "Opaque" | "Acquire") => Some(OBJECT),
        ("set", "" | "Volatile" | "Opaque" | "Release") => Some("V"),
        ("compareAndSet", "") | ("weakCompareAndSet", "" | "Plain" | "Acquire" | "Release") => {
            Some("Z")
        }
        ("compareAndExchange" | "getAndSet" | "getAndAdd", "" | "Acquire" | "Release") => {
            Some(OBJECT)
        }
        (
            "getAndBitwiseOr" | "getAndBitwiseAnd" | "getAndBitwiseXor",
            "" | "Acquire" | "Release",
        ) => Some(OBJECT),
        _ => None,
    }
}

/// Checks that the call site of an `invoke-custom` is well formed and has a static bootstrap
/// method. A *call site* is the dex file's description of such a call, and its *bootstrap method*
/// chooses the call's target when the instruction first runs.
fn check_bootstrap(dex: &Dex<'_>, pc: DexPc, instruction: &Instruction) -> Result<()> {
    let bootstrap = dex
        .call_site(instruction.call_site())
        .and_then(|site| dex.method_handle(site.bootstrap));
    let bootstrap = bootstrap.map_err(|error| VerifyError::new(pc, error))?;
    if bootstrap.kind != MethodHandleKind::InvokeStatic {
        reject!(
            pc,
            "{}: the bootstrap method of the call site is not static",
            instruction.opcode
        );
    }
    Ok(())
}

/// Checks that a call passes as many registers as its prototype takes, and no more than the calling
/// method has reserved for outgoing arguments.
fn check_arguments(
    dex: &Dex<'_>,
    code: &CodeItem<'_>,
    pc: DexPc,
    instruction: &Instruction,
) -> Result<()> {
    let Instruction { opcode, args, .. } = *instruction;
    let proto = call_proto(dex, pc, instruction)?;
    let expected = argument_registers(dex, proto, has_receiver(dex, instruction));
    if args.len() != expected {
        reject!(
            pc,
            "{opcode} passes {} registers, but {} takes {expected}",
            args.len(),
            dex.signature(proto)
        );
    }
    if args.len() > code.outs.into() {
        reject!(
            pc,
            "{opcode} passes {} registers, but the method's outs_size is {}",
            args.len(),
            code.outs
        );
    }
    Ok(())
}

/// Returns whether the first argument of an invoke is a receiver. Among the signature-polymorphic
/// methods, only the `MethodHandle.linkTo*` family is static.
pub(crate) fn has_receiver(dex: &Dex<'_>, invoke: &Instruction) -> bool {
    match invoke.op() {
        Op::InvokePolymorphic => !dex
            .string(dex.method_id(invoke.method()).name)
            .as_bytes()
            .starts_with(b"linkTo"),
        op => !matches!(op, Op::Invoke(InvokeKind::Static) | Op::InvokeCustom),
    }
}

/// Returns the prototype that describes an invoke's result and its arguments, not counting the
/// receiver.
pub(crate) fn call_proto(dex: &Dex<'_>, pc: DexPc, invoke: &Instruction) -> Result<ProtoIdx> {
    Ok(match invoke.op() {
        Op::InvokePolymorphic => invoke.proto,
        Op::InvokeCustom => {
            dex.call_site(invoke.call_site())
                .map_err(|error| VerifyError::new(pc, error))?
                .proto
        }
        _ => dex.method_id(invoke.method()).proto,
    })
}

/// Returns how many registers the arguments of `proto` occupy. A `long` or `double` takes two.
pub(crate) fn argument_registers(dex: &Dex<'_>, proto: ProtoIdx, has_receiver: bool) -> usize {
    let parameters = dex
        .shorty(proto)
        .iter()
        .skip(1)
        .filter_map(|&shorty| Kind::of(shorty));
    let parameter_registers: usize = parameters.map(|kind| usize::from(kind.width())).sum();
    usize::from(has_receiver) + parameter_registers
}
