//! Exits: turning a compiled frame into the interpreted frames that it stands for.
//!
//! The frames are always rebuilt, because only their handlers can release their monitors. The interpreter has kept room
//! for them on its stack, and if memory runs out they get the error to handle, as `build/errors` explains.

use vm_dex::{Access, Kind};
use vm_heap::ObjRef;
use vm_interp::compiler::{Outcome, Rebuilt};
use vm_interp::{Obj, Result};

use super::requests::Request;
use crate::compiled::{Source, Tables};
use crate::feedback::Lesson;
use crate::ir::{Action, Exit};

/// Has the interpreter finish the frame's method, from the site's instruction or by handling the site's exception.
pub fn in_interpreter(request: Request) -> Outcome {
    let Request {
        env,
        jit,
        frame,
        site,
    } = request;
    let tables = &frame.compiled.tables;
    let mut reader = Reader {
        request,
        tables,
        made: Vec::new(),
    };
    // The frame shows no roots any more, and what follows may collect.
    tables
        .state_at(site)
        .iter()
        .for_each(|entry| reader.keep_alive(entry.source, entry.kind));
    let mut exception = request.perform().err().and_then(|_| env.take_exception());

    let mut frames: Vec<Rebuilt> = tables
        .frames(site.point)
        .map(|(method, pc)| Rebuilt::new(method, pc))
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
            // The frames handle the error, and so run their `finally` blocks and release their monitors.
            Err(_) => {
                is_out_of_memory = true;
                exception = env.take_exception();
            }
        }
    }
    // A trace says nothing against the code, which is used again once the trace has ended.
    if site.action != Action::Exit(Exit::Traced) {
        learn(request);
        jit.note_setback(env, frame.compiled);
    }
    // SAFETY: the frames are those that the code stood for, and the builder has kept them within the limit. They have
    // every live register, or after a failed allocation every one that its handlers read. The callers stay as they are.
    unsafe {
        env.thread().set_anchor(frame.link.anchor());
        env.resume(&frames, exception, frame.compiled.unit.loop_pc.is_some())
    }
}

fn learn(
    Request {
        jit, frame, site, ..
    }: Request,
) {
    let mut frames = frame.compiled.tables.frames(site.point);
    let lesson = match site.action {
        Action::Exit(Exit::Unreached | Exit::Traced) => None,
        Action::Exit(Exit::Receiver) => frames
            .next()
            .map(|(method, pc)| (method, Lesson::Receiver(pc))),
        Action::Exit(Exit::Hoisted) => frames
            .next()
            .map(|(method, pc)| (method, Lesson::Hoisting(pc))),
        _ => {
            // The exception may well pass the nearest handlers, so those further out are compiled too.
            for (method, pc, code) in
                frames.filter_map(|(method, pc)| Some((method, pc, method.code()?)))
            {
                jit.feedback
                    .learn(method, Lesson::catches_at(&code.item(), pc));
            }
            None
        }
    };
    lesson
        .into_iter()
        .for_each(|(method, lesson)| jit.feedback.learn(method, lesson));
}

struct Reader<'e> {
    request: Request<'e>,
    tables: &'static Tables,
    /// The objects that the code never allocated, by their number, once they have been.
    made: Vec<(u32, Obj<'e>)>,
}

impl Reader<'_> {
    fn keep_alive(&self, source: Source, kind: Kind) {
        match source {
            Source::Cell(cell) if kind == Kind::Object => {
                if let Some(object) = ObjRef::from_bits(self.request.frame.read(cell)) {
                    // SAFETY: the code had the reference until just now.
                    unsafe { self.request.env.local(object) };
                }
            }
            Source::Object(number) => {
                let object = &self.tables.objects[number as usize];
                let fields = object
                    .fields
                    .iter()
                    .zip(&self.tables.layouts[object.layout as usize].slots);
                fields.for_each(|(&field, slot)| self.keep_alive(field, slot.access.kind()));
            }
            Source::Cell(_) | Source::Constant(_) => {}
        }
    }

    fn bits(&mut self, source: Source, kind: Kind) -> Result<u64> {
        Ok(match source {
            Source::Cell(cell) if kind == Kind::Wide => self.request.frame.read(cell),
            Source::Cell(cell) => self.request.frame.read::<u32>(cell).into(),
            Source::Constant(index) => self.tables.constants[index as usize] as u64,
            Source::Object(number) => self.make(number)?.bits().into(),
        })
    }

    fn make(&mut self, number: u32) -> Result<ObjRef> {
        if let Some((_, object)) = self.made.iter().find(|made| made.0 == number) {
            return Ok(object.raw());
        }
        let (env, described) = (self.request.env, &self.tables.objects[number as usize]);
        let layout = &self.tables.layouts[described.layout as usize];
        let object = env.allocate_uninitialized(layout.class)?;
        self.made.push((number, object));
        for (&field, slot) in described.fields.iter().zip(&layout.slots) {
            let bits = self.bits(field, slot.access.kind())?;
            let (memory, object, offset) = (env.memory(), object.raw(), slot.offset as usize);
            // SAFETY: the layout lists fields of the object's class, and a handle keeps each reference alive.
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
