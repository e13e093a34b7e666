//! Translates `ldc`, which loads a constant from a class file's constant pool.
//!
//! A *dynamic constant* is computed when it is first loaded, by a *bootstrap method* that the class
//! file names. Dex has no such constants, but it has `invoke-custom`, whose *call site* gets its
//! target from a bootstrap method in the same way. Each dynamic constant therefore becomes a call
//! that takes no arguments and returns the value, and all loads of one constant share a call site.
//! The site's bootstrap method is the generated method `link`, which calls the constant's original
//! bootstrap method:
//!
//! ```text
//! static CallSite link(Lookup lookup, String name, MethodType type,
//!                      MethodHandle bootstrap, Object... arguments) {
//!     Object value = bootstrap(lookup, name, type.returnType(), arguments...);
//!     return new ConstantCallSite(MethodHandles.constant(type.returnType(), value));
//! }
//! ```

use std::sync::Arc;

use vm_dex::write::{CallSite, MemberRef, MethodHandle, Operand, Text, Value};
use vm_dex::{Access, AccessFlags, InvokeKind, Kind, MethodHandleKind, Op};

use super::Host;
use crate::error::Result;
use crate::names::{METHOD_HANDLE, OBJECT, method_descriptor};
use crate::stack::{Assembler, Insn};

const HANDLES: &str = "Ljava/lang/invoke/MethodHandles;";
const CONSTANT_SITE: &str = "Ljava/lang/invoke/ConstantCallSite;";
/// The descriptor of the generated method `link`.
const LINK: &str = "(Ljava/lang/invoke/MethodHandles$Lookup;Ljava/lang/String;\
    Ljava/lang/invoke/MethodType;\
    Ljava/lang/invoke/MethodHandle;[Ljava/lang/Object;)Ljava/lang/invoke/CallSite;";

/// Returns whether a dynamic constant is a reference that `MethodHandles.classData` supplies.
fn is_class_data(constant: &CallSite) -> bool {
    let bootstrap = &constant.bootstrap.member;
    bootstrap.class == HANDLES
        && bootstrap.name == "classData"
        && constant.arguments.is_empty()
        && constant.descriptor.len() > 1
}

/// Appends a plain call of `MethodHandles.classData`. The class library generates classes at run
/// time that load their constants through this method. It is cheap and always returns the same
/// object, so no call site is needed to remember the result.
fn load_class_data(out: &mut Assembler, constant: CallSite) {
    out.call(
        InvokeKind::Static,
        HANDLES,
        "lookup",
        "()Ljava/lang/invoke/MethodHandles$Lookup;",
    );
    out.string(&constant.name)
        .constant(Value::Type(constant.descriptor.clone()));
    out.invoke(InvokeKind::Static, constant.bootstrap.member)
        .cast(&constant.descriptor);
}

impl Host<'_> {
    /// Appends code that pushes the constant at pool index `index`.
    pub fn load_constant(&mut self, out: &mut Assembler, index: u16) -> Result<()> {
        let Some(dynamic) = self.file.pool.dynamic_constant(index)? else {
            out.constant(self.file.pool.constant(index)?);
            return Ok(());
        };
        if !self.dynamic_constants.contains_key(&index) {
            let constant = self.resolve_site(dynamic)?;
            if is_class_data(&constant) {
                load_class_data(out, constant);
                return Ok(());
            }
            let site = self.site_returning(constant)?;
            self.dynamic_constants.insert(index, Arc::new(site));
        }
        let site = self.dynamic_constants[&index].clone();
        out.push(Insn::Compute(Op::InvokeCustom, Operand::CallSite(site)));
        Ok(())
    }

    /// Returns a call site whose target returns the value of a dynamic constant.
    fn site_returning(&mut self, constant: CallSite) -> Result<CallSite> {
        let mut arguments = constant.arguments;
        arguments.insert(0, Value::MethodHandle(Arc::new(constant.bootstrap)));
        let member = MemberRef::new(self.constant_linker()?, "link", LINK);
        Ok(CallSite {
            bootstrap: MethodHandle {
                kind: MethodHandleKind::InvokeStatic,
                member,
            },
            name: constant.name,
            descriptor: method_descriptor(&[], &constant.descriptor),
            arguments,
        })
    }

    /// Returns the class that holds the method `link`, and generates the class on first use.
    fn constant_linker(&mut self) -> Result<Text> {
        if let Some(class) = &self.constant_linker {
            return Ok(class.clone());
        }
        const COPY: &str = "(Ljava/lang/Object;ILjava/lang/Object;II)V";
        const CONSTANT: &str =
            "(Ljava/lang/Class;Ljava/lang/Object;)Ljava/lang/invoke/MethodHandle;";

        // The numbers of the locals: the five parameters of `link`, and `all`, which holds first
        // the length of the array that `link` builds and then the array. The first step replaces
        // the method type in `ty` by its return type, which is the constant's class.
        let [lookup, name, ty, bootstrap, arguments, all] = [0, 1, 2, 3, 4, 5];
        let mut out = Assembler::default();
        out.load_object(ty).call(
            InvokeKind::Virtual,
            "Ljava/lang/invoke/MethodType;",
            "returnType",
            "()Ljava/lang/Class;",
        );
        out.push(Insn::Store(Kind::Object, ty));

        // Build the arguments of the constant's own bootstrap method: the lookup, the name and the
        // class, followed by `arguments`.
        out.load_object(arguments)
            .compute(Op::ArrayLength)
            .push(Insn::Store(Kind::Single, all));
        out.push(Insn::Increment(all, 3))
            .load(b"I", all)
            .with_type(Op::NewArray, Text::concat(&[b"[", OBJECT.as_bytes()]));
        out.push(Insn::Store(Kind::Object, all));
        for slot in [lookup, name, ty] {
            out.load_object(all)
                .int(slot as i32)
                .load_object(slot)
                .compute(Op::ArrayPut(Access::Object));
        }
        out.load_object(arguments)
            .int(0)
            .load_object(all)
            .int(3)
            .load_object(arguments)
            .compute(Op::ArrayLength);
        out.call(InvokeKind::Static, "Ljava/lang/System;", "arraycopy", COPY);

        // Compute the value, and wrap it in a call site.
        out.allocate(CONSTANT_SITE)
            .load_object(ty)
            .load_object(bootstrap)
            .load_object(all);
        out.call(
            InvokeKind::Virtual,
            METHOD_HANDLE,
            "invokeWithArguments",
            "([Ljava/lang/Object;)Ljava/lang/Object;",
        );
        out.call(InvokeKind::Static, HANDLES, "constant", CONSTANT);
        out.call(
            InvokeKind::Direct,
            CONSTANT_SITE,
            "<init>",
            "(Ljava/lang/invoke/MethodHandle;)V",
        );
        out.push(Insn::Return(Some(Kind::Object)));

        let mut class = self.new_class()?;
        self.add_method(
            &mut class,
            AccessFlags::STATIC | AccessFlags::VARARGS,
            ("link", LINK),
            out,
        )?;
        let descriptor = self
            .constant_linker
            .insert(class.descriptor.clone())
            .clone();
        self.generated.push(class);
        Ok(descriptor)
    }
}
