//! Makes a minimal VM for tests. It has the embedded class library and the test's own dex files,
//! but it does not run the library's start-up code, and has only the few native methods that the
//! tests reach.

use std::cell::RefCell;
use std::ops::ControlFlow;

use vm_dex::{ClassDefIdx, Dex, Mutf8, Shorty};
use vm_interp::api::{
    ClassNatives, ClassRef, ClassSource, Definition, DexFile, Env, Obj, QuietEmbedder, Result, Vm,
    VmOptions, natives,
};

thread_local! {
    /// The class and stack trace of each exception that was created since the test last emptied
    /// this list.
    pub static TRACES: RefCell<Vec<String>> = const { RefCell::new(Vec::new()) };
}

/// Finds a class in the class library, or else in the test's programs.
struct Classes {
    library: &'static [DexFile],
    programs: &'static [DexFile],
}

impl ClassSource for Classes {
    fn find(&self, _: Env, descriptor: &Mutf8) -> Result<Option<Definition>> {
        let in_library = vm_image::find_class(descriptor.as_bytes());
        let found = in_library.map(|at| Definition {
            file: &self.library[at.dex],
            class_def: ClassDefIdx(at.class_def),
        });
        let in_program = |file: &'static DexFile| {
            Some(Definition {
                file,
                class_def: file.dex.find_class(descriptor)?,
            })
        };
        Ok(found.or_else(|| self.programs.iter().find_map(in_program)))
    }
}

/// Stands in for `Throwable.fillInStackTrace`, and adds the stack trace to [`TRACES`].
fn note_trace<'e>(env: Env<'e>, this: Obj<'e>) -> Obj<'e> {
    let mut trace = this.class().to_string();
    env.walk_frames(|frame| {
        trace += &format!(" < {}@{:x}", frame.method.name(), frame.pc.unwrap_or(0));
        ControlFlow::<()>::Continue(())
    });
    TRACES.with_borrow_mut(|traces| traces.push(trace));
    this
}

/// Implements `Class.getPrimitiveClass`, which returns the class for a name such as `int`.
fn primitive_class(env: Env, name: String) -> Option<ClassRef> {
    b"ZBCSIJFDV"
        .iter()
        .filter_map(|&shorty| env.well_known().primitive(Shorty::from_byte(shorty)?))
        .find(|class| class.name() == name)
}

/// The native methods that are needed to initialise `String` and the number classes, and to create
/// exceptions.
const NATIVES: &[ClassNatives] = natives! {
    "java/lang/Object" { "getClass" => |_: Env, this: Obj| this.class() }
    "java/lang/Class" {
        "registerNatives" => |_: Env| (),
        "desiredAssertionStatus" => |_: Env| false,
        "getPrimitiveClass" => primitive_class,
    }
    "java/lang/Float" { "floatToRawIntBits" => |_: Env, value: f32| value.to_bits() as i32 }
    "java/lang/Double" {
        "doubleToRawLongBits" => |_: Env, value: f64| value.to_bits() as i64,
        "longBitsToDouble" => |_: Env, bits: i64| f64::from_bits(bits as u64),
    }
    "java/lang/StringUTF16" { "isBigEndian" => |_: Env| cfg!(target_endian = "big") }
    "java/lang/Throwable" { "fillInStackTrace" "(I)Ljava/lang/Throwable;" => note_trace }
};

/// Opens dex files, and leaks them because a VM keeps its files for ever.
pub fn open(files: impl Iterator<Item = &'static [u8]>) -> &'static [DexFile] {
    let open = |bytes| DexFile {
        dex: Dex::open(bytes).unwrap(),
        origin: "a test".into(),
        self_contained: false,
    };
    Vec::from_iter(files.map(open)).leak()
}

/// Creates a VM that can load the classes in `programs`, and runs `body` on its main thread.
pub fn with_vm<R>(
    options: VmOptions,
    programs: &'static [DexFile],
    body: impl FnOnce(Env) -> R,
) -> R {
    let classes = Box::leak(Box::new(Classes {
        library: open(vm_image::dex_files()),
        programs,
    }));
    let vm = Vm::new(options, classes, &QuietEmbedder).unwrap();
    vm.natives.register(NATIVES);
    let stack_size = 1 << 20;
    vm.attach(stack_size).unwrap().with_env(|env| {
        env.load_core()
            .and_then(|()| env.well_known().string.initialize(env))
            .unwrap();
        body(env)
    })
}
