//! Tests that exceeding a limit of the VM or of the operating system does not cause a crash. Either
//! the program gets a Java exception, or the VM exits with a one-line message.

use std::fs;

use vm_dex::AccessFlags;
use vm_dex::write::{Class, write_dex};

use crate::Shell;

#[test]
fn running_out_of_address_space_for_threads_is_a_java_error() {
    let line = "ulimit -v 1500000; minidvm run --heap-max 32m --main Exhaust samples.dex threads";
    Shell::new().prints(line, "java.lang.OutOfMemoryError");
}

#[test]
fn an_error_is_named_though_the_heap_is_too_full_to_print_it() {
    Shell::new().throws(
        "minidvm --heap-max 4m programs/shop/shop.dex",
        "java.lang.OutOfMemoryError: Java heap space",
    );
}

#[test]
fn running_out_of_descriptors_is_a_java_exception() {
    Shell::new().prints(
        "ulimit -n 64; minidvm run --main Exhaust samples.dex files",
        "java.io.FileNotFoundException",
    );
}

#[test]
fn running_out_of_memory_outside_the_heap_is_one_line() {
    let shell = Shell::new();
    fs::create_dir(shell.path("classes")).unwrap();
    shell.refuses(
        "truncate -s 1G classes/A.class; ulimit -v 500000; minidvm verify classes",
        "out of memory",
    );
}

#[test]
fn a_hierarchy_is_only_so_deep() {
    let shell = Shell::new();
    for is_interface in [false, true] {
        // Builds the class or interface `C<depth>`, which extends `C<depth - 1>`.
        let class = |depth: usize| {
            let above = (depth > 0).then(|| format!("LC{};", depth - 1).as_str().into());
            let (superclass, interface) = if is_interface {
                (None, above)
            } else {
                (above, None)
            };
            Class {
                descriptor: format!("LC{depth};").as_str().into(),
                flags: if is_interface {
                    AccessFlags::INTERFACE | AccessFlags::ABSTRACT
                } else {
                    AccessFlags::empty()
                },
                superclass: superclass.or(Some("Ljava/lang/Object;".into())),
                interfaces: interface.into_iter().collect(),
                ..Class::default()
            }
        };
        fs::write(
            shell.path("deep.dex"),
            write_dex(&(0..1100).map(class).collect::<Vec<_>>()).unwrap(),
        )
        .unwrap();
        shell.prints(
            "minidvm run --cp deep.dex --main Exhaust samples.dex classes",
            "java.lang.ClassFormatError",
        );
    }
}

#[test]
fn running_out_of_memory_for_classes_in_the_sandbox_is_a_java_error() {
    let line = "minidvm run --sandbox --no-jit --main ManyClasses samples.dex";
    Shell::new().prints(line, "java.lang.OutOfMemoryError");
}
