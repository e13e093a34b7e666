//! Tests of method references, such as `this::name`, whose target may be an inherited protected
//! method.
//!
//! The *host* is the class that contains the reference. It may call a protected method that it
//! inherits from another package, but the class that is generated for the reference may not. The
//! converter therefore routes the call through a *bridge*, a private method that it adds to the
//! host. Where a program could notice the bridge, the converter instead leaves an `invoke-custom`,
//! for which `LambdaMetafactory` makes the object at run time.

use vm_dex::write::{Class, Method, Operand};
use vm_dex::{AccessFlags, Opcode};
use vm_dexer::{Options, convert_class};

use crate::class_file::{ClassFile, REF_INVOKE_STATIC, REF_INVOKE_VIRTUAL, op::*, tag};
use crate::verified_dex;

/// The host's superclass, which is in another package.
const BASE: &str = "other/Base";

/// The forms of a method reference.
#[derive(Clone, Copy)]
enum Form {
    /// `object::name`, where the object has this descriptor.
    Bound(&'static str),
    /// `Type::name` for an instance method, where the type has this descriptor.
    Unbound(&'static str),
    /// `Type::name` for a static method.
    Static,
}

/// Converts `Test extends other.Base`, which holds a reference to the method `owner.name(long)`.
/// `Test` itself declares the method `own(long)`.
fn convert(form: Form, owner: &str, name: &str, vm_hints: bool) -> Vec<Class> {
    let (kind, captured, receiver) = match form {
        Form::Bound(receiver) => (REF_INVOKE_VIRTUAL, receiver, ""),
        Form::Unbound(receiver) => (REF_INVOKE_VIRTUAL, "", receiver),
        Form::Static => (REF_INVOKE_STATIC, "", ""),
    };
    let mut file = ClassFile::default();
    file.superclass = Some(BASE);
    let body = file.member(owner, name, "(J)J");
    let handle = file.constant(tag::METHOD_HANDLE, &[&[kind], &body]);
    let method_type = file.method_type(&format!("({receiver}J)J"));
    let descriptor = format!("({captured})LFunction;");
    let [high, low] = file.dynamic(
        ("java/lang/invoke/LambdaMetafactory", "metafactory"),
        &[method_type, handle, method_type],
        "apply",
        &descriptor,
    );

    let load = if captured.is_empty() { NOP } else { ALOAD_0 };
    file.add_run(
        &descriptor,
        &[load, INVOKEDYNAMIC, high, low, 0, 0, ARETURN],
    );
    let own = file.code(&[LLOAD_1, LRETURN], &[], &[]);
    file.method(0, "own", "(J)J", &[own]);
    let options = Options {
        vm_hints,
        ..Options::default()
    };
    convert_class(&file.bytes(), &options).unwrap()
}

/// Returns the opcode and the target of the first call in `method`.
fn first_call(method: &Method) -> String {
    for instruction in &method.code.as_ref().unwrap().instructions {
        if let Operand::Method(target) = &instruction.operand {
            return format!(
                "{} {}{}",
                instruction.opcode.name(),
                target.class,
                target.name
            );
        }
    }
    panic!("{} makes no call", method.name);
}

#[test]
fn an_inherited_instance_method_is_called_through_a_hidden_bridge_in_the_host() {
    for form in [Form::Bound("LTest;"), Form::Unbound("LTest;")] {
        for owner in [BASE, "other/Grandparent", "Test"] {
            let mut classes = convert(form, owner, "inherited", true);
            assert_eq!(
                first_call(&classes[1].methods[0]),
                "invoke-direct LTest;lambda$bridge$$0"
            );
            let bridge = &classes[0].methods[2];
            assert_eq!(
                first_call(bridge),
                format!("invoke-virtual L{owner};inherited")
            );
            assert_eq!(
                bridge.flags,
                AccessFlags::PRIVATE | AccessFlags::SYNTHETIC | AccessFlags::HIDDEN
            );

            // Android's rules, which `verified_dex` applies, do not allow minidvm's own flags.
            for method in classes.iter_mut().flat_map(|class| &mut class.methods) {
                method.flags -= AccessFlags::HIDDEN;
            }
            verified_dex(&classes);
        }
    }
}

/// Without `vm_hints`, a bridge would show in stack traces. A static bridge would make the call
/// wait for the host's class initialiser. In both cases the `invoke-custom` must stay.
#[test]
fn the_metafactory_links_a_site_whose_bridge_could_be_noticed() {
    let cases = [
        convert(Form::Bound("LTest;"), BASE, "inherited", false),
        convert(Form::Static, BASE, "inherited", true),
        convert(Form::Static, "Test", "inherited", true),
    ];
    for classes in cases {
        let code = classes[0].methods[0].code.as_ref().unwrap();
        assert_eq!(code.instructions[0].opcode, Opcode::InvokeCustom);
        assert_eq!((classes.len(), classes[0].methods.len()), (1, 2));
    }
}

#[test]
fn a_method_that_cannot_be_an_inherited_protected_one_is_called_directly() {
    let cases = [
        (Form::Bound("LTest;"), "Test", "own", "virtual"),
        (Form::Bound("LTest;"), "java/lang/Object", "wait", "virtual"),
        (Form::Unbound("Lother/Base;"), BASE, "inherited", "virtual"),
        (Form::Static, "java/lang/Math", "abs", "static"),
    ];
    for (form, owner, name, kind) in cases {
        let classes = convert(form, owner, name, true);
        assert_eq!(
            first_call(&classes[1].methods[0]),
            format!("invoke-{kind} L{owner};{name}")
        );
        assert_eq!(classes[0].methods.len(), 2);
    }
}
