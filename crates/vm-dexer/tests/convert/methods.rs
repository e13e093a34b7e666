//! Tests of single methods: the dex code that particular bytecode converts to, and the errors for
//! invalid bytecode.
//!
//! Bytecode is written as bytes. A branch is followed by its distance in two bytes, so `GOTO, 0, 3`
//! jumps three bytes forward. `high, low` are the two bytes of a constant pool index.

use vm_dex::write::{Code, Operand};
use vm_dex::{AccessFlags, Opcode};
use vm_dexer::{ErrorKind, Options, convert_class};

use crate::class_file::{ClassFile, PRIVATE, STATIC, SYNCHRONIZED, list, op::*};
use crate::program::Type;
use crate::{machine, verified_dex};

/// The operand of `newarray` for an array of ints.
const T_INT: u8 = 10;

/// Returns the names of the instructions in `code`, separated by spaces.
pub fn opcodes(code: &Code) -> String {
    code.instructions
        .iter()
        .map(|instruction| instruction.opcode.name())
        .collect::<Vec<_>>()
        .join(" ")
}

/// Converts and verifies the class, and returns the code of its first method.
pub fn converted(file: &mut ClassFile) -> Code {
    let classes = file.convert().unwrap();
    verified_dex(&classes);
    classes[0].methods[0].code.clone().unwrap()
}

/// Asserts that a static method with this descriptor and bytecode converts to the `expected`
/// instructions.
#[track_caller]
fn check(descriptor: &str, code: &[u8], expected: &str) {
    assert_eq!(
        opcodes(&converted(ClassFile::default().add_run(descriptor, code))),
        expected
    );
}

#[test]
fn loads_and_stores_leave_no_moves() {
    check(
        "(I)I",
        &[ILOAD_0, ISTORE_1, ILOAD_1, ILOAD_0, IADD, IRETURN],
        "add-int/2addr return",
    );
}

#[test]
fn constants_become_literals() {
    check(
        "(I)I",
        &[ICONST_2, ILOAD_0, ISUB, BIPUSH, 9, IMUL, IRETURN],
        "rsub-int/lit8 mul-int/lit8 return",
    );
}

#[test]
fn assertions_are_removed_only_when_asked() {
    let mut file = ClassFile::default();
    let [high, low] = file.member("Test", "$assertionsDisabled", "Z");
    file.add_run(
        "()V",
        &[
            GETSTATIC,
            high,
            low,
            IFNE,
            0,
            5,
            ACONST_NULL,
            ATHROW,
            RETURN,
        ],
    );
    assert_eq!(
        opcodes(&converted(&mut file)),
        "sget-boolean if-nez const/4 throw return-void"
    );
    let classes = convert_class(
        &file.bytes(),
        &Options {
            without_assertions: true,
            ..Options::default()
        },
    )
    .unwrap();
    assert_eq!(
        opcodes(classes[0].methods[0].code.as_ref().unwrap()),
        "return-void"
    );
}

#[test]
fn the_array_decides_between_bytes_and_booleans() {
    let code = [ALOAD_0, ICONST_0, AALOAD, ICONST_0, BALOAD, IRETURN];
    check("([[Z)I", &code, "const/4 aget-object aget-boolean return");
    check("([[B)I", &code, "const/4 aget-object aget-byte return");
}

#[test]
fn an_array_of_constants_is_filled_from_a_payload() {
    let code = [
        ICONST_2, NEWARRAY, T_INT, DUP, ICONST_0, BIPUSH, 7, IASTORE, DUP, ICONST_1, BIPUSH, 8,
        IASTORE, ARETURN,
    ];
    check(
        "()[I",
        &code,
        "const/4 new-array fill-array-data return-object",
    );
}

#[test]
fn a_new_array_is_filled_at_once_only_if_no_store_can_throw() {
    let with = |component: &str| {
        let mut file = ClassFile::default();
        let [high, low] = file.class(component);
        let code = [
            ICONST_1, ANEWARRAY, high, low, DUP, ICONST_0, ALOAD_0, AASTORE, ARETURN,
        ];
        opcodes(&converted(
            file.add_run("(Ljava/lang/Object;)Ljava/lang/Object;", &code),
        ))
    };
    assert_eq!(
        with("java/lang/Object"),
        "filled-new-array move-result-object return-object"
    );
    assert_eq!(
        with("Test"),
        "const/4 new-array const/4 aput-object return-object"
    );
}

