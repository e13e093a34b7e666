//! Deoptimisation: turns a compiled frame into the interpreted frames that it stands for, and has
//! the interpreter finish them.
//!
//! Before it traps, compiled code writes the values of its deoptimisation state to its spill area.
//! The site's tables say which dex register of which frame each value belongs to. For example, a
//! trap in `g`, which was inlined into `f`, yields two frames: `f` at its call of `g`, and `g` at
//! the instruction that trapped. Objects that scalar replacement removed are allocated now. The
//! interpreter runs both frames, and the compiled code returns the outcome of `f` to its caller.
//!
//! This is sound because the state has every register that is live at the site, and the compiled
//! code has performed exactly the side effects that come before the site.
//!
//! The frames are built even if memory is short, because only their handlers can release their
//! monitors. The interpreter has reserved room for them on its stack. If an allocation fails, the
//! frames get the error to handle, as `build/errors` explains.

use vm_dex::{Access, Kind};
use vm_heap::ObjRef;
use vm_interp::abi::{DeoptimizedFrame, Outcome};
use vm_interp::api::{Obj, Result};

use super::calls::PendingCall;
use crate::compiled::{Source, Tables};
use crate::ir::{DeoptReason, RuntimeCall};
use crate::trap_history::TrapRecord;

/// Has the interpreter finish the frame's method, and returns the method's outcome. The interpreter
/// starts by running the site's instruction, or by handling the site's exception.
pub fn deoptimize(call: PendingCall) -> Outcome {
    let PendingCall {
        env,
        jit,
        frame,
        site,
    } = call;
    let tables = &frame.compiled.tables;
    let mut reader = StateReader {
        call,
        tables,
        materialized: Vec::new(),
    };

    // A trapping site lists no roots, and the steps below may collect garbage. Make a handle for
    // each reference first.
    for entry in tables.state_at(site) {
        reader.keep_alive(entry.source, entry.kind);
    }
    let mut exception = call.perform().err().and_then(|_| env.take_exception());

    // Build the frames, outermost first, and fill in their registers.
    let mut frames: Vec<DeoptimizedFrame> = tables
        .frames(site.point)
        .map(|(method, pc)| DeoptimizedFrame::new(method, pc))
        .collect();
    frames.reverse();
    let mut is_out_of_memory = false;
    for entry in tables.state_at(site) {
        if is_out_of_memory && matches!(entry.source, Source::Object(_)) {
            continue;
        }
        match reader.bits(entry.source, entry.kind) {
            Ok(bits) => frames[usize::from(entry.register.depth)].set(
                entry.register.register,
                entry.kind,
                bits,
            ),
            // The frames get the error, so that they run their `finally` blocks and release their
            // monitors.
            Err(_) => {
                is_out_of_memory = true;
                exception = env.take_exception();
            }
        }
    }

    // A method trace is not a failed speculation. The code is used again once the trace has ended.
    if site.runtime_call != RuntimeCall::Deoptimize(DeoptReason::Traced) {
        record_trap(call);
        jit.count_trap(env, frame.compiled);
    }

    // SAFETY: the frames are those that the code stood for, and inlining has kept their size within
    // the interpreter's reserve. They have every live register, or after a failed allocation every
    // register that the handlers read. The compiled frame and its callers stay on the stack until
    // this returns.
    unsafe {
        env.thread()
            .set_last_java_frame(frame.frame_pointer.anchor());
        env.resume(&frames, exception, frame.compiled.unit.osr_pc.is_some())
    }
}

