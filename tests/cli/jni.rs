//! Tests JNI with native libraries that are built from the C sources in `programs/jni`.

use std::fs;

use crate::{Shell, repository};

/// The start of a shell command that builds `libdriver.so`. The caller appends the sources. It uses
/// the `jni.h` of the JDK on `PATH`.
const CC: &str = r#"include=$(dirname "$(realpath "$(command -v javac)")")/../include
                    cc -shared -fPIC -pthread -I"$include" -I"$include/linux" -o libdriver.so"#;
const RUN: &str = "minidvm -Djava.library.path=.";

/// Returns a shell in which `program` has been compiled: its Java code into `classes/`, and its C
/// code into `libdriver.so`.
fn built(program: &str) -> Shell {
    let shell = Shell::new();
    let javac = format!(
        "javac -J-XX:TieredStopAtLevel=1 --release 17 -encoding UTF-8 -d classes programs/jni/{program}/*.java"
    );
    shell.prints(
        &format!("{javac} && {{ {CC} programs/jni/{program}/driver.c; }}"),
        "",
    );
    shell
}

fn expected(program: &str) -> String {
    fs::read_to_string(
        repository()
            .join("programs/jni")
            .join(program)
            .join("expected"),
    )
    .unwrap()
    .trim_end()
    .into()
}

#[test]
fn every_kind_of_function_works_and_every_kind_of_reference_is_a_root() {
    built("tour").prints(&format!("{RUN} --verify-heap classes"), &expected("tour"));
}

#[test]
fn a_broken_rule_is_an_exception_that_names_it() {
    built("edges").prints(
        &format!("{RUN} classes classes/Main.class"),
        &expected("edges"),
    );
}

#[test]
fn a_library_that_cannot_load_says_why() {
    let shell = built("hello");
    shell.prints(
        &format!("{RUN} classes && cp libdriver.so good.so"),
        "Hello from C",
    );
    let refused = |make: &str, cause| {
        shell.throws(
            &format!("{make}\n{RUN} classes"),
            &format!("libdriver.so: {cause}"),
        )
    };
    refused(
        "echo text > libdriver.so",
        "it is not a shared library for Linux",
    );
    refused(
        "head -c 5000 good.so > libdriver.so",
        "it is damaged or cut short",
    );
    refused(
        // Byte 18 of an ELF file gives the processor, and 0x28 means 32-bit ARM.
        r"{ head -c 18 good.so; printf '\x28'; tail -c +20 good.so; } > libdriver.so",
        "it is built for 32-bit ARM",
    );
    refused(
        &format!("cp good.so liblog.so; {CC} -xc /dev/null -L. -Wl,--no-as-needed -llog"),
        "it is built for Android's C library (it needs liblog.so)",
    );
    refused(
        &format!("cp good.so libgone.so; {CC} -xc /dev/null -L. -Wl,--no-as-needed -lgone"),
        "libgone.so: cannot open shared object file",
    );
    refused(
        &format!("{CC} -xc - <<< 'int JNI_OnLoad() {{ return 7; }}'"),
        "its JNI_OnLoad returned 0x7",
    );
}

#[test]
fn an_apks_library_loads_unless_the_library_path_has_one() {
    let shell = built("hello");
    let pack =
        "mkdir -p lib/x86_64 && cp libdriver.so lib/x86_64 && jar cf app.apk lib -C classes .";
    shell.prints(&format!("{pack} && minidvm app.apk"), "Hello from C");
    shell.throws(
        &format!("echo text > libdriver.so; {RUN} app.apk"),
        "it is not a shared library",
    );
}
