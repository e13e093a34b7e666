//! Turns Java examples into listings: compiles them with `javac`, converts them to dex, runs them
//! in the interpreter, and asks the JIT how it would compile them.

use std::fs;
use std::process::Command;

use vm_dex::Dex;
use vm_dex::disassemble::Listing;
use vm_interp::abi::slot_listing;
use vm_interp::api::{Env, Method, VmOptions};
use vm_jit::JitOptions;
use vm_jit::listing::{self, Pass};

use crate::machine;

/// How often an example's `run` is called. The first call links each instruction that it reaches
/// (resolves what the instruction names), and the later calls record the classes of receivers.
const RUNS: usize = 3;

/// A few lines of Java.
pub struct Example {
    /// The members of a class `Main`. They include `static void run()`, which calls the method that
    /// is to be listed.
    pub members: String,
    /// The name of the static method to list.
    pub method: &'static str,
    pub wants_machine_code: bool,
}

/// The forms that an example's method takes on its way through the VM.
pub struct Listings {
    /// The disassembled dex code.
    pub dex: String,
    /// The interpreter's own form of the instructions, after the example has run.
    pub slots: String,
    /// The graph after each pass, in the order in which the passes ran.
    pub graphs: Vec<(Pass, String)>,
    pub machine_code: Option<String>,
    /// The address of the heap, which the machine code contains.
    pub heap_base: usize,
}

/// Returns the listings of each example.
pub fn list_all(examples: &[Example]) -> Vec<Listings> {
    let dex: &[u8] = compile_to_dex(examples).leak();
    let programs = machine::open([dex].into_iter());
    machine::with_vm(VmOptions::default(), programs, |env| {
        // No method gets this hot, so the examples run only in the interpreter.
        let options = JitOptions {
            threshold: Some(1_000_000),
            perf_map: false,
        };
        vm_jit::install(env.vm(), options).unwrap();

        let numbered = examples.iter().enumerate();
        numbered
            .map(|(number, example)| list(env, &package(number), example))
            .collect()
    })
}

/// Returns the package of the example with this number. Each example has its own, so that all of
/// them can name their class `Main`.
fn package(number: usize) -> String {
    format!("example{number}")
}

/// Compiles all the examples into one dex file.
fn compile_to_dex(examples: &[Example]) -> Vec<u8> {
    let folder = tempfile::tempdir().unwrap();
    let mut javac = Command::new("javac");
    javac
        .args(["--release", "17", "-g:none", "-d"])
        .arg(folder.path());
    for (number, example) in examples.iter().enumerate() {
        let package = package(number);
        let source = format!("package {package}; class Main {{\n{}}}\n", example.members);
        let path = folder.path().join(format!("{package}.java"));
        fs::write(&path, source).unwrap();
        javac.arg(path);
    }
    let output = javac.output().expect("this test needs javac on PATH");
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );

    let mut classes = Vec::new();
    for number in 0..examples.len() {
        for entry in fs::read_dir(folder.path().join(package(number))).unwrap() {
            let bytes = fs::read(entry.unwrap().path()).unwrap();
            classes.extend(vm_dexer::convert_class(&bytes, &Default::default()).unwrap());
        }
    }
    vm_dex::write::write_dex(&classes).unwrap()
}

/// Runs one example, and lists its method.
fn list(env: Env, package: &str, example: &Example) -> Listings {
    let class = env.boot_class(&format!("{package}/Main")).unwrap();
    class.initialize(env).unwrap();
    let find = |name: &str| {
        let mut methods = class.direct_methods().iter();
        methods
            .find(|method| method.name().as_bytes() == name.as_bytes())
            .unwrap_or_else(|| panic!("no static method {name} in:\n{}", example.members))
    };
    for _ in 0..RUNS {
        let outcome = env.invoke(find("run"), &[]);
        assert!(outcome.is_ok(), "run() threw in:\n{}", example.members);
    }

    let method = find(example.method);
    let without_package = |text: &str| {
        text.replace(&format!("{package}."), "")
            .replace(&format!("{package}/"), "")
    };
    let mut graphs = listing::graphs(env, method).unwrap();
    for (_, graph) in &mut graphs {
        *graph = without_package(graph).replace("Main$", "");
    }
    let mut machine_code = None;
    if example.wants_machine_code {
        machine_code = Some(listing::machine_code(env, method).unwrap());
    }

    Listings {
        dex: without_package(&disassemble(method, package, example.method)),
        slots: without_package(&slot_listing(env, method).unwrap()),
        graphs,
        machine_code,
        heap_base: env.memory().base().addr(),
    }
}

/// Returns the dex code of `method`, which is called `name` and belongs to `Main` in `package`.
fn disassemble(method: &Method, package: &str, name: &str) -> String {
    let dex: &Dex = method.dex();
    let prefix = format!("L{package}/Main;->{name}(");
    let mut text = Vec::new();
    for (_, class) in dex.class_defs() {
        for encoded in dex.class_data(&class).unwrap().methods() {
            if dex
                .smali_method(encoded.method)
                .to_string()
                .starts_with(&prefix)
            {
                Listing::new(*dex, &mut text).method(encoded).unwrap();
            }
        }
    }
    format!("{}\n", String::from_utf8(text).unwrap().trim_end())
}