#[test]
fn a_cast_works_on_a_copy_while_the_original_is_needed() {
    let mut file = ClassFile::default();
    let [high, low] = file.class("java/lang/Comparable");
    let code = converted(file.add_run(
        "(LTest;)LTest;",
        &[ALOAD_0, CHECKCAST, high, low, POP, ALOAD_0, ARETURN],
    ));
    assert_eq!(opcodes(&code), "move-object check-cast return-object");
}

#[test]
fn a_synchronized_method_unlocks_on_every_way_out() {
    let mut file = ClassFile::default();
    let code = file.code(&[ALOAD_1, ICONST_0, BALOAD, IRETURN], &[], &[]);
    file.method(SYNCHRONIZED, "run", "([B)I", &[code]);
    assert_eq!(
        file.convert().unwrap()[0].methods[0].flags,
        AccessFlags::DECLARED_SYNCHRONIZED
    );
    let code = converted(&mut file);
    assert_eq!(
        opcodes(&code),
        "monitor-enter const/4 aget-byte monitor-exit return move-exception monitor-exit throw"
    );
    assert_eq!(
        (
            code.tries[0].start,
            code.tries[0].end,
            code.tries[0].catch_all
        ),
        (2, 3, Some(5))
    );
}

#[test]
fn a_handler_that_nothing_can_throw_into_is_dropped() {
    let mut file = ClassFile::default();
    let code = file.code(&[ILOAD_0, IRETURN, ICONST_0, IRETURN], &[[0, 2, 2, 0]], &[]);
    let code = converted(file.method(STATIC, "run", "(I)I", &[code]));
    assert_eq!((opcodes(&code).as_str(), code.tries.len()), ("return", 0));
}

#[test]
fn lines_follow_their_instructions() {
    let mut file = ClassFile::default();

    // Offset 2 is on line 20, and offset 0 on line 10. The table is deliberately out of order.
    let lines = file.attribute("LineNumberTable", &list(&[[0, 2, 0, 20], [0, 0, 0, 10]]));
    let code = file.code(&[ILOAD_0, INEG, IRETURN], &[], &[lines]);
    assert_eq!(
        converted(file.method(STATIC, "run", "(I)I", &[code])).lines,
        [(0, 10), (1, 20)]
    );
}

#[test]
fn each_call_of_a_subroutine_returns_to_its_own_place() {
    let mut file = ClassFile::default();
    let [high, low] = file.member("World", "call", "(I)I");

    // `main` calls `outer` twice, and adds 10 to local 0 in between. `outer` calls `inner`, and
    // then adds 1 to local 0. `inner` passes local 0 to `World.call`, whose arguments the test
    // interpreter records.
    let main = [JSR, 0, 10, IINC, 0, 10, JSR, 0, 4, RETURN];
    let outer = [ASTORE_1, JSR, 0, 8, IINC, 0, 1, RET, 1];
    let inner = [ASTORE_2, ILOAD_0, INVOKESTATIC, high, low, POP, RET, 2];
    let dex = verified_dex(
        &file
            .add_run("(I)V", &[&main[..], &outer, &inner].concat())
            .convert()
            .unwrap(),
    );
    assert_eq!(machine::run(&dex, &[(Type::Int, 5)]).0, [[5], [16]]);
}

#[test]
fn a_branch_reaches_over_more_than_32_k_code_units() {
    let mut file = ClassFile::default();
    let [high, low] = file.member("World", "call", "(I)I");

    // If the argument is 0, a `goto_w` skips all the multiplications.
    let body = [BIPUSH, 3, IMUL].repeat(20_000);
    let head = [
        [ILOAD_0, ILOAD_0, IFNE, 0, 8, GOTO_W].as_slice(),
        &(5 + body.len() as i32).to_be_bytes(),
    ]
    .concat();
    let code = [&head[..], &body, &[INVOKESTATIC, high, low, RETURN]].concat();
    let dex = verified_dex(&file.add_run("(I)V", &code).convert().unwrap());
    assert_eq!(machine::run(&dex, &[(Type::Int, 0)]).0, [[0]]);
    assert_eq!(
        machine::run(&dex, &[(Type::Int, 1)]).0,
        [[i64::from(3_i32.wrapping_pow(20_000))]]
    );
}