/// Adds the reason for this deoptimisation to the trap history, so that the next compilation avoids
/// it.
fn record_trap(call: PendingCall) {
    let history = &call.jit.trap_history;
    let tables = &call.frame.compiled.tables;
    let (method, pc) = tables.innermost(call.site.point);
    match call.site.runtime_call {
        RuntimeCall::Deoptimize(DeoptReason::Unreached | DeoptReason::Traced) => {}
        RuntimeCall::Deoptimize(DeoptReason::Receiver) => {
            history.record(method, TrapRecord::UnexpectedReceiver(pc))
        }
        RuntimeCall::Deoptimize(DeoptReason::Hoisted) => {
            history.record(method, TrapRecord::HoistedGuard(pc))
        }
        _ => {
            // An exception was thrown. The nearest handlers may not catch it, so the handlers of
            // the outer frames are compiled too.
            for (method, pc) in tables.frames(call.site.point) {
                if let Some(code) = method.code() {
                    history.record(method, TrapRecord::exception_at(&code.item(), pc));
                }
            }
        }
    }
}

/// Reads the values of a deoptimisation state from the trapping frame. Every [`Source`] that it is
/// given must come from the state of that frame's site.
struct StateReader<'e> {
    call: PendingCall<'e>,
    tables: &'static Tables,
    /// The virtual objects that have been allocated so far, each with its index in the tables.
    materialized: Vec<(u32, Obj<'e>)>,
}

impl StateReader<'_> {
    /// Makes a handle for each reference in a value, including those in the fields of a virtual
    /// object.
    fn keep_alive(&self, source: Source, kind: Kind) {
        match source {
            Source::Spilled(offset) if kind == Kind::Object => {
                // SAFETY: the site's state says that this slot holds a reference.
                let bits = unsafe { self.call.frame.read::<u32>(offset) };
                if let Some(object) = ObjRef::from_bits(bits) {
                    // SAFETY: the code held the reference until it trapped, and there has been no
                    // safepoint since.
                    unsafe { self.call.env.local(object) };
                }
            }
            Source::Object(number) => {
                let object = &self.tables.objects[number as usize];
                let fields = object
                    .fields
                    .iter()
                    .zip(&self.tables.layouts[object.layout as usize].slots);
                for (&field, slot) in fields {
                    self.keep_alive(field, slot.access.kind());
                }
            }
            Source::Spilled(_) | Source::Constant(_) => {}
        }
    }

    /// Returns the bits of a value. It fails only if there is no memory for a virtual object.
    fn bits(&mut self, source: Source, kind: Kind) -> Result<u64> {
        Ok(match source {
            Source::Spilled(offset) if kind == Kind::Wide => {
                // SAFETY: the site's state says that this slot holds 64 bits.
                unsafe { self.call.frame.read::<u64>(offset) }
            }
            Source::Spilled(offset) => {
                // SAFETY: the site's state says that this slot holds 32 bits or a reference.
                u64::from(unsafe { self.call.frame.read::<u32>(offset) })
            }
            Source::Constant(index) => self.tables.constants[index as usize] as u64,
            Source::Object(number) => self.materialize(number)?.bits().into(),
        })
    }

    /// Allocates a virtual object and fills its fields. An object that several registers refer to
    /// is allocated only once.
    fn materialize(&mut self, number: u32) -> Result<ObjRef> {
        if let Some((_, object)) = self.materialized.iter().find(|(other, _)| *other == number) {
            return Ok(object.raw());
        }

        let env = self.call.env;
        let described = &self.tables.objects[number as usize];
        let layout = &self.tables.layouts[described.layout as usize];
        let object = env.allocate_uninitialized(layout.class)?;
        self.materialized.push((number, object));

        for (&field, slot) in described.fields.iter().zip(&layout.slots) {
            let bits = self.bits(field, slot.access.kind())?;
            let memory = env.memory();
            let object = object.raw();
            let offset = slot.offset as usize;
            // SAFETY: the layout lists fields of the object's class, and a handle keeps each
            // reference alive.
            unsafe {
                match slot.access {
                    Access::Object => {
                        memory.store_ref(object, offset, ObjRef::from_bits(bits as u32))
                    }
                    Access::Wide => memory.store(object, offset, bits),
                    Access::Single => memory.store(object, offset, bits as u32),
                    Access::Char | Access::Short => memory.store(object, offset, bits as u16),
                    Access::Boolean | Access::Byte => memory.store(object, offset, bits as u8),
                }
            }
        }
        Ok(object.raw())
    }
}
