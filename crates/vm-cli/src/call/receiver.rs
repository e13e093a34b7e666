//! Decides which receiver `--all-sites` uses when it repeats a call of an instance method.
//!
//! The result may depend on the receiver: a method that decrypts strings may keep its key in a
//! field. A call is therefore repeated only if the receiver does not matter, or if the object that
//! the program would use at that call site can be obtained.

use rustc_hash::FxHashSet;
use vm_dex::{AccessFlags, Dex, Instruction, InvokeKind, MethodIdx, Mutf8, Op};
use vm_verify::{FlowGraph, Liveness};

use super::constants::{Facts, Origin};
use crate::analysis::catalog::{Catalog, Method, bodies};

/// The receiver to use at one call site.
pub(super) enum Receiver {
    /// Any object will do: the method is static, is a constructor, or never uses `this`.
    Any,
    /// The call needs the object that the program would use, which comes from this origin.
    From(Origin),
}

/// The facts about one method that decide, at each of its call sites, which receiver is needed.
pub(super) struct Receivers {
    /// Whether the method may use `this`.
    needs_receiver: bool,
    /// Whether a class of the program overrides the method.
    is_overridden: bool,
    /// Whether a field of the receiver may be written after its constructor has returned.
    has_changing_state: bool,
    /// The names of the static fields that a method other than a class initialiser writes.
    reassigned_statics: FxHashSet<&'static Mutf8>,
}

impl Receivers {
    /// Scans the program for the facts about `target`.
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

        // Only the program was scanned, not the class library. An instance of a library class must
        // therefore be assumed to change at any time.
        let is_library = vm_image::find_class(target.class.as_bytes()).is_some();
        let is_related = |class: &Mutf8| {
            extends(catalog, class, &target.class) || extends(catalog, &target.class, class)
        };
        self.has_changing_state = is_library || written_classes.into_iter().any(is_related);
    }

    /// Returns the receiver to use for `call`, or the reason why it cannot be determined.
    pub fn at(&self, dex: &Dex<'_>, call: &Instruction, facts: &Facts) -> Result<Receiver, String> {
        // A virtual call may run an overriding method, so its receiver matters even if the method
        // that it names never uses `this`.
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
            .and_then(|register| facts.origin(dex, register));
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

/// Whether the field that `instruction` names exists in `dex`. The code has not been verified, so
/// the index may be out of range.
fn has_field(dex: &Dex<'_>, instruction: &Instruction) -> bool {
    instruction.index < dex.field_count()
}

/// Whether `class` is `ancestor` or one of its subtypes.
fn extends(catalog: &Catalog, class: &Mutf8, ancestor: &Mutf8) -> bool {
    catalog
        .supertypes(class)
        .iter()
        .any(|(dex, definition)| dex.descriptor(definition.class) == ancestor)
}

/// Whether `method` has the same name and signature as `target`.
fn is_named_like(dex: &Dex<'_>, method: MethodIdx, target: &Method) -> bool {
    let id = dex.method_id(method);
    *dex.string(id.name) == *target.name && dex.signature(id.proto) == target.signature
}

/// Whether `target` may use `this`, that is, whether its register is live on entry. Returns true if
/// the code cannot be analysed.
fn reads_receiver(catalog: &Catalog, target: &Method) -> bool {
    let analyse = || {
        let (dex, definition) = catalog.class(&target.class)?;
        let members = dex.class_data(&definition).ok()?;
        let method = members
            .methods()
            .find(|method| is_named_like(&dex, method.method, target))?;
        let code = dex.code(method).ok()??;
        let graph = FlowGraph::build(&code).ok()?;
        // A method receives its arguments in its last `code.ins` registers, with `this` in the
        // first of those.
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
