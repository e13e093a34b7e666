//! The receiver of an instance method at a call site, for `--all-sites`.
//!
//! A decryptor may keep its key in a field, so a site is run only on the object that the program would use there.

use rustc_hash::FxHashSet;
use vm_dex::{AccessFlags, Dex, Instruction, InvokeKind, MethodIdx, Mutf8, Op};
use vm_verify::{FlowGraph, Liveness};

use super::constants::{Known, Origin};
use crate::analysis::catalog::{Catalog, Method, bodies};

pub(super) enum Receiver {
    /// The method is static or a constructor, or never looks at its receiver.
    Any,
    /// The very object that the program would use.
    From(Origin),
}

/// What holds for the receivers of one method, at all its sites.
pub(super) struct Receivers {
    needs_receiver: bool,
    is_overridden: bool,
    /// Whether a method other than a constructor writes a field of the receiver.
    has_changing_state: bool,
    /// The names of the static fields that a method other than a class initialiser writes.
    reassigned_statics: FxHashSet<&'static Mutf8>,
}

impl Receivers {
    pub fn of(catalog: &Catalog, target: &Method) -> Receivers {
        let mut receivers = Receivers {
            needs_receiver: false,
            is_overridden: false,
            has_changing_state: false,
            reassigned_statics: FxHashSet::default(),
        };
        if !target.access.is_static() && target.name != "<init>" {
            receivers.needs_receiver = reads_receiver(catalog, target);
            receivers.is_overridden = is_overridden(catalog, target);
            receivers.find_late_writes(catalog, target);
        }
        receivers
    }

    /// Notes the fields that are written after their object or class has been initialised.
    fn find_late_writes(&mut self, catalog: &Catalog, target: &Method) {
        let mut written_classes = FxHashSet::default();
        for dex in catalog.program() {
            for (method, code) in bodies(dex) {
                let writer = dex.string(dex.method_id(method).name);
                for (_, instruction) in code.instructions().flatten() {
                    match instruction.op() {
                        Op::StaticPut(_)
                            if *writer != *"<clinit>" && has_field(dex, &instruction) =>
                        {
                            self.reassigned_statics
                                .insert(dex.string(dex.field_id(instruction.field()).name));
                        }
                        Op::InstancePut(_)
                            if *writer != *"<init>" && has_field(dex, &instruction) =>
                        {
                            written_classes
                                .insert(dex.descriptor(dex.field_id(instruction.field()).class));
                        }
                        _ => {}
                    }
                }
            }
        }
        // Only the program's writes were seen, so an object of the library may change at any time.
        let is_library = vm_image::find_class(target.class.as_bytes()).is_some();
        let is_related = |class: &Mutf8| {
            extends(catalog, class, &target.class) || extends(catalog, &target.class, class)
        };
        self.has_changing_state = is_library || written_classes.into_iter().any(is_related);
    }

    /// Returns the receiver of one call, or why it is not known.
    pub fn at(&self, dex: &Dex<'_>, call: &Instruction, known: &Known) -> Result<Receiver, String> {
        let is_exact = matches!(
            call.op(),
            Op::Invoke(InvokeKind::Direct | InvokeKind::Super)
        );
        if !self.needs_receiver && (is_exact || !self.is_overridden) {
            return Ok(Receiver::Any);
        }
        let origin = call
            .args
            .get(0)
            .and_then(|register| known.origin(dex, register));
        let origin = origin.ok_or("the receiver is not a constant")?;
        if let Origin::StaticField(field) = origin {
            if self
                .reassigned_statics
                .contains(dex.string(dex.field_id(field).name))
            {
                return Err(format!(
                    "the receiver is in {}, which may be assigned again",
                    dex.smali_field(field)
                ));
            }
            if self.has_changing_state {
                return Err("the receiver's fields may change after it is constructed".to_owned());
            }
        }
        Ok(Receiver::From(origin))
    }
}

/// The code is not verified, so an instruction may name a field that the file lacks.
fn has_field(dex: &Dex<'_>, instruction: &Instruction) -> bool {
    instruction.index < dex.field_count()
}

fn extends(catalog: &Catalog, class: &Mutf8, ancestor: &Mutf8) -> bool {
    catalog
        .supertypes(class)
        .iter()
        .any(|(dex, definition)| dex.descriptor(definition.class) == ancestor)
}

fn is_named_like(dex: &Dex<'_>, method: MethodIdx, target: &Method) -> bool {
    let id = dex.method_id(method);
    *dex.string(id.name) == *target.name && dex.signature(id.proto) == target.signature
}

/// Whether the method may use `this`. One whose code cannot be analysed is taken to.
fn reads_receiver(catalog: &Catalog, target: &Method) -> bool {
    let analyse = || {
        let (dex, definition) = catalog.class(&target.class)?;
        let members = dex.class_data(&definition).ok()?;
        let method = members
            .methods()
            .find(|method| is_named_like(&dex, method.method, target))?;
        let code = dex.code(method).ok()??;
        let graph = FlowGraph::build(&code).ok()?;
        let this = code.registers.checked_sub(code.ins)?;
        Some(Liveness::compute(&graph).before(0).contains(this))
    };
    analyse().unwrap_or(true)
}

/// Whether a class of the program has a method that a virtual call of `target` may run instead.
fn is_overridden(catalog: &Catalog, target: &Method) -> bool {
    if target
        .access
        .intersects(AccessFlags::PRIVATE | AccessFlags::FINAL)
    {
        return false;
    }
    catalog.program().iter().any(|dex| {
        bodies(dex).any(|(method, _)| {
            let class = dex.descriptor(dex.method_id(method).class);
            is_named_like(dex, method, target)
                && *class != *target.class
                && extends(catalog, class, &target.class)
        })
    })
}
