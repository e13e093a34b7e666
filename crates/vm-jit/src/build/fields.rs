//! Translates reads and writes of fields.
//!
//! A static field is stored in its class's mirror (the `java.lang.Class` object), so it is accessed
//! like an instance field of a constant object. A static final field of an initialised class is
//! folded to its value.

use vm_dex::{Access, Instruction, Op as DexOp};
use vm_interp::api::{Field, Method};

use super::{Builder, Reachable};
use crate::ir::{Atomic, FieldSlot, Id, Inst, Op, Place, Value};
use crate::optimize::fold;

/// The classes of the class library whose final fields are *stable*: after construction, only
/// reflection can write them. Compiled code may then keep using the old value, which the language
/// allows for any final field.
const UNCHANGING: [&str; 7] = [
    "Ljava/lang/String;",
    "Ljava/lang/Integer;",
    "Ljava/lang/Long;",
    "Ljava/lang/Character;",
    "Ljava/lang/Double;",
    "Ljava/lang/Boolean;",
    "Ljava/lang/Enum;",
];

/// Describes a field for the loads and stores of the graph.
pub fn slot_of(field: &Field) -> FieldSlot {
    let class = field.class();
    let is_trusted = || {
        class.is_boot()
            && (UNCHANGING.iter().any(|&name| class.descriptor() == name) || is_in_handle(field))
    };
    let stable = field.is_final() && !field.is_static() && is_trusted();
    FieldSlot {
        holder: class.id().bits(),
        offset: field.offset() as u32,
        access: field.access(),
        stable,
    }
}

/// Returns whether a final field belongs to `java.lang.invoke` and never changes. The field
/// `MethodHandle.form` and the target of a `CallSite` are declared final, but do change.
fn is_in_handle(field: &Field) -> bool {
    let class = field
        .class()
        .descriptor()
        .as_bytes()
        .strip_prefix(b"Ljava/lang/invoke/");
    class.is_some_and(|class| class != b"CallSite;" && field.name() != "form")
}

/// Returns whether a static field will keep its current value.
fn is_constant(field: &'static Field) -> bool {
    // `System.setIn`, `setOut` and `setErr` write final fields.
    let is_stream = field.class().descriptor() == "Ljava/lang/System;";
    field.is_final() && field.class().is_initialized() && !is_stream && !is_reassigned(field)
}

/// Returns whether a method other than the class initialiser writes this static field. Dex allows
/// any method of a class to write its final fields, and some tools generate such code. The class
/// library does not.
fn is_reassigned(field: &Field) -> bool {
    let class = field.class();
    let name = field.dex().field_id(field.index()).name;
    let writes_it = |instruction: Instruction| {
        matches!(instruction.op(), DexOp::StaticPut(_))
            && field.dex().field_id(instruction.field()).name == name
    };
    if class.is_boot() {
        return false;
    }
    let methods = class
        .methods()
        .iter()
        .filter(|method| method.name() != "<clinit>");
    let mut bodies = methods.filter_map(Method::code_item);
    bodies.any(|item| {
        item.instructions()
            .map_while(Result::ok)
            .any(|(_, instruction)| writes_it(instruction))
    })
}

impl Builder<'_> {
    /// Translates an `iget`, `iput`, `sget` or `sput`. Returns the value that a read yields.
    pub(super) fn access_field(
        &mut self,
        instruction: &Instruction,
        field: &'static Field,
    ) -> Reachable<Option<Value>> {
        let slot = slot_of(field);
        let reads = matches!(
            instruction.op(),
            DexOp::InstanceGet(_) | DexOp::StaticGet(_)
        );

        let object = if field.is_static() {
            let mirror = field
                .class()
                .existing_mirror()
                .expect("a class has its mirror before it is initialised");
            if reads && self.is_constant_field(field) {
                // SAFETY: a mirror is never collected, and `slot` is a static field of the mirror's
                // class, so it lies inside the mirror.
                return Ok(Some(unsafe { fold::read(&mut self.graph, mirror, slot) }));
            }
            self.ensure_initialized(field.class());
            self.graph.object(mirror)
        } else {
            self.check_not_null(self.get(instruction.b))?;
            self.get(instruction.b)
        };

        if !reads {
            self.stored.insert(
                (self.source(object), slot.offset),
                self.source(self.get(instruction.a)),
            );
            self.store(
                Place::Field(slot),
                &[object, self.get(instruction.a)],
                field.is_volatile(),
            );
            return Ok(None);
        }

        // The collector clears `Reference.referent` concurrently, so it is read as if it were
        // volatile.
        let is_referent =
            field.class().is_boot_class("java/lang/ref/Reference") && field.name() == "referent";
        let value = self.load(
            Place::Field(slot),
            &[object],
            field.is_volatile() || is_referent,
        );
        self.declare(
            value,
            field
                .unit()
                .resolved_type(field.dex().field_id(field.index()).ty),
        );
        // A final field probably still holds what an inlined constructor stored in it.
        if field.is_final()
            && let Some(&stored) = self.stored.get(&(self.source(object), slot.offset))
        {
            self.sources.insert(value, stored);
        }
        Ok(Some(value))
    }

    /// Caches [`is_constant`], which may have to search all the code of the field's class.
    fn is_constant_field(&mut self, field: &'static Field) -> bool {
        *self
            .constant_fields
            .entry(Id(field))
            .or_insert_with(|| is_constant(field))
    }

    /// If `value` was loaded from a final field to which this compilation has translated a store,
    /// usually in an inlined constructor, returns the stored value. Otherwise returns `value`.
    ///
    /// Reflection can change a final field, so the two values are only probably equal. Code that
    /// relies on a fact about the stored value must test that fact on `value` at run time.
    pub(super) fn source(&self, value: Value) -> Value {
        self.sources.get(&value).copied().unwrap_or(value)
    }

    /// Emits a load, between two compiler barriers if it is volatile. Such a barrier generates no
    /// code, but stops the optimiser from moving memory accesses across it.
    pub(super) fn load(&mut self, place: Place, args: &[Value], volatile: bool) -> Value {
        // Without the first barrier, load elimination could reuse the result of an earlier
        // non-volatile load of the same place.
        self.barrier_if(volatile);
        let value = self.compute(Op::Load(place), args, place.access().kind());
        self.barrier_if(volatile);
        value
    }

    /// Emits a store, which is also a full fence if it is volatile.
    pub(super) fn store(&mut self, place: Place, args: &[Value], volatile: bool) {
        // On x86-64 an atomic swap is a full fence, and is cheaper than a store and a fence
        // instruction.
        if volatile
            && matches!(
                place.access(),
                Access::Single | Access::Wide | Access::Object
            )
        {
            self.append(Inst::new(
                Op::Atomic(Atomic::Swap, place),
                args,
                Some(place.access().kind()),
            ));
            return;
        }

        self.statement(Op::Store(place), args);
        if volatile {
            self.statement(Op::Fence, &[]);
        }
    }

    fn barrier_if(&mut self, volatile: bool) {
        if volatile {
            self.statement(Op::Barrier, &[]);
        }
    }
}
