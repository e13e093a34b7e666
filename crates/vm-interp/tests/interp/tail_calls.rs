//! Checks that each handler of the interpreter jumps to the next one, and does not call it. Rust
//! does not promise tail calls, so the test disassembles its own executable.

use std::process::Command;

#[test]
fn no_handler_calls_the_next_one() {
    let objdump = Command::new("objdump")
        .args(["--disassemble", "--demangle", "--no-show-raw-insn"])
        .arg(std::env::current_exe().unwrap())
        .output()
        .expect("binutils, which a C compiler needs too, has objdump");
    let listing = String::from_utf8(objdump.stdout).unwrap();
    let is_handler = |function: &&str| {
        function
            .lines()
            .next()
            .is_some_and(|name| name.ends_with("machine::enter>:"))
    };
    let handlers: Vec<&str> = listing.split("\n\n").filter(is_handler).collect();
    assert!(
        handlers.len() > 300,
        "only {} handlers found",
        handlers.len()
    );

    // A call of the next handler would be an indirect call. An indirect call relative to `%rip` is
    // harmless, because it reaches a named function through the global offset table.
    let calls_a_pointer = |line: &str| line.contains("call   *") && !line.contains("(%rip)");
    let callers: Vec<&str> = handlers
        .into_iter()
        .filter(|handler| handler.lines().any(calls_a_pointer))
        .collect();
    assert!(
        callers.is_empty(),
        "{} handlers grow the stack, such as\n{}",
        callers.len(),
        callers[0]
    );
}
