//! A class for each lambda and method reference, as `LambdaMetafactory` would spin it.

use std::sync::Arc;

use vm_dex::write::{CallSite, Class, Field, MemberRef, MethodHandle, Signature, Text, Value};
use vm_dex::{Access, AccessFlags, InvokeKind, Kind, MethodHandleKind, Op};

use super::adapt::adapt;
use super::{Host, Invoke};
use crate::classfile::HANDLE_KINDS;
use crate::error::Result;
use crate::names::{OBJECT, internal_name, kind_of, method_descriptor, signature};
use crate::stack::{Assembler, Insn, Slot};

// The flags of `altMetafactory`.
const SERIALIZABLE: i32 = 1;
const MARKERS: i32 = 2;
const BRIDGES: i32 = 4;

struct Lambda<'s> {
    name: &'s Text,
    /// The captured values, and the interface as the result.
    factory: Signature<'s>,
    /// The descriptor of the interface's method, and then those of the bridges.
    descriptors: Vec<&'s Text>,
    /// The interface's method with its type variables filled in.
    instantiated: &'s Text,
    body: &'s MethodHandle,
    invoke: Invoke,
    /// With the receiver among the parameters, and the object as a constructor's result.
    body_signature: Signature<'s>,
    interfaces: Vec<Text>,
    is_serializable: bool,
}

impl<'s> Lambda<'s> {
    /// `None` if the site is not as compilers make it.
    fn parse(site: &'s CallSite, has_flags: bool, host: &Text) -> Option<Lambda<'s>> {
        let [
            Value::MethodType(erased),
            Value::MethodHandle(body),
            Value::MethodType(instantiated),
            rest @ ..,
        ] = &site.arguments[..]
        else {
            return None;
        };
        let factory =
            Signature::parse(&site.descriptor).filter(|factory| factory.result[0] == b'L')?;
        let (mut interfaces, mut descriptors) =
            (vec![Text::from_mutf8(factory.result)], vec![erased]);
        let mut rest = rest.iter();
        let int = |value: Option<&Value>| {
            if let Value::Int(value) = value? {
                Some(*value)
            } else {
                None
            }
        };
        let flags = if has_flags { int(rest.next())? } else { 0 };
        for list in [MARKERS, BRIDGES]
            .into_iter()
            .filter(|list| flags & list != 0)
        {
            for _ in 0..int(rest.next())? {
                match (list, rest.next()?) {
                    (MARKERS, Value::Type(marker)) => add_new(&mut interfaces, marker.clone()),
                    (BRIDGES, Value::MethodType(bridge)) => add_new(&mut descriptors, bridge),
                    _ => return None,
                }
            }
        }
        let is_serializable = flags & SERIALIZABLE != 0;
        if is_serializable {
            add_new(&mut interfaces, "Ljava/io/Serializable;".into());
        }

        let mut body_signature = Signature::parse(&body.member.descriptor)?;
        let invoke = match body.kind {
            MethodHandleKind::InvokeStatic => Invoke::Static,
            MethodHandleKind::InvokeInstance => Invoke::Virtual,
            MethodHandleKind::InvokeInterface => Invoke::Interface,
            MethodHandleKind::InvokeConstructor => Invoke::Special,
            // Only the host itself can call its superclass's method.
            MethodHandleKind::InvokeDirect if body.member.class == *host => Invoke::Special,
            _ => return None,
        };
        match body.kind {
            MethodHandleKind::InvokeStatic => {}
            MethodHandleKind::InvokeConstructor => body_signature.result = &body.member.class,
            _ => body_signature.parameters.insert(0, &body.member.class),
        }
        let fits = |descriptor: &&Text| {
            Signature::parse(descriptor).is_some_and(|method| {
                factory.parameters.len() + method.parameters.len()
                    == body_signature.parameters.len()
                    && (method.result == b"V" || body_signature.result != b"V")
            })
        };
        let all_fit = descriptors.iter().chain([&instantiated]).all(fits);
        all_fit.then_some(Lambda {
            name: &site.name,
            factory,
            descriptors,
            instantiated,
            body,
            invoke,
            body_signature,
            interfaces,
            is_serializable,
        })
    }
}

fn add_new<T: PartialEq>(list: &mut Vec<T>, item: T) {
    if !list.contains(&item) {
        list.push(item);
    }
}

/// Each parameter of an instance method, with its local.
fn with_slots<'s>(parameters: &[&'s [u8]]) -> impl Iterator<Item = (&'s [u8], Slot)> {
    parameters.iter().scan(1, |next: &mut Slot, &ty| {
        Some((
            ty,
            std::mem::replace(next, *next + Slot::from(kind_of(ty).width())),
        ))
    })
}

