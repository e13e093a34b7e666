//! Tests of whole classes: attributes, flags, the code that replaces an `invokedynamic` (a *call
//! site*), and damaged files.

use vm_dex::write::{Annotation, Class, Value};
use vm_dex::{AccessFlags, Visibility};
use vm_dexer::{ErrorKind, Options, convert_class};

use crate::class_file::{ABSTRACT, ClassFile, Index, STATIC, list, op::*, tag};
use crate::methods::{converted, opcodes};
use crate::verified_dex;

// Flags for `LambdaMetafactory.altMetafactory`, which creates lambdas on a JVM. They say that the
// lambda is serialisable, and that a list of extra (marker) interfaces follows the flags.
pub const SERIALIZABLE: i32 = 1;
const MARKERS: i32 = 2;

const LAMBDAS: &str = "java/lang/invoke/LambdaMetafactory";
const CONCAT: (&str, &str) = (
    "java/lang/invoke/StringConcatFactory",
    "makeConcatWithConstants",
);

/// Adds a method that passes its int argument to the call site `site`, and returns the result.
fn calling(mut file: ClassFile, site: Index) -> ClassFile {
    file.add_run(
        "(I)Ljava/lang/Object;",
        &[ILOAD_0, INVOKEDYNAMIC, site[0], site[1], 0, 0, ARETURN],
    );
    file
}

/// Returns a class with a `Function<Integer, Integer>` lambda that captures an int. `flags` are the
/// flags of `altMetafactory`.
pub fn with_lambda(flags: i32) -> ClassFile {
    let mut file = ClassFile::default();
    let arguments = [
        file.method_type("(Ljava/lang/Object;)Ljava/lang/Object;"),
        file.static_handle("Test", "body", "(IJ)I"),
        file.method_type("(Ljava/lang/Integer;)Ljava/lang/Integer;"),
        file.constant(tag::INT, &[&flags.to_be_bytes()]),
    ];
    let site = file.dynamic(
        (LAMBDAS, "altMetafactory"),
        &arguments,
        "apply",
        "(I)Ljava/util/function/Function;",
    );
    calling(file, site)
}

/// Returns a class that concatenates one int according to `recipe`, which is literal text with
/// `\u{1}` wherever an argument goes.
pub fn with_concatenation(recipe: &str) -> ClassFile {
    let mut file = ClassFile::default();
    let recipe = file.string(recipe);
    let site = file.dynamic(CONCAT, &[recipe], "concat", "(I)Ljava/lang/String;");
    calling(file, site)
}

/// Returns a class that loads one dynamic constant twice.
pub fn with_dynamic_constant() -> ClassFile {
    let mut file = ClassFile::default();
    let argument = file.string("argument");
    let [high, low] = file.dynamic(("Test", "make"), &[argument], "name", "I");
    file.add_run("()I", &[LDC_W, high, low, LDC_W, high, low, IADD, IRETURN]);
    file
}

/// Returns a class that has most kinds of attribute. Its method has an annotation whose value is
/// nested in `depth` arrays.
pub fn with_attributes(depth: usize) -> ClassFile {
    let mut file = ClassFile::default();
    let this = file.class("Test");
    let outer = file.class("Outer");
    let member = file.class("Test$Member");
    let name = file.text("name");
    let signature = file.text("Ljava/util/List<LTest;>;");
    let int = file.text("I");
    let inner_classes = list(&[
        [this, outer, name, [0, 9]].concat(),
        [member, this, name, [0, 0]].concat(),
    ]);
    file.attributes = vec![
        file.attribute("InnerClasses", &inner_classes),
        file.attribute("Signature", &signature),
        file.attribute("NestHost", &outer),
        file.attribute("PermittedSubclasses", &list(&[member])),
        file.attribute("Record", &list(&[[name, int, [0, 0]].concat()])),
    ];

    // An array of one element is the tag `[` and the count 1. The innermost value is a string.
    let value = [&b"[\0\x01".repeat(depth)[..], b"s", &name].concat();
    let hidden = file.text("Ljdk/internal/vm/annotation/Hidden;");
    let annotation = [&hidden[..], &list(&[[&name[..], &value].concat()])].concat();
    let attributes = [
        file.attribute("RuntimeVisibleAnnotations", &list(&[annotation])),
        file.attribute("Exceptions", &list(&[outer])),
        file.attribute("MethodParameters", &[&[1], &name[..], &[0, 0x10]].concat()),
        file.attribute("AnnotationDefault", &value),
    ];
    file.method(ABSTRACT, "method", "(I)V", &attributes);
    file
}

