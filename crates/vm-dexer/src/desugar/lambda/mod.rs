//! Lambda desugaring: generates a class for each lambda and method reference.
//!
//! javac moves a lambda's code into a private method of the *host*, the class that contains the
//! lambda. It leaves a call site of `LambdaMetafactory` that names this method. A method reference
//! names an existing method. Either method is called the body here. The site's arguments are the
//! captured values, and its result is an instance of the functional interface. For example, `x -> x
//! + n` becomes:
//!
//! ```text
//! final class Host$$Lambda$0 implements IntUnaryOperator {
//!     private final int arg$1;
//!     public int applyAsInt(int x) { return Host.lambda$main$0(arg$1, x); }
//! }
//! ```
//!
//! This is the class that the metafactory would generate at run time, and the site's constant
//! arguments determine it fully. The class is a nestmate of the host, which means that it may call
//! the host's private methods. Java does not promise a new object each time a lambda expression is
//! evaluated, so a lambda that captures nothing reuses a single instance.

mod site;

use std::sync::Arc;

use vm_dex::write::{CallSite, Class, Field, MemberRef, MethodHandle, Signature, Text, Value};
use vm_dex::{Access, AccessFlags, InvokeKind, Kind, MethodHandleKind, Op};

use self::site::Lambda;
use super::Host;
use super::adapt::adapt;
use crate::classfile::HANDLE_KINDS;
use crate::error::Result;
use crate::names::{OBJECT, internal_name, kind_of, method_descriptor, signature};
use crate::stack::{Assembler, Insn, Slot};

/// Pairs each parameter of an instance method with the local that it arrives in. Local 0 holds
/// `this`.
fn with_slots<'s>(parameters: &[&'s [u8]]) -> impl Iterator<Item = (&'s [u8], Slot)> {
    let mut next: Slot = 1;
    parameters.iter().map(move |&ty| {
        let slot = next;
        next += Slot::from(kind_of(ty).width());
        (ty, slot)
    })
}

