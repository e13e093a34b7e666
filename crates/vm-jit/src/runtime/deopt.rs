//! Deoptimisation: turns a compiled frame into the interpreted frames that it stands for, and makes
//! the interpreter finish them.
//!
//! A *site* is a place where compiled code calls the runtime, and it *traps* if that call abandons
//! the compiled code. The site's *deoptimisation state* is the values of the live dex registers.
//!
//! Before it traps, compiled code writes the values of its deoptimisation state to its *spill
//! area*, the part of its frame that the runtime can read. The site's tables say which dex register
//! of which frame each value belongs to. For example, a trap in `g`, which was inlined into `f`,
//! yields two frames: `f` at its call of `g`, and `g` at the instruction that trapped. Objects that
//! scalar replacement removed are allocated now. The interpreter runs both frames, and the compiled
//! code returns the outcome of `f` to its caller.
//!
//! This is sound because the state has every register that is live at the site, and the compiled
//! code has performed exactly the side effects that come before the site.
//!
//! The frames are built even if memory is short, because they may hold locks that only their
//! exception handlers release. The interpreter has reserved room for the frames on its stack. If an
//! allocation fails, the interpreter throws `OutOfMemoryError` in the new frames, as
//! `build/needed_registers` explains.

use vm_dex::{Access, Kind};
use vm_heap::ObjRef;
use vm_interp::abi::{DeoptimizedFrame, Outcome};
use vm_interp::api::{Obj, Result};

use super::calls::PendingCall;
use crate::compiled::{Source, Tables};
use crate::ir::{DeoptReason, RuntimeCall};
use crate::trap_history::TrapRecord;

/// Abandons the compiled frame that made `call`, and runs the rest of its method in the
/// interpreter. Returns the method's result or exception.
///
/// If the runtime call throws, the interpreter starts by looking for a handler. Otherwise it starts
/// with the dex instruction at which the compiled code stopped.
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

    // The steps below allocate, and may therefore start a garbage collection. The collector would
    // not find the references in this frame, because the tables record no roots for a site from
    // which compiled code never continues. A handle for each reference keeps its object alive.
    for entry in tables.state_at(site) {
        // SAFETY: the entry belongs to the state of the site that trapped, and nothing since the
        // trap has reached a safepoint.
        unsafe { reader.keep_alive(entry.source, entry.kind) };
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
        // SAFETY: the entry belongs to the state of the site that trapped, and the loop above has
        // made a handle for each of its references.
        match unsafe { reader.bits(entry.source, entry.kind) } {
            Ok(bits) => frames[usize::from(entry.register.depth)].set(
                entry.register.register,
                entry.kind,
                bits,
            ),
            // The interpreter will throw the `OutOfMemoryError` in the new frames, so that they run
            // their `finally` blocks and release their monitors.
            Err(_) => {
                is_out_of_memory = true;
                exception = env.take_exception();
            }
        }
    }

    // Code also deoptimises while the program is recording a *method trace*, a log of every call.
    // That is not counted against the code, which is still good once the trace has ended.
    if site.runtime_call != RuntimeCall::Deoptimize(DeoptReason::Traced) {
        record_trap(call);
        jit.count_trap(env, frame.compiled);
    }

    // SAFETY: `resume` needs frames that fit on the stack and whose registers are valid.
    // - The interpreter keeps part of its stack free for deoptimisation, and the inliner stops
    //   before the frames of one site would outgrow that part.
    // - Every live register was set above. If an allocation failed, some were skipped, but then
    //   only exception handlers run, and escape analysis keeps every object that those read.
    // The frame pointer stays valid, because the compiled frame is on the stack until this returns.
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
        // Unreached code needs no record: the interpreter now runs it, and the next compilation
        // includes all code that has run. A method trace is not a failed speculation.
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

/// Reads the values of a deoptimisation state from the trapping frame.
struct StateReader<'e> {
    call: PendingCall<'e>,
    tables: &'static Tables,
    /// The virtual objects (those that scalar replacement removed) that have been allocated so far,
    /// each with its index in the tables.
    materialized: Vec<(u32, Obj<'e>)>,
}

impl StateReader<'_> {
    /// Makes a handle for each reference in a value, including those in the fields of a virtual
    /// object.
    ///
    /// The recursion ends because virtual objects form no cycle. Escape analysis removes an object
    /// only after it has removed every object that holds this one in a field. In a cycle, no object
    /// could be the first.
    ///
    /// # Safety
    /// `source` and `kind` must describe one value in the state of the site that trapped, or a
    /// field of a virtual object in that state. The thread must not have reached a safepoint since
    /// the trap.
    unsafe fn keep_alive(&self, source: Source, kind: Kind) {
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
                    // SAFETY: this is a field of a virtual object in the state, with the kind that
                    // the object's layout gives it. Making handles reaches no safepoint.
                    unsafe { self.keep_alive(field, slot.access.kind()) };
                }
            }
            Source::Spilled(_) | Source::Constant(_) => {}
        }
    }

    /// Returns the bits of a value. It fails only if there is no memory for a virtual object.
    ///
    /// # Safety
    /// `source` and `kind` must describe one value in the state of the site that trapped, or a
    /// field of a virtual object in that state. [`Self::keep_alive`] must have visited the whole
    /// state.
    unsafe fn bits(&mut self, source: Source, kind: Kind) -> Result<u64> {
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
            Source::Object(number) => {
                // SAFETY: the caller guarantees that the object is in the state, and that the
                // state's references have handles.
                unsafe { self.materialize(number) }?.bits().into()
            }
        })
    }

    /// Allocates a virtual object and fills its fields. An object that several registers refer to
    /// is allocated only once.
    ///
    /// # Safety
    /// The object must be in the state of the site that trapped, and [`Self::keep_alive`] must have
    /// visited the whole state.
    unsafe fn materialize(&mut self, number: u32) -> Result<ObjRef> {
        if let Some((_, object)) = self.materialized.iter().find(|(other, _)| *other == number) {
            return Ok(object.raw());
        }

        let env = self.call.env;
        let described = &self.tables.objects[number as usize];
        let layout = &self.tables.layouts[described.layout as usize];
        let object = env.allocate_uninitialized(layout.class)?;
        self.materialized.push((number, object));

        for (&field, slot) in described.fields.iter().zip(&layout.slots) {
            // SAFETY: this is a field of a virtual object in the state, with the kind that the
            // object's layout gives it.
            let bits = unsafe { self.bits(field, slot.access.kind()) }?;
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