/// Returns one line of text for each system annotation, which is how dex stores what a class file
/// keeps in an attribute.
fn show(annotations: &[Annotation]) -> Vec<String> {
    let system = annotations
        .iter()
        .filter(|annotation| annotation.visibility == Visibility::System);
    let line = |annotation: &Annotation| {
        let elements = annotation
            .elements
            .iter()
            .map(|(name, value)| format!(" {name}={value:?}"));
        annotation
            .descriptor
            .to_string()
            .replace("Ldalvik/annotation/", "")
            + &elements.collect::<String>()
    };
    system.map(line).collect()
}

fn method_names(class: &Class) -> Vec<String> {
    class
        .methods
        .iter()
        .map(|method| method.name.to_string())
        .collect()
}

#[test]
fn attributes_become_system_annotations() {
    let classes = with_attributes(0).convert().unwrap();
    verified_dex(&classes);
    let of_class = [
        r#"EnclosingClass; value=Type("LOuter;")"#,
        r#"InnerClass; accessFlags=Int(9) name=String("name")"#,
        r#"MemberClasses; value=Array([Type("LTest$Member;")])"#,
        r#"Signature; value=Array([String("Ljava/util/List<"), String("LTest;"), String(">;")])"#,
        r#"NestHost; host=Type("LOuter;")"#,
        r#"PermittedSubclasses; value=Array([Type("LTest$Member;")])"#,
        concat!(
            "Record; componentAnnotationVisibilities=Array([Array([])]) ",
            "componentAnnotations=Array([Array([])]) ",
            r#"componentNames=Array([String("name")]) componentSignatures=Array([Null]) "#,
            r#"componentTypes=Array([Type("I")])"#
        ),
        r#"AnnotationDefault; value=Annotation("LTest;", [("method", String("name"))])"#,
    ];
    assert_eq!(show(&classes[0].annotations), of_class);
    let of_method = [
        r#"Throws; value=Array([Type("LOuter;")])"#,
        r#"MethodParameters; accessFlags=Array([Int(16)]) names=Array([String("name")])"#,
    ];
    assert_eq!(show(&classes[0].methods[0].annotations), of_method);
    assert_eq!(
        classes[0].methods[0].annotations[0].elements,
        [("name".into(), Value::String("name".into()))]
    );
}

#[test]
fn flags_that_only_android_refuses_are_dropped() {
    let mut file = ClassFile::default();
    let constructor = file.member("java/lang/Object", "<init>", "()V");
    let code = file.code(
        &[
            ALOAD_0,
            INVOKESPECIAL,
            constructor[0],
            constructor[1],
            RETURN,
        ],
        &[],
        &[],
    );
    file.method(AccessFlags::BRIDGE.bits() as u16, "<init>", "()V", &[code]);
    file.method(
        (AccessFlags::ABSTRACT | AccessFlags::STRICT).bits() as u16,
        "method",
        "()V",
        &[],
    );
    let classes = file.convert().unwrap();
    verified_dex(&classes);
    let flags: Vec<AccessFlags> = classes[0]
        .methods
        .iter()
        .map(|method| method.flags)
        .collect();
    assert_eq!(flags, [AccessFlags::CONSTRUCTOR, AccessFlags::ABSTRACT]);
}

#[test]
fn hints_become_flags_only_when_asked() {
    let flags = |vm_hints| {
        let classes = convert_class(
            &with_attributes(0).bytes(),
            &Options {
                vm_hints,
                ..Options::default()
            },
        )
        .unwrap();
        classes[0].methods[0].flags
    };
    assert_eq!(flags(false), AccessFlags::ABSTRACT);
    assert_eq!(flags(true), AccessFlags::ABSTRACT | AccessFlags::HIDDEN);
}

