//! Compiles `abi.c`, which holds the few functions that stable Rust cannot express.
fn main() {
    println!("cargo::rerun-if-changed=src/abi.c");
    cc::Build::new()
        .file("src/abi.c")
        .compile("minidvm_jni_abi");
}
