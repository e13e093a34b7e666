//! Reading and writing fields.

use vm_dex::{Access, Instruction, Op as DexOp};
use vm_interp::{Field, Method};

use super::{Builder, Live};
use crate::ir::{Atomic, Id, Inst, Op, Place, Slot, Value};
use crate::optimize::fold;

/// The library's classes whose final fields only reflection writes after construction. Compiled code may then go on
/// with the old value, as the language allows for any final field.
const UNCHANGING: [&str; 7] = [
    "Ljava/lang/String;",
    "Ljava/lang/Integer;",
    "Ljava/lang/Long;",
    "Ljava/lang/Character;",
    "Ljava/lang/Double;",
    "Ljava/lang/Boolean;",
    "Ljava/lang/Enum;",
];

pub fn slot_of(field: &Field) -> Slot {
    let class = field.class();
    let is_trusted = || {
        class.is_boot()
            && (UNCHANGING.iter().any(|&name| class.descriptor() == name) || is_in_handle(field))
    };
    let stable = field.is_final() && !field.is_static() && is_trusted();
    Slot {
        holder: class.word(),
        offset: field.offset() as u32,
        access: field.access(),
        stable,
    }
}

/// A handle's form and a call site's target are final only in name.
fn is_in_handle(field: &Field) -> bool {
    let class = field
        .class()
        .descriptor()
        .as_bytes()
        .strip_prefix(b"Ljava/lang/invoke/");
    class.is_some_and(|class| class != b"CallSite;" && field.name() != "form")
}

/// Whether a static field has its last value.
fn is_constant(field: &'static Field) -> bool {
    // `System.setOut` and its like write final fields.
    let is_stream = field.class().descriptor() == "Ljava/lang/System;";
    field.is_final() && field.class().is_initialized() && !is_stream && !is_reassigned(field)
}

/// Dex lets any method of a class write its final fields, and some tools make use of that.
fn is_reassigned(field: &Field) -> bool {
    let (class, name) = (field.class(), field.dex().field_id(field.index()).name);
    let writes_it = |instruction: Instruction| {
        matches!(instruction.op(), DexOp::StaticPut(_))
            && field.dex().field_id(instruction.field()).name == name
    };
    let methods = class
        .methods()
        .iter()
        .filter(|method| !class.is_boot() && method.name() != "<clinit>");
    let mut bodies = methods.filter_map(Method::code_item);
    bodies.any(|item| {
        item.instructions()
            .map_while(Result::ok)
            .any(|(_, instruction)| writes_it(instruction))
    })
}

impl Builder<'_> {
    pub(super) fn access_field(
        &mut self,
        instruction: &Instruction,
        field: &'static Field,
    ) -> Live<Option<Value>> {
        let (slot, reads) = (
            slot_of(field),
            matches!(
                instruction.op(),
                DexOp::InstanceGet(_) | DexOp::StaticGet(_)
            ),
        );
        let object = if field.is_static() {
            let mirror = field
                .class()
                .existing_mirror()
                .expect("a class has its mirror before it is initialised");
            if reads
                && *self
                    .constant_fields
                    .entry(Id(field))
                    .or_insert_with(|| is_constant(field))
            {
                return Ok(Some(fold::read(&mut self.graph, mirror, slot)));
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
        // The collector clears a referent behind the code's back.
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
        if let Some(&stored) = self
            .stored
            .get(&(self.source(object), slot.offset))
            .filter(|_| field.is_final())
        {
            self.sources.insert(value, stored);
        }
        Ok(Some(value))
    }

    /// The value that this one probably is.
    pub(super) fn source(&self, value: Value) -> Value {
        self.sources.get(&value).copied().unwrap_or(value)
    }

    pub(super) fn load(&mut self, place: Place, args: &[Value], volatile: bool) -> Value {
        // Without the first barrier, an earlier plain load of the same place could stand in for this one.
        self.barrier_if(volatile);
        let value = self.compute(Op::Load(place), args, place.access().kind());
        self.barrier_if(volatile);
        value
    }

    pub(super) fn store(&mut self, place: Place, args: &[Value], volatile: bool) {
        // A swap is a full fence, and a cheaper one than the fence instruction.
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