#[test]
fn annotations_nest_only_so_deep() {
    verified_dex(&with_attributes(48).convert().unwrap());
    assert_eq!(
        with_attributes(50_000).convert().unwrap_err().message,
        "an annotation nests more than 48 deep"
    );
}

#[test]
fn a_lambda_gets_a_class_that_adapts_its_arguments() {
    let mut file = with_lambda(0);
    assert_eq!(
        opcodes(&converted(&mut file)),
        "new-instance invoke-direct return-object"
    );
    let lambda = file.convert().unwrap().remove(1);
    assert_eq!(lambda.descriptor, "LTest$$Lambda$0;");
    assert_eq!(
        show(&lambda.annotations),
        [r#"NestHost; host=Type("LTest;")"#]
    );
    assert_eq!(method_names(&lambda), ["apply", "<init>"]);
    assert_eq!(
        opcodes(lambda.methods[0].code.as_ref().unwrap()),
        "iget check-cast invoke-virtual move-result int-to-long invoke-static move-result \
         invoke-static move-result-object return-object"
    );
}

#[test]
fn a_serializable_lambda_replaces_itself() {
    let classes = with_lambda(SERIALIZABLE).convert().unwrap();
    verified_dex(&classes);
    assert_eq!(
        classes[1].interfaces,
        ["Ljava/util/function/Function;", "Ljava/io/Serializable;"]
    );
    assert_eq!(
        method_names(&classes[1]),
        ["apply", "writeReplace", "<init>"]
    );
}

#[test]
fn concatenation_uses_a_builder() {
    assert_eq!(
        opcodes(&converted(&mut with_concatenation("n = \u{1}"))),
        "new-instance invoke-direct const-string invoke-virtual invoke-virtual invoke-virtual \
         move-result-object return-object"
    );
}

#[test]
fn a_site_that_its_bootstrap_method_would_refuse_is_left_to_it() {
    // The recipe asks for two arguments but gets one, and the lambda lacks the list of marker
    // interfaces that its flags announce.
    for mut file in [with_concatenation("\u{1}\u{1}"), with_lambda(MARKERS)] {
        assert_eq!(
            opcodes(&converted(&mut file)),
            "invoke-custom move-result-object return-object"
        );
    }
}

#[test]
fn the_loads_of_a_dynamic_constant_share_a_call_site() {
    let classes = with_dynamic_constant().convert().unwrap();
    assert_eq!(
        vm_dex::Dex::open(&verified_dex(&classes))
            .unwrap()
            .call_site_count(),
        1
    );
    assert_eq!(method_names(&classes[1]), ["link"]);
}

#[test]
fn a_damaged_file_is_refused_with_its_cause() {
    let good = with_attributes(0).bytes();
    let twice = ClassFile::default()
        .add_run("()V", &[RETURN])
        .add_run("()V", &[RETURN])
        .bytes();
    let cases = [
        (good[..40].to_vec(), "truncated class file"),
        (
            [&good[..], &[0]].concat(),
            "extra bytes at the end of the class file",
        ),
        (
            b"dex\n039\0".to_vec(),
            "not a class file: it does not start with 0xCAFEBABE",
        ),
        (twice, "Test: run ()V is defined twice"),
        (
            ClassFile::default()
                .method(STATIC, "run", "()V", &[])
                .bytes(),
            "Test.run()V: the method has no code",
        ),
        (
            ClassFile::default().add_run("(La.b;)V", &[RETURN]).bytes(),
            "constant #3 is not a method descriptor",
        ),
    ];
    for (bytes, message) in cases {
        let error = convert_class(&bytes, &Options::default()).unwrap_err();
        assert_eq!(
            (error.kind, error.to_string().as_str()),
            (ErrorKind::Format, message)
        );
    }
    // Byte 7 is the low byte of the major version, which is 65 for Java 21.
    let java_21 = [&good[..7], &[65], &good[8..]].concat();
    assert_eq!(
        convert_class(&java_21, &Options::default())
            .unwrap_err()
            .kind,
        ErrorKind::Version
    );
}