#[test]
fn a_switch_may_end_at_the_greatest_int() {
    // The default target, the lowest key, the highest key, and the target of the one case.
    let table = [19, i32::MAX, i32::MAX, 21].map(i32::to_be_bytes).concat();
    let code = [
        &[ILOAD_0, TABLESWITCH, 0, 0],
        &table[..],
        &[ICONST_0, IRETURN, ICONST_1, IRETURN],
    ]
    .concat();
    check("(I)I", &code, "packed-switch const/4 return const/4 return");
}

#[test]
fn calls_take_the_form_that_their_target_needs() {
    let form = |opcode: u8, class: &str, name: &str| {
        let mut file = ClassFile::default();
        let [high, low] = file.member(class, name, "()V");
        let code = file.code(&[ALOAD_0, opcode, high, low, RETURN], &[], &[]);
        let classes = file
            .method(PRIVATE, "own", "()V", &[code])
            .convert()
            .unwrap();
        classes[0].methods[0]
            .code
            .clone()
            .unwrap()
            .instructions
            .remove(0)
    };
    assert_eq!(
        form(INVOKEVIRTUAL, "Test", "own").opcode,
        Opcode::InvokeDirect
    );
    assert_eq!(
        form(INVOKEVIRTUAL, "Other", "own").opcode,
        Opcode::InvokeVirtual
    );
    assert_eq!(
        form(INVOKESPECIAL, "java/lang/Object", "notify").opcode,
        Opcode::InvokeSuper
    );
    let Operand::Polymorphic(call) =
        form(INVOKEVIRTUAL, "java/lang/invoke/VarHandle", "setOpaque").operand
    else {
        panic!()
    };
    assert_eq!(
        (call.0.descriptor.to_string(), call.1.to_string()),
        ("([Ljava/lang/Object;)V".into(), "()V".into())
    );
}

#[test]
fn bad_code_is_refused_with_its_cause() {
    // A `lookupswitch` with the same key twice. Its operands are the default target, the number of
    // cases, and a key and a target for each case.
    let unsorted = [
        &[ILOAD_0, LOOKUPSWITCH, 0, 0],
        &[-1, 2, 5, -1, 5, -1].map(i32::to_be_bytes).concat()[..],
    ]
    .concat();
    let cases: [(&[u8], &str); 11] = [
        (&[IRETURN], "the operand stack underflows"),
        (&[LLOAD_0, IRETURN], "an operand is not a long or a double"),
        (
            &[ILOAD_1, IRETURN],
            "local 1 may be read before it is written",
        ),
        (&[ILOAD_0], "execution falls off the end of the code"),
        (&[GOTO, 0, 1], "no instruction starts at offset 1"),
        (&[GOTO, 0, 3], "at offset 0: a branch leaves the code"),
        (
            &[ILOAD_0, GOTO, 0xff, 0xff],
            "paths meet with different kinds of values",
        ),
        (&[0xfe], "at offset 0: unknown opcode 0xfe"),
        (&[RET, 0], "a `ret` has nowhere to return to"),
        (&[JSR, 0, 0, RETURN], "a subroutine is recursive"),
        (
            &unsorted,
            "at offset 1: the keys of a switch are out of order",
        ),
    ];
    for (code, message) in cases {
        let error = ClassFile::default()
            .add_run("(I)I", code)
            .convert()
            .unwrap_err();
        assert_eq!(
            (error.kind, error.to_string()),
            (ErrorKind::Verify, format!("Test.run(I)I: {message}"))
        );
    }
}

#[test]
fn subroutines_that_multiply_without_bound_are_refused() {
    // Each of 40 subroutines calls the next one twice, so inlining would make 2^40 copies.
    let code = [
        [JSR, 0, 8, JSR, 0, 5, RETURN, 0].to_vec(),
        [ASTORE_1, JSR, 0, 8, JSR, 0, 5, RET, 1].repeat(40),
    ]
    .concat();
    let error = ClassFile::default()
        .add_run("()V", &[&code[..], &[ASTORE_1, RET, 1]].concat())
        .convert()
        .unwrap_err();
    assert_eq!(
        (error.kind, error.message.as_str()),
        (ErrorKind::Unsupported, "the code is too complex to convert")
    );
}
