//! The frame that a called method sees below its own. Decryptors often take their key from it.

use rustc_hash::FxHashMap;
use vm_dex::write::{self, Instruction, Operand};
use vm_dex::{AccessFlags, ClassDefIdx, Dex, DexPc, Mutf8Buf, Opcode};
use vm_interp::api::{Definition, DexFile, Env, Loader, Method, Result, Visibility, errors};

use super::sites::Site;
use crate::analysis::catalog::MethodName;
use crate::input::class_descriptor;

pub(super) struct Caller {
    class: Mutf8Buf,
    name: String,
    signature: Option<String>,
    pub pc: DexPc,
}

impl Caller {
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

    pub fn at(
        Site {
            dex, caller, pc, ..
        }: &Site,
    ) -> Caller {
        let id = dex.method_id(*caller);
        let (class, name) = (
            dex.descriptor(id.class).to_owned(),
            dex.string(id.name).to_string(),
        );
        Caller {
            class,
            name,
            signature: Some(dex.signature(id.proto)),
            pc: *pc,
        }
    }
}

/// Finds the method of a caller, or else makes one up: an analyst may know its name from another version of the app.
#[derive(Default)]
pub(super) struct Callers {
    invented: FxHashMap<(Mutf8Buf, String), &'static Method>,
}

impl Callers {
    pub fn method(
        &mut self,
        env: Env,
        loader: &'static Loader,
        caller: &Caller,
    ) -> Result<&'static Method> {
        let key = (caller.class.clone(), caller.name.clone());
        if let Some(method) = self
            .invented
            .get(&key)
            .copied()
            .or_else(|| existing(env, loader, caller))
        {
            return Ok(method);
        }
        let method = invent(env, loader, caller)?;
        self.invented.insert(key, method);
        Ok(method)
    }
}

/// Makes up the method in a class of its own. The class is unlisted, since the loader may have one of that name.
fn invent(env: Env, loader: &'static Loader, caller: &Caller) -> Result<&'static Method> {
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

/// The class is loaded, but not initialised. One that fails to load counts as absent.
fn existing(env: Env, loader: &'static Loader, caller: &Caller) -> Option<&'static Method> {
    let class = loader
        .find(env, &caller.class)
        .map_err(|_| env.take_exception())
        .ok()??;
    class.methods().iter().find(|method| {
        *method.name() == *caller.name
            && caller
                .signature
                .as_ref()
                .is_none_or(|wanted| *wanted == method.signature())
    })
}

/// A class with one method, which never runs.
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
