//! Loads constants. Dex has no dynamic ones, so each becomes a call site that returns its value.

use std::sync::Arc;

use vm_dex::write::{CallSite, MemberRef, MethodHandle, Operand, Text, Value};
use vm_dex::{Access, AccessFlags, InvokeKind, Kind, MethodHandleKind, Op};

use super::Host;
use crate::error::Result;
use crate::names::{METHOD_HANDLE, OBJECT, method_descriptor};
use crate::stack::{Assembler, Insn};

const HANDLES: &str = "Ljava/lang/invoke/MethodHandles;";
const CONSTANT_SITE: &str = "Ljava/lang/invoke/ConstantCallSite;";
const LINK: &str = "(Ljava/lang/invoke/MethodHandles$Lookup;Ljava/lang/String;Ljava/lang/invoke/MethodType;\
    Ljava/lang/invoke/MethodHandle;[Ljava/lang/Object;)Ljava/lang/invoke/CallSite;";

impl Host<'_> {
    pub fn load_constant(&mut self, out: &mut Assembler, index: u16) -> Result<()> {
        let Some(dynamic) = self.file.pool.dynamic_constant(index)? else {
            out.constant(self.file.pool.constant(index)?);
            return Ok(());
        };
        if !self.dynamic_constants.contains_key(&index) {
            let CallSite {
                bootstrap,
                name,
                descriptor,
                mut arguments,
            } = self.link(dynamic)?;
            let MemberRef {
                class,
                name: bootstrap_name,
                ..
            } = &bootstrap.member;
            if class == HANDLES
                && bootstrap_name == "classData"
                && arguments.is_empty()
                && descriptor.len() > 1
            {
                // The library's own spun classes ask for this. It is cheap and always gives the same object.
                out.call(
                    InvokeKind::Static,
                    HANDLES,
                    "lookup",
                    "()Ljava/lang/invoke/MethodHandles$Lookup;",
                );
                out.string(&name).constant(Value::Type(descriptor.clone()));
                out.invoke(InvokeKind::Static, bootstrap.member)
                    .cast(&descriptor);
                return Ok(());
            }
            arguments.insert(0, Value::MethodHandle(Arc::new(bootstrap)));
            let member = MemberRef::new(self.constant_linker()?, "link", LINK);
            let bootstrap = MethodHandle {
                kind: MethodHandleKind::InvokeStatic,
                member,
            };
            let site = CallSite {
                bootstrap,
                name,
                descriptor: method_descriptor(&[], &descriptor),
                arguments,
            };
            self.dynamic_constants.insert(index, Arc::new(site));
        }
        out.push(Insn::Compute(
            Op::InvokeCustom,
            Operand::CallSite(self.dynamic_constants[&index].clone()),
        ));
        Ok(())
    }

    /// The class whose `link(lookup, name, type, bootstrap, arguments...)` makes a call site of a constant.
    fn constant_linker(&mut self) -> Result<Text> {
        if let Some(class) = &self.constant_linker {
            return Ok(class.clone());
        }
        const COPY: &str = "(Ljava/lang/Object;ILjava/lang/Object;II)V";
        const CONSTANT: &str =
            "(Ljava/lang/Class;Ljava/lang/Object;)Ljava/lang/invoke/MethodHandle;";
        let [lookup, name, ty, bootstrap, arguments, all] = [0, 1, 2, 3, 4, 5];
        let mut out = Assembler::default();
        out.load_object(ty).call(
            InvokeKind::Virtual,
            "Ljava/lang/invoke/MethodType;",
            "returnType",
            "()Ljava/lang/Class;",
        );
        out.push(Insn::Store(Kind::Object, ty));

        // The constant's own bootstrap method gets its lookup, name and class, and then the arguments.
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
