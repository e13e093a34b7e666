//! What linking has found out, read back from the slots that it wrote.

use rustc_hash::FxHashMap;
use vm_dex::{DexPc, Instruction, InvokeKind, Op};
use vm_heap::ObjRef;

use super::code::Code;
use super::handlers::{call, intrinsic};
use crate::invoke::VariableSite;
use crate::meta::{ClassId, ClassRef, Field, Method, MethodId, Selector};
use crate::runtime::{HandleLayout, Vm};
use crate::thread::Ip;
use crate::tiering::Receivers;

/// What an instruction names. Objects among this are roots for ever.
pub enum Link {
    Constant(ObjRef),
    Class(ClassRef),
    Field(&'static Field),
    Call(Callee),
}

pub enum Callee {
    /// `Object.<init>`
    Nothing,
    Exact(&'static Method),
    /// The receiver's implementation of this method, and the receivers so far.
    Selected(&'static Method, Receivers),
    /// A static method, which takes this object after the instruction's arguments.
    WithAppendix(&'static Method, ObjRef),
    /// The same for a `VarHandle`, with what the call comes to while the handle stays the same.
    Variable(&'static VariableSite, &'static Method, ObjRef),
    Handle(HandleCall, &'static HandleLayout),
}

/// The calls that only lambda forms make.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum HandleCall {
    InvokeBasic,
    LinkToStatic,
    LinkToSpecial,
    /// `linkToVirtual` or `linkToInterface`
    LinkToSelected,
}

/// Whether such an instruction is linked when it first runs.
pub fn needs_link(op: Op) -> bool {
    use Op::*;
    matches!(
        op,
        ConstString | ConstClass | ConstMethodHandle | ConstMethodType | CheckCast | InstanceOf
    ) || matches!(
        op,
        NewInstance | NewArray | FilledNewArray | Invoke(_) | InvokePolymorphic | InvokeCustom
    ) || matches!(
        op,
        InstanceGet(_) | InstancePut(_) | StaticGet(_) | StaticPut(_)
    )
}

impl Method {
    /// Whether the interpreter mostly does its work at the call site, so that it gets few samples however hot it is.
    pub fn is_frameless(&self) -> bool {
        intrinsic::find(self).is_some()
    }
}

impl Code {
    /// By pc, each instruction of `method` that has been linked. Any thread may ask.
    pub fn links(&self, vm: &'static Vm, method: &Method) -> FxHashMap<DexPc, Link> {
        let profile = self.profile.lock();
        let link = |(pc, instruction): (DexPc, Instruction)| {
            let slot = self.slot_at(pc);
            Some((
                pc,
                Reader {
                    vm,
                    method,
                    instruction,
                    ip: self.at(slot),
                    receivers: profile.get(&slot),
                }
                .link()?,
            ))
        };
        self.item
            .instructions()
            .flatten()
            .filter(|(_, it)| needs_link(it.op()))
            .filter_map(link)
            .collect()
    }
}

struct Reader<'a> {
    vm: &'static Vm,
    method: &'a Method,
    instruction: Instruction,
    ip: Ip,
    receivers: Option<&'a Receivers>,
}

impl Reader<'_> {
    /// Before linking, the 32-bit operand is 0.
    fn link(&self) -> Option<Link> {
        let (unit, word) = (self.method.unit(), ObjRef::from_bits(self.ip.word()));
        match self.instruction.op() {
            Op::ConstString | Op::ConstClass | Op::ConstMethodHandle | Op::ConstMethodType => {
                word.map(Link::Constant)
            }
            Op::CheckCast | Op::InstanceOf | Op::NewInstance | Op::NewArray => {
                self.class(self.ip.word()).map(Link::Class)
            }
            Op::FilledNewArray => self.class(self.ip.plus(1).word()).map(Link::Class),
            Op::Invoke(kind) => self.callee(kind).map(Link::Call),
            Op::InvokePolymorphic | Op::InvokeCustom => self.dynamic_callee().map(Link::Call),
            _ => {
                let id = word.map(|_| unit.dex().field_id(self.instruction.field()))?;
                unit.resolved_type(id.class)?
                    .resolve_field_id(unit, id)
                    .map(Link::Field)
            }
        }
    }

    fn class(&self, bits: u32) -> Option<ClassRef> {
        // SAFETY: linking has put a class's id there.
        (bits != 0)
            .then(|| unsafe { ClassRef::from_id(self.vm.memory(), ClassId::from_bits(bits)) })
    }

    fn selector(&self) -> Option<&'static Method> {
        let bits = self.ip.plus(1).word();
        // SAFETY: the callers have ruled out the calls whose selector is anything but a method's id.
        (bits != 0).then(|| unsafe { Method::from_id(self.vm.memory(), MethodId::from_bits(bits)) })
    }

    fn callee(&self, kind: InvokeKind) -> Option<Callee> {
        let Some(last) = self.class(call::unpack_cache(self.ip.plus(1).cache()).0) else {
            let method = self.selector()?;
            let is_skipped = kind == InvokeKind::Direct
                && method.class().superclass().is_none()
                && method.is_constructor();
            return Some(if is_skipped {
                Callee::Nothing
            } else {
                Callee::Exact(method)
            });
        };
        let (unit, id) = (
            self.method.unit(),
            self.method.dex().method_id(self.instruction.method()),
        );
        let declared = unit
            .resolved_type(id.class)?
            .resolve_method(Selector::Id(unit, id.name, id.proto))?;
        let only = || Receivers {
            classes: [(last, 1)].into_iter().collect(),
            misses: 0,
        };
        Some(Callee::Selected(
            declared,
            self.receivers.cloned().unwrap_or_else(only),
        ))
    }

    fn dynamic_callee(&self) -> Option<Callee> {
        let dex = self.method.dex();
        let is_internal =
            self.instruction.op() == Op::InvokePolymorphic && self.method.class().is_boot();
        let name = is_internal.then(|| {
            dex.string(dex.method_id(self.instruction.method()).name)
                .as_bytes()
        });
        let call = match name {
            Some(b"invokeBasic") => HandleCall::InvokeBasic,
            Some(b"linkToStatic") => HandleCall::LinkToStatic,
            Some(b"linkToSpecial") => HandleCall::LinkToSpecial,
            Some(b"linkToVirtual" | b"linkToInterface") => HandleCall::LinkToSelected,
            _ => {
                let (invoker, (appendix, site)) = (
                    self.selector()?,
                    call::unpack_cache(self.ip.plus(1).cache()),
                );
                return Some(match (ObjRef::from_bits(appendix), site) {
                    (None, _) => Callee::Exact(invoker),
                    (Some(appendix), 0) => Callee::WithAppendix(invoker, appendix),
                    (Some(appendix), _) => {
                        // SAFETY: linking has put the word of such a record there.
                        Callee::Variable(
                            unsafe { &*self.vm.memory().metadata(site).cast() },
                            invoker,
                            appendix,
                        )
                    }
                });
            }
        };
        // These have nothing to resolve.
        Some(Callee::Handle(call, self.vm.handle_layout.get()?))
    }
}
