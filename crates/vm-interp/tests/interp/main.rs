//! Tests that run the interpreter on the embedded class library. The tests skip the class library's
//! start-up code, and the VM has only the few natives that are listed here or that a test
//! registers.

// The verifier's tests have an assembler, of which these tests use a part.
#[allow(dead_code)]
#[path = "../../../vm-verify/tests/verify/assemble.rs"]
mod assemble;
mod library_code;
mod safe_api;
#[cfg(all(tail_calls, target_arch = "x86_64"))]
mod tail_calls;
mod translation;

use vm_dex::{ClassDefIdx, Dex, Mutf8, Shorty};
use vm_interp::api::{
    ClassNatives, ClassSource, Definition, DexFile, Env, Obj, QuietEmbedder, Result, Vm, VmOptions,
    natives,
};

/// Finds classes in the dex files of the embedded class library.
struct Library(&'static [DexFile]);

impl ClassSource for Library {
    fn find(&self, _: Env, descriptor: &Mutf8) -> Result<Option<Definition>> {
        let found = vm_image::find_class(descriptor.as_bytes());
        Ok(found.map(|at| Definition {
            file: &self.0[at.dex],
            class_def: ClassDefIdx(at.class_def),
        }))
    }
}

/// Stands in for `Throwable.fillInStackTrace`, and records nothing.
fn no_stack_trace<'e>(_: Env<'e>, this: Obj<'e>) -> Obj<'e> {
    this
}

/// The natives that the class library needs to initialise `String` and to throw an exception.
const NATIVES: &[ClassNatives] = natives! {
    "java/lang/Object" { "getClass" => |_: Env, this: Obj| this.class() }
    "java/lang/Class" {
        "registerNatives" => |_: Env| (),
        "desiredAssertionStatus" => |_: Env| false,
        "getPrimitiveClass" => |env: Env, name: String| {
            b"ZBCSIJFDV"
                .iter()
                .filter_map(|&shorty| env.well_known().primitive(Shorty::from_byte(shorty)?))
                .find(|class| class.name() == name)
        },
    }
    "java/lang/Float" { "floatToRawIntBits" => |_: Env, value: f32| value.to_bits() as i32 }
    "java/lang/Double" {
        "doubleToRawLongBits" => |_: Env, value: f64| value.to_bits() as i64,
        "longBitsToDouble" => |_: Env, bits: i64| f64::from_bits(bits as u64),
    }
    "java/lang/StringUTF16" { "isBigEndian" => |_: Env| cfg!(target_endian = "big") }
    "java/lang/Throwable" { "fillInStackTrace" "(I)Ljava/lang/Throwable;" => no_stack_trace }
};

/// Runs `test` in a new VM. If it throws, this panics with a description of the exception.
fn with_vm(test: impl FnOnce(Env) -> Result<()>) {
    let open = |bytes| DexFile {
        dex: Dex::open(bytes).unwrap(),
        origin: "the library".into(),
        self_contained: false,
    };
    let library = Box::leak(Box::new(Library(
        Vec::from_iter(vm_image::dex_files().map(open)).leak(),
    )));
    let vm = Vm::new(VmOptions::default(), library, &QuietEmbedder).unwrap();
    vm.natives.register(NATIVES);
    vm.attach(1 << 20).unwrap().with_env(|env| {
        if env
            .load_core()
            .and_then(|()| env.well_known().string.initialize(env))
            .and_then(|()| test(env))
            .is_err()
        {
            panic!("{}", describe_exception(env));
        }
    });
}

/// Clears the pending exception, and returns its class and its message.
fn describe_exception(env: Env) -> String {
    let exception = env.take_exception().expect("an exception is pending");
    let message = exception.get("detailMessage").object().map(Obj::text);
    format!("{}: {}", exception.class(), message.unwrap_or_default())
}