impl Host<'_> {
    /// Returns false, and writes nothing, if the site is not as compilers make it.
    pub(super) fn lambda(
        &mut self,
        out: &mut Assembler,
        site: &CallSite,
        has_flags: bool,
    ) -> Result<bool> {
        let Some(lambda) = Lambda::parse(site, has_flags, &self.file.descriptor) else {
            return Ok(false);
        };
        let mut class = Class {
            interfaces: lambda.interfaces.clone(),
            ..self.new_class()?
        };
        let (this, captured) = (class.descriptor.clone(), &lambda.factory.parameters);
        let field = |(number, ty): (u32, &&[u8])| {
            MemberRef::new(
                this.clone(),
                &*format!("arg${number}"),
                Text::from_mutf8(ty),
            )
        };
        let fields: Vec<Arc<MemberRef>> = (1..).zip(captured).map(field).map(Arc::new).collect();
        for field in &fields {
            declare(&mut class, field, AccessFlags::PRIVATE | AccessFlags::FINAL);
        }
        for (index, &descriptor) in lambda.descriptors.iter().enumerate() {
            let flags = if index == 0 {
                AccessFlags::PUBLIC
            } else {
                AccessFlags::PUBLIC | AccessFlags::BRIDGE
            };
            let code = self.forwarding_code(&lambda, &fields, &signature(descriptor)?)?;
            self.add_method(
                &mut class,
                flags,
                (lambda.name.clone(), descriptor.clone()),
                code,
            )?;
        }
        if lambda.is_serializable {
            let (flags, code) = (
                AccessFlags::PRIVATE | AccessFlags::FINAL,
                self.write_replace_code(&lambda, &fields),
            );
            self.add_method(
                &mut class,
                flags,
                ("writeReplace", "()Ljava/lang/Object;"),
                code,
            )?;
        }

        if captured.is_empty() {
            let instance = MemberRef::new(this.clone(), "INSTANCE", this.clone());
            declare(
                &mut class,
                &instance,
                AccessFlags::STATIC | AccessFlags::FINAL | AccessFlags::SYNTHETIC,
            );
            let mut code = Assembler::default();
            // Dex lets a superclass's constructor stand in for one that would only call it.
            code.allocate(this)
                .call(InvokeKind::Direct, OBJECT, "<init>", "()V");
            code.field(Op::StaticPut, instance.clone())
                .push(Insn::Return(None));
            self.add_method(
                &mut class,
                AccessFlags::STATIC | AccessFlags::CONSTRUCTOR,
                ("<clinit>", "()V"),
                code,
            )?;
            out.field(Op::StaticGet, instance);
        } else {
            let constructor =
                MemberRef::new(this.clone(), "<init>", method_descriptor(captured, b"V"));
            let code = constructor_code(captured, &fields);
            self.add_method(
                &mut class,
                AccessFlags::CONSTRUCTOR,
                ("<init>", constructor.descriptor.clone()),
                code,
            )?;
            let slots = out.spill(captured);
            out.allocate(this);
            for (ty, slot) in captured.iter().zip(slots) {
                out.load(ty, slot);
            }
            out.invoke(InvokeKind::Direct, constructor);
        }
        self.generated.push(class);
        Ok(true)
    }

    fn forwarding_code(
        &self,
        lambda: &Lambda<'_>,
        fields: &[Arc<MemberRef>],
        method: &Signature<'_>,
    ) -> Result<Assembler> {
        let mut out = Assembler::default();
        if lambda.body.kind == MethodHandleKind::InvokeConstructor {
            out.allocate(lambda.body.member.class.clone());
        }
        for field in fields {
            out.load_object(0).field(Op::InstanceGet, field.clone());
        }
        let wanted = &lambda.body_signature.parameters[fields.len()..];
        let instantiated = signature(lambda.instantiated)?.parameters;
        for (((declared, slot), actual), &wanted) in
            with_slots(&method.parameters).zip(instantiated).zip(wanted)
        {
            out.load(declared, slot);
            adapt(&mut out, declared, actual);
            // Between references, the body takes a supertype of what it is given.
            if actual.len() == 1 || wanted.len() == 1 {
                adapt(&mut out, actual, wanted);
            }
        }
        self.invoke(
            &mut out,
            lambda.invoke,
            Arc::new(lambda.body.member.clone()),
        );
        if method.result != b"V" {
            adapt(&mut out, lambda.body_signature.result, method.result);
        }
        out.push(Insn::Return(Kind::of(method.result[0])));
        Ok(out)
    }

    /// Describes the lambda in the words that the host's `$deserializeLambda$` expects.
    fn write_replace_code(&self, lambda: &Lambda<'_>, fields: &[Arc<MemberRef>]) -> Assembler {
        const SERIALIZED: &str = "Ljava/lang/invoke/SerializedLambda;";
        const CONSTRUCTOR: &str = "(Ljava/lang/Class;Ljava/lang/String;Ljava/lang/String;Ljava/lang/String;I\
            Ljava/lang/String;Ljava/lang/String;Ljava/lang/String;Ljava/lang/String;[Ljava/lang/Object;)V";
        let MethodHandle { kind, member } = lambda.body;
        let mut out = Assembler::default();
        out.allocate(SERIALIZED)
            .constant(Value::Type(self.file.descriptor.clone()));
        out.string(internal_name(lambda.factory.result))
            .string(lambda.name)
            .string(lambda.descriptors[0]);
        out.int(
            1 + HANDLE_KINDS
                .iter()
                .take_while(|&other| other != kind)
                .count() as i32,
        );
        out.string(internal_name(&member.class))
            .string(&member.name)
            .string(&member.descriptor);
        out.string(lambda.instantiated)
            .int(fields.len() as i32)
            .with_type(Op::NewArray, "[Ljava/lang/Object;");
        for (index, field) in (0..).zip(fields) {
            out.dup()
                .int(index)
                .load_object(0)
                .field(Op::InstanceGet, field.clone());
            adapt(&mut out, &field.descriptor, OBJECT.as_bytes());
            out.compute(Op::ArrayPut(Access::Object));
        }
        out.call(InvokeKind::Direct, SERIALIZED, "<init>", CONSTRUCTOR)
            .push(Insn::Return(Some(Kind::Object)));
        out
    }
}

fn declare(class: &mut Class, field: &MemberRef, flags: AccessFlags) {
    class.fields.push(Field {
        name: field.name.clone(),
        descriptor: field.descriptor.clone(),
        flags,
        ..Field::default()
    });
}

fn constructor_code(captured: &[&[u8]], fields: &[Arc<MemberRef>]) -> Assembler {
    let mut out = Assembler::default();
    out.load_object(0)
        .call(InvokeKind::Direct, OBJECT, "<init>", "()V");
    for ((ty, slot), field) in with_slots(captured).zip(fields) {
        out.load_object(0)
            .load(ty, slot)
            .field(Op::InstancePut, field.clone());
    }
    out.push(Insn::Return(None));
    out
}
