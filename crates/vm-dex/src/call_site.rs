//! Method handles, and the call sites of `invoke-custom`.

use crate::cursor::{check_index, u16_at, u32_at};
use crate::{
    CallSiteIdx, Dex, DexError, EncodedValue, FieldIdx, MethodHandleIdx, MethodIdx, ProtoIdx,
    Result, StringIdx,
};

/// Numbered as in the file.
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
    pub const fn is_field(self) -> bool {
        (self as u8) < MethodHandleKind::InvokeStatic as u8
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum MemberIdx {
    Field(FieldIdx),
    Method(MethodIdx),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct MethodHandle {
    pub kind: MethodHandleKind,
    pub member: MemberIdx,
}

#[derive(Clone, Debug, PartialEq)]
pub struct CallSite {
    pub bootstrap: MethodHandleIdx,
    pub name: StringIdx,
    pub proto: ProtoIdx,
    /// What the bootstrap method gets after the lookup, the name and the type.
    pub arguments: Vec<EncodedValue>,
}

impl Dex<'_> {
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
            MemberIdx::Method(MethodIdx(check_index(
                "method",
                target,
                self.method_count(),
            )?))
        };
        Ok(MethodHandle { kind, member })
    }

    pub fn call_site(&self, index: CallSiteIdx) -> Result<CallSite> {
        use EncodedValue::{MethodHandle, MethodType, String};
        let row =
            &self.call_sites[check_index("call site", index.0, self.call_site_count())? as usize];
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