impl Host<'_> {
    /// Generates the class for a lambda site, and appends code that pops the captured values and
    /// pushes an instance. Returns false, and does nothing, if the site does not have the form that
    /// compilers give it.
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

        let captured = &lambda.factory.parameters;
        let fields = declare_captured(&mut class, captured);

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
            let flags = AccessFlags::PRIVATE | AccessFlags::FINAL;
            let code = self.write_replace_code(&lambda, &fields);
            self.add_method(
                &mut class,
                flags,
                ("writeReplace", "()Ljava/lang/Object;"),
                code,
            )?;
        }

        if captured.is_empty() {
            self.load_single_instance(out, &mut class)?;
        } else {
            self.construct_instance(out, &mut class, captured, &fields)?;
        }
        self.generated.push(class);
        Ok(true)
    }

    /// Gives `class` a static field that holds its only instance, and appends code that pushes it.
    fn load_single_instance(&mut self, out: &mut Assembler, class: &mut Class) -> Result<()> {
        let this = class.descriptor.clone();
        let instance = MemberRef::new(this.clone(), "INSTANCE", this.clone());
        declare(
            class,
            &instance,
            AccessFlags::STATIC | AccessFlags::FINAL | AccessFlags::SYNTHETIC,
        );
        let mut code = Assembler::default();
        // Dex allows `Object`'s constructor to initialise the instance directly, so the class
        // needs no constructor of its own.
        code.allocate(this)
            .call(InvokeKind::Direct, OBJECT, "<init>", "()V");
        code.field(Op::StaticPut, instance.clone())
            .push(Insn::Return(None));
        self.add_method(
            class,
            AccessFlags::STATIC | AccessFlags::CONSTRUCTOR,
            ("<clinit>", "()V"),
            code,
        )?;
        out.field(Op::StaticGet, instance);
        Ok(())
    }

    /// Gives `class` a constructor, and appends code that pops the captured values and pushes a
    /// new instance.
    fn construct_instance(
        &mut self,
        out: &mut Assembler,
        class: &mut Class,
        captured: &[&[u8]],
        fields: &[Arc<MemberRef>],
    ) -> Result<()> {
        let this = class.descriptor.clone();
        let constructor = MemberRef::new(this.clone(), "<init>", method_descriptor(captured, b"V"));
        let code = constructor_code(captured, fields);
        self.add_method(
            class,
            AccessFlags::CONSTRUCTOR,
            ("<init>", constructor.descriptor.clone()),
            code,
        )?;

        // The new object must go below the captured values on the stack.
        let slots = out.spill(captured);
        out.allocate(this);
        for (ty, slot) in captured.iter().zip(slots) {
            out.load(ty, slot);
        }
        out.invoke(InvokeKind::Direct, constructor);
        Ok(())
    }

    /// Returns the code that implements the interface's method, or one of its bridge methods.
    /// `method` is the signature to implement. The code passes the captured `fields` and its own
    /// arguments to the body, and converts the result.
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

        // Each argument has three types. `declared` is its type in the interface's method, with
        // generics erased. `actual` is that type with the type variables filled in. `wanted` is the
        // type of the body's parameter.
        let wanted = &lambda.body_signature.parameters[fields.len()..];
        let instantiated = signature(lambda.instantiated)?.parameters;
        for (((declared, slot), actual), &wanted) in
            with_slots(&method.parameters).zip(instantiated).zip(wanted)
        {
            out.load(declared, slot);
            adapt(&mut out, declared, actual);
            // If both types are references, the body's parameter is a supertype of the argument,
            // and no cast is needed.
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

    /// Returns the code of `writeReplace`, which makes the `SerializedLambda` that is serialised in
    /// place of the lambda. The host's `$deserializeLambda$` method later uses that object to
    /// recreate the lambda.
    fn write_replace_code(&self, lambda: &Lambda<'_>, fields: &[Arc<MemberRef>]) -> Assembler {
        const SERIALIZED: &str = "Ljava/lang/invoke/SerializedLambda;";
        const CONSTRUCTOR: &str = "(Ljava/lang/Class;\
            Ljava/lang/String;Ljava/lang/String;Ljava/lang/String;\
            ILjava/lang/String;Ljava/lang/String;Ljava/lang/String;\
            Ljava/lang/String;[Ljava/lang/Object;)V";
        let MethodHandle { kind, member } = lambda.body;
        let mut out = Assembler::default();
        out.allocate(SERIALIZED)
            .constant(Value::Type(self.file.descriptor.clone()));

        // The interface and its method.
        out.string(internal_name(lambda.factory.result))
            .string(lambda.name)
            .string(lambda.descriptors[0]);

        // The body: the number that class files use for its kind of method handle, and then its
        // class, name and descriptor.
        let earlier_kinds = HANDLE_KINDS.iter().take_while(|&other| other != kind);
        out.int(1 + earlier_kinds.count() as i32);
        out.string(internal_name(&member.class))
            .string(&member.name)
            .string(&member.descriptor);

        // The instantiated type, and an array of the captured values.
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

/// Adds a field to `class` for each captured value, and returns references to the fields.
fn declare_captured(class: &mut Class, captured: &[&[u8]]) -> Vec<Arc<MemberRef>> {
    let mut fields = Vec::new();
    for (number, ty) in (1..).zip(captured) {
        let name = format!("arg${number}");
        let field = MemberRef::new(class.descriptor.clone(), &*name, Text::from_mutf8(ty));
        declare(class, &field, AccessFlags::PRIVATE | AccessFlags::FINAL);
        fields.push(Arc::new(field));
    }
    fields
}

/// Adds a field to a generated class.
fn declare(class: &mut Class, field: &MemberRef, flags: AccessFlags) {
    class.fields.push(Field {
        name: field.name.clone(),
        descriptor: field.descriptor.clone(),
        flags,
        ..Field::default()
    });
}

/// Returns the code of the constructor, which stores each captured value in its field.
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
