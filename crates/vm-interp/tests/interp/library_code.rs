//! Runs methods of the class library, to test calls, loops, exceptions and subtype tests on real
//! code.

use vm_interp::api::{Value, args};

use crate::{describe_exception, with_vm};

#[test]
fn static_calls_pass_narrow_and_wide_arguments() {
    with_vm(|env| {
        assert_eq!(
            env.call_static("java/lang/Math", "floorMod", "(JI)I", args![-7i64, 5])?,
            Value::Int(3)
        );
        assert_eq!(
            env.call_static("java/lang/Long", "reverse", "(J)J", args![6i64])?,
            Value::Long(6i64.reverse_bits())
        );
        Ok(())
    });
}

#[test]
fn loops_over_arrays_run() {
    with_vm(|env| {
        let array = env.array_from(&[5, -1, 9, 3, 3, 0, 12, -40])?;
        env.call_static("java/util/Arrays", "sort", "([I)V", args![array])?;
        assert_eq!(array.to_vec(), [-40, -1, 0, 3, 3, 5, 9, 12]);
        Ok(())
    });
}

#[test]
fn virtual_and_interface_calls_select_by_receiver() {
    with_vm(|env| {
        let map = env.construct(env.boot_class("java/util/TreeMap")?, "()V", &[])?;
        for key in ["pear", "apple", "\u{3b1}", "fig"] {
            let put = "(Ljava/lang/Object;Ljava/lang/Object;)Ljava/lang/Object;";
            map.call("put", put, args![env.string(key)?, Value::NULL])?;
        }
        assert_eq!(
            map.call("firstKey", "()Ljava/lang/Object;", &[])?
                .object()
                .unwrap()
                .text(),
            "apple"
        );
        assert_eq!(
            map.call("lastKey", "()Ljava/lang/Object;", &[])?
                .object()
                .unwrap()
                .text(),
            "\u{3b1}"
        );
        Ok(())
    });
}

#[test]
fn a_null_array_is_named_as_on_art() {
    with_vm(|env| {
        assert!(
            env.call_static("java/util/Arrays", "fill", "([II)V", args![Value::NULL, 1])
                .is_err()
        );
        assert_eq!(
            describe_exception(env),
            "java.lang.NullPointerException: Attempt to get length of null array"
        );
        Ok(())
    });
}

#[test]
fn an_unbound_native_names_itself() {
    with_vm(|env| {
        assert!(
            env.call_static("java/lang/StrictMath", "sin", "(D)D", args![1.0])
                .is_err()
        );
        let expected = "java.lang.UnsatisfiedLinkError: \
            No implementation found for double java.lang.StrictMath.sin(double)";
        assert_eq!(describe_exception(env), expected);
        Ok(())
    });
}

#[test]
fn subtype_tests_cover_interfaces_deep_classes_and_arrays() {
    with_vm(|env| {
        let cases = [
            ("java/util/ArrayList", "java/lang/Iterable", true),
            ("java/util/ArrayList", "java/util/Set", false),
            ("java/util/List", "java/lang/Object", true),
            ("java/lang/Object", "java/util/List", false),
            (
                "java/util/FormatFlagsConversionMismatchException",
                "java/util/IllegalFormatException",
                true,
            ),
            ("[[Ljava/lang/String;", "[Ljava/lang/Object;", true),
            ("[[Ljava/lang/String;", "[[Ljava/lang/Comparable;", true),
            ("[[Ljava/lang/String;", "[Ljava/lang/Comparable;", false),
            ("[[I", "[Ljava/lang/Cloneable;", true),
            ("[Ljava/util/List;", "[Ljava/util/Collection;", true),
            ("[Ljava/util/List;", "[Ljava/lang/Object;", true),
            (
                "[[[[[[[[[Ljava/lang/String;",
                "[[[[[[[[Ljava/lang/Object;",
                true,
            ),
            ("[[[[[[[[[I", "[[[[[[[[[Ljava/lang/Object;", false),
            ("[I", "[Ljava/lang/Object;", false),
            ("[I", "java/io/Serializable", true),
        ];
        for (class, of, expected) in cases {
            assert_eq!(
                env.boot_class(class)?.is_subtype_of(env.boot_class(of)?),
                expected,
                "{class} <: {of}"
            );
        }
        Ok(())
    });
}

#[test]
fn every_class_of_the_library_links() {
    with_vm(|env| {
        let unlinked: Vec<String> = vm_image::class_descriptors()
            .filter(|&name| {
                env.vm()
                    .boot_loader()
                    .resolve(env, vm_dex::Mutf8::new(name))
                    .is_err()
            })
            .map(|_| describe_exception(env))
            .collect();
        assert_eq!(unlinked, [""; 0]);
        Ok(())
    });
}
