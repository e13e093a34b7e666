//! Turns the constants of a dex file into Java values.
//!
//! That includes method types and method handles. The rest of the support for those is in the
//! `invoke` module, which the runtime may not depend on. They are made here because class
//! initialisation needs them: either can be the initial value of a static field.

use vm_dex::{EncodedValue, MemberIdx, MethodHandleIdx, MethodHandleKind, ProtoIdx};

use crate::meta::{ClassRef, DexUnit};
use crate::runtime::{Env, Obj, Result, Value, args, errors};

/// The class in the class library that makes method handles and call sites for the VM.
pub(crate) const HANDLE_NATIVES: &str = "java/lang/invoke/MethodHandleNatives";

impl ClassRef {
    /// Returns the Java value of a constant in `unit`, which is this class's dex file. Returns
    /// `None` for the kinds of value that occur only in annotations.
    pub fn constant<'e>(
        self,
        env: Env<'e>,
        unit: &'static DexUnit,
        value: &EncodedValue,
    ) -> Result<Option<Value<'e>>> {
        Ok(Some(match *value {
            EncodedValue::Boolean(value) => value.into(),
            EncodedValue::Byte(value) => value.into(),
            EncodedValue::Short(value) => value.into(),
            EncodedValue::Char(value) => value.into(),
            EncodedValue::Int(value) => value.into(),
            EncodedValue::Long(value) => value.into(),
            EncodedValue::Float(value) => value.into(),
            EncodedValue::Double(value) => value.into(),
            EncodedValue::Null => Value::NULL,
            EncodedValue::String(index) => env.literal(unit.dex().string(index))?.into(),
            EncodedValue::Type(index) => unit.resolve_type(env, index)?.mirror(env)?.into(),
            EncodedValue::MethodType(index) => unit.method_type(env, index)?.into(),
            EncodedValue::MethodHandle(index) => unit.method_handle(env, self, index)?.into(),
            EncodedValue::Field(_)
            | EncodedValue::Method(_)
            | EncodedValue::Enum(_)
            | EncodedValue::Array(_)
            | EncodedValue::Annotation(_) => return Ok(None),
        }))
    }
}

/// What a method handle does with its member. The numbers are those of the JVM specification,
/// section 5.4.3.5.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum ReferenceKind {
    GetField = 1,
    GetStatic,
    PutField,
    PutStatic,
    InvokeVirtual,
    InvokeStatic,
    InvokeSpecial,
    NewInvokeSpecial,
    InvokeInterface,
}

impl ReferenceKind {
    /// Returns the kind with this number, or `None` if there is none.
    pub fn from_number(number: i32) -> Option<ReferenceKind> {
        use ReferenceKind::*;
        let calls = [
            InvokeVirtual,
            InvokeStatic,
            InvokeSpecial,
            NewInvokeSpecial,
            InvokeInterface,
        ];
        [GetField, GetStatic, PutField, PutStatic]
            .into_iter()
            .chain(calls)
            .find(|&kind| kind as i32 == number)
    }

    /// Returns whether a handle of this kind accesses a field, as opposed to calling a method.
    pub fn is_field(self) -> bool {
        self <= ReferenceKind::PutStatic
    }
}

impl From<MethodHandleKind> for ReferenceKind {
    fn from(kind: MethodHandleKind) -> ReferenceKind {
        match kind {
            MethodHandleKind::InstanceGet => ReferenceKind::GetField,
            MethodHandleKind::StaticGet => ReferenceKind::GetStatic,
            MethodHandleKind::InstancePut => ReferenceKind::PutField,
            MethodHandleKind::StaticPut => ReferenceKind::PutStatic,
            MethodHandleKind::InvokeInstance => ReferenceKind::InvokeVirtual,
            MethodHandleKind::InvokeStatic => ReferenceKind::InvokeStatic,
            MethodHandleKind::InvokeDirect => ReferenceKind::InvokeSpecial,
            MethodHandleKind::InvokeConstructor => ReferenceKind::NewInvokeSpecial,
            MethodHandleKind::InvokeInterface => ReferenceKind::InvokeInterface,
        }
    }
}

impl DexUnit {
    /// Returns the `MethodType` object for a signature of this file, and loads the types in it.
    pub(crate) fn method_type<'e>(&'static self, env: Env<'e>, index: ProtoIdx) -> Result<Obj<'e>> {
        let proto = self.dex().proto(index);
        let result = self.resolve_type(env, proto.return_type)?.mirror(env)?;
        let parameters = env.mirrors(&self.resolve_types(env, proto.parameters)?)?;
        let signature = "(Ljava/lang/Class;[Ljava/lang/Class;)Ljava/lang/invoke/MethodType;";
        let ty = env.call_static(
            HANDLE_NATIVES,
            "findMethodHandleType",
            signature,
            args![result, parameters],
        )?;
        ty.object().ok_or_else(|| env.throw_null_pointer())
    }

    /// Returns the `MethodHandle` object for a handle constant of this file. Access to the member
    /// is checked as if `caller` used it.
    pub(crate) fn method_handle<'e>(
        &'static self,
        env: Env<'e>,
        caller: ClassRef,
        index: MethodHandleIdx,
    ) -> Result<Obj<'e>> {
        let dex = self.dex();
        let handle = dex
            .method_handle(index)
            .map_err(|error| env.throw(errors::CLASS_FORMAT, error))?;
        let (owner, name, ty) = match handle.member {
            MemberIdx::Field(field) => {
                let id = dex.field_id(field);
                (
                    id.class,
                    id.name,
                    self.resolve_type(env, id.ty)?.mirror(env)?,
                )
            }
            MemberIdx::Method(method) => {
                let id = dex.method_id(method);
                (id.class, id.name, self.method_type(env, id.proto)?)
            }
        };
        let kind = ReferenceKind::from(handle.kind) as i32;
        let owner = self.resolve_type(env, owner)?.mirror(env)?;
        let handle = env.call_static(
            HANDLE_NATIVES,
            "linkMethodHandleConstant",
            "(Ljava/lang/Class;ILjava/lang/Class;Ljava/lang/String;Ljava/lang/Object;)\
             Ljava/lang/invoke/MethodHandle;",
            args![
                caller.mirror(env)?,
                kind,
                owner,
                env.literal(dex.string(name))?,
                ty
            ],
        )?;
        handle.object().ok_or_else(|| env.throw_null_pointer())
    }
}
