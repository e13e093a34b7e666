//! Supplies a pretended caller: a method that appears in stack traces as if it had made the call
//! that `minidvm call` makes.
//!
//! Obfuscated apps decrypt their strings at run time, and the decrypting method often derives its
//! key from the name of its caller. `minidvm call` therefore pretends that a chosen method made the
//! call.

use rustc_hash::FxHashMap;
use vm_dex::write::{self, Instruction, Operand};
use vm_dex::{AccessFlags, ClassDefIdx, Dex, DexPc, Mutf8Buf, Opcode};
use vm_interp::api::{Definition, DexFile, Env, Loader, Method, Result, Visibility, errors};

use super::sites::Site;
use crate::analysis::catalog::MethodName;
use crate::input::class_descriptor;

/// The name of the method that is to appear as the caller.
pub(super) struct Caller {
    class: Mutf8Buf,
    name: String,
    /// If this is `None`, any method with the right name will do.
    signature: Option<String>,
    /// The offset of the call in the caller's code, from which a stack trace gets its line number.
    pub pc: DexPc,
}

impl Caller {
    /// Parses the value of `--caller`, or of a request's `"caller"` member.
    pub fn parse(text: &str) -> anyhow::Result<Caller> {
        let MethodName {
            class,
            name,
            signature,
        } = MethodName::parse(text)?;
        Ok(Caller {
            class: class_descriptor(class),
            name: name.into(),
            signature: signature.map(Into::into),
            pc: 0,
        })
    }

    /// Returns the method that contains the call instruction `site`.
    pub fn at(site: &Site) -> Caller {
        let dex = &site.dex;
        let id = dex.method_id(site.caller);
        Caller {
            class: dex.descriptor(id.class).to_owned(),
            name: dex.string(id.name).to_string(),
            signature: Some(dex.signature(id.proto)),
            pc: site.pc,
        }
    }
}

/// Resolves each [`Caller`] to a method of the VM. If the program has no such method, an empty one
/// is generated, because the user may know the name from another version of the app.
#[derive(Default)]
pub(super) struct Callers {
    /// The generated methods, by class descriptor and method name.
    generated: FxHashMap<(Mutf8Buf, String), &'static Method>,
}

impl Callers {
    /// Returns the program's method that `caller` names, or a generated one.
    pub fn method(
        &mut self,
        env: Env,
        loader: &'static Loader,
        caller: &Caller,
    ) -> Result<&'static Method> {
        let key = (caller.class.clone(), caller.name.clone());
        if let Some(&method) = self.generated.get(&key) {
            return Ok(method);
        }
        if let Some(method) = find_existing(env, loader, caller) {
            return Ok(method);
        }

        let method = generate(env, loader, caller)?;
        self.generated.insert(key, method);
        Ok(method)
    }
}

/// Generates the caller's method in a new class. The class is not entered in the loader's table,
/// because the loader may already have a class of that name.
fn generate(env: Env, loader: &'static Loader, caller: &Caller) -> Result<&'static Method> {
    let dex = dex_of(caller).map_err(|error| env.throw(errors::CLASS_FORMAT, error))?;
    let file = Box::leak(Box::new(DexFile {
        dex,
        origin: "--caller".into(),
        self_contained: true,
    }));

    let class = loader.define_new(
        env,
        Definition {
            file,
            class_def: ClassDefIdx(0),
        },
        Visibility::Unlisted,
    )?;
    Ok(&class.methods()[0])
}

/// Finds the caller's method in the program. Its class is loaded but not initialised, and a class
/// that fails to load counts as absent.
fn find_existing(env: Env, loader: &'static Loader, caller: &Caller) -> Option<&'static Method> {
    let Ok(class) = loader.find(env, &caller.class) else {
        env.take_exception();
        return None;
    };
    let class = class?;
    class.methods().iter().find(|method| {
        *method.name() == *caller.name
            && caller
                .signature
                .as_ref()
                .is_none_or(|wanted| *wanted == method.signature())
    })
}

/// Builds a dex file that holds the caller's class with one empty method. The method never runs.
fn dex_of(caller: &Caller) -> anyhow::Result<Dex<'static>> {
    let instructions = vec![Instruction::new(Opcode::ReturnVoid, &[], Operand::None)];
    let method = write::Method {
        name: caller.name.as_str().into(),
        descriptor: "()V".into(),
        flags: AccessFlags::PRIVATE | AccessFlags::STATIC,
        code: Some(write::Code {
            instructions,
            ..write::Code::default()
        }),
        ..write::Method::default()
    };

    let class = write::Class {
        descriptor: (&*caller.class).into(),
        superclass: Some("Ljava/lang/Object;".into()),
        methods: vec![method],
        ..write::Class::default()
    };

    let dex = Dex::open(write::write_dex(&[class])?.leak())?;
    dex.validate_ids()?;
    Ok(dex)
}
