//! Reads method handles, and the call sites of `invoke-custom`.
//!
//! A *method handle* names a field or method together with a way to use it, such as "read this
//! static field". A *call site* describes a call whose target is chosen at run time: when an
//! `invoke-custom` first runs, the VM calls the site's *bootstrap method* to obtain the target.
//! Java's lambdas can be compiled this way.
//!
//! ```text
//! method handle   u16 kind, u16 unused, u16 field or method index, u16 unused
//! call site       u32 offset -> [bootstrap method handle, name, method type, arguments ...]
//! ```

use crate::cursor::{check_index, u16_at, u32_at};
use crate::{
    CallSiteIdx, Dex, DexError, EncodedValue, FieldIdx, MethodHandleIdx, MethodIdx, ProtoIdx,
    Result, StringIdx,
};

/// What a method handle does with its member. The variants are numbered as in the file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum MethodHandleKind {
    StaticPut,
    StaticGet,
    InstancePut,
    InstanceGet,
    InvokeStatic,
    InvokeInstance,
    InvokeConstructor,
    InvokeDirect,
    InvokeInterface,
}

impl MethodHandleKind {
    /// Returns whether a handle of this kind names a field, and not a method.
    pub const fn is_field(self) -> bool {
        (self as u8) < MethodHandleKind::InvokeStatic as u8
    }
}

/// The index of either a field or a method.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum MemberIdx {
    Field(FieldIdx),
    Method(MethodIdx),
}

/// A field or method, and the way in which it is used.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct MethodHandle {
    pub kind: MethodHandleKind,
    pub member: MemberIdx,
}

/// The call site of an `invoke-custom`: the bootstrap method that chooses its target, and the
/// values to pass to that method.
#[derive(Clone, Debug, PartialEq)]
pub struct CallSite {
    /// The method that chooses the target of the call.
    pub bootstrap: MethodHandleIdx,
    /// The method name that is passed to the bootstrap method.
    pub name: StringIdx,
    /// The signature of the call.
    pub proto: ProtoIdx,
    /// The constants that the bootstrap method receives after its three standard arguments: a
    /// `MethodHandles.Lookup`, the name and the method type.
    pub arguments: Vec<EncodedValue>,
}

impl Dex<'_> {
    /// Reads the method handle at `index`.
    pub fn method_handle(&self, index: MethodHandleIdx) -> Result<MethodHandle> {
        check_index("method handle", index.0, self.method_handle_count())?;
        self.read_method_handle(&self.method_handles[index.index()])
    }

    /// Decodes the eight bytes of one row of the table of method handles.
    pub(crate) fn read_method_handle(&self, row: &[u8]) -> Result<MethodHandle> {
        use MethodHandleKind::*;
        let kind = match u16_at(row, 0) {
            0 => StaticPut,
            1 => StaticGet,
            2 => InstancePut,
            3 => InstanceGet,
            4 => InvokeStatic,
            5 => InvokeInstance,
            6 => InvokeConstructor,
            7 => InvokeDirect,
            8 => InvokeInterface,
            other => {
                return Err(DexError::Malformed(format!(
                    "unknown kind of method handle {other}"
                )));
            }
        };

        let target = u16_at(row, 4).into();
        let member = if kind.is_field() {
            MemberIdx::Field(FieldIdx(check_index("field", target, self.field_count())?))
        } else {
            let index = check_index("method", target, self.method_count())?;
            MemberIdx::Method(MethodIdx(index))
        };
        Ok(MethodHandle { kind, member })
    }

    /// Reads the call site at `index`.
    pub fn call_site(&self, index: CallSiteIdx) -> Result<CallSite> {
        use EncodedValue::{MethodHandle, MethodType, String};
        check_index("call site", index.0, self.call_site_count())?;
        let row = &self.call_sites[index.index()];
        let mut cursor = self.cursor(u32_at(row, 0), "a call site");
        let mut values = self.read_array(&mut cursor, 0)?;
        match values[..] {
            [MethodHandle(bootstrap), String(name), MethodType(proto), ..] => Ok(CallSite {
                bootstrap,
                name,
                proto,
                arguments: values.split_off(3),
            }),
            _ => Err(cursor.malformed("it does not start with a method handle, a name and a type")),
        }
    }
}
