//! Captures and describes stack traces.
//!
//! A throwable stores only a *backtrace*: the method and the dex pc of each frame. Names and line
//! numbers are looked up later, if the program asks for the trace.

use std::ops::ControlFlow::{self, Break, Continue};

use vm_dex::{AccessFlags, DexPc};
use vm_interp::api::{
    ClassNatives, Env, Frame, Method, MethodId, Obj, ObjArray, Result, errors, natives,
};

use crate::null;

pub(super) const NATIVES: &[ClassNatives] = natives! {
    "java/lang/Throwable" {
        "fillInStackTrace" "(I)Ljava/lang/Throwable;" => fill_in,
    }
    "java/lang/StackTraceElement" {
        "initStackTraceElements" => describe_backtrace,
    }
    "java/lang/NullPointerException" {
        // The VM gives a `NullPointerException` its detailed message when it throws it, so there is
        // nothing to compute later.
        "getExtendedNPEMessage" => null,
    }
};

/// The most frames that a backtrace keeps. HotSpot has the same limit by default.
const MAX_DEPTH: usize = 1024;

/// The frames of a stack, innermost first. Each frame takes two numbers: the id of its method, and
/// its dex pc.
#[derive(Default)]
pub(super) struct Backtrace(Vec<i32>);

impl Backtrace {
    /// Adds a frame, unless its method is hidden or has not begun to run yet. Returns `Break` once
    /// the backtrace is full.
    pub fn push(&mut self, frame: &Frame) -> ControlFlow<()> {
        let method = frame.method;
        if !frame.is_entering() && !is_hidden(method) {
            self.0
                .extend([method.id().bits() as i32, frame.pc.unwrap_or(0) as i32]);
        }
        if self.depth() == MAX_DEPTH {
            Break(())
        } else {
            Continue(())
        }
    }

    fn depth(&self) -> usize {
        self.0.len() / 2
    }

    /// Returns the method and the dex pc of each frame.
    fn frames(
        &self,
        env: Env,
    ) -> impl ExactSizeIterator<Item = (&'static Method, DexPc)> + use<'_> {
        let memory = env.memory();
        self.0.chunks_exact(2).map(move |pair| {
            // SAFETY: only `push` writes these numbers, and it writes the id of a loaded method. A
            // program cannot alter them, because `Throwable.backtrace` is hidden from reflection.
            let method = unsafe { Method::from_id(memory, MethodId::from_bits(pair[0] as u32)) };
            (method, pair[1] as DexPc)
        })
    }

    /// Returns the frames as a new `StackTraceElement[]`.
    pub fn elements<'e>(&self, env: Env<'e>) -> Result<ObjArray<'e>> {
        let class = env.boot_class("java/lang/StackTraceElement")?;
        env.object_array_from(class, self.frames(env), |env, (method, pc)| {
            let element = env.allocate(class)?;
            describe(element, method, pc).map(|()| element)
        })
    }
}

/// Returns whether stack traces leave the method out because the programmer did not write it. The
/// methods of a lambda's class are an example.
pub(crate) fn is_hidden(method: &Method) -> bool {
    method.flags().contains(AccessFlags::HIDDEN) || method.class().is_hidden()
}

/// Fills in a `StackTraceElement` for a position in a method.
pub(crate) fn describe(element: Obj, method: &'static Method, pc: DexPc) -> Result<()> {
    let env = element.env();
    let class = method.class();
    let class_name = class
        .mirror(env)?
        .call("getName", "()Ljava/lang/String;", &[])?;
    element.set("declaringClass", class_name);
    element.set("methodName", env.literal(method.name())?);

    // As on Android, a method without line numbers reports its dex pc as the line. The mapping file
    // that the shrinker R8 writes can turn that back into a source line.
    let (file, line) = match method.line(pc) {
        -1 if !class.is_boot() => (None, pc as i32),
        line => (class.source_file(), line),
    };
    element.set("fileName", file.map(|file| env.literal(file)).transpose()?);
    element.set("lineNumber", line);
    Ok(())
}

/// Implements `Throwable.fillInStackTrace`, which stores a backtrace of the current thread in the
/// throwable. The trace starts where the throwable was created, so it leaves out the throwable's
/// own `fillInStackTrace` methods and constructors.
fn fill_in<'e>(env: Env<'e>, this: Obj<'e>) -> Result<Obj<'e>> {
    let mut backtrace = Backtrace(Vec::with_capacity(64));
    // The names of the methods whose frames may still be skipped. Going outwards from the innermost
    // frame, the `fillInStackTrace` frames come first, and then the constructors.
    let mut skipping = &["fillInStackTrace", "<init>"][..];
    env.walk_frames(|frame| {
        if !skipping.is_empty() && this.is_instance_of(frame.method.class()) {
            let name = frame.method.name();
            if let Some(position) = skipping.iter().position(|skipped| name == *skipped) {
                skipping = &skipping[position..];
                return Continue(());
            }
        }
        skipping = &[];
        backtrace.push(frame)
    });

    let throwable = env.well_known().throwable;
    this.set_field(throwable.field("backtrace"), env.array_from(&backtrace.0)?);
    this.set_field(throwable.field("depth"), backtrace.depth() as i32);
    Ok(this)
}

/// Implements `StackTraceElement.initStackTraceElements`, which fills in `elements` from the
/// backtrace of `throwable`.
fn describe_backtrace(env: Env, elements: ObjArray, throwable: Obj) -> Result<()> {
    let stored = throwable
        .get_field(env.well_known().throwable.field("backtrace"))
        .object()
        .and_then(Obj::as_array);
    let backtrace = Backtrace(stored.map(|stored| stored.to_vec()).unwrap_or_default());
    // Another thread may have called `fillInStackTrace` since `elements` was allocated.
    if backtrace.depth() != elements.len() {
        return Err(env.throw(errors::INDEX_OUT_OF_BOUNDS, "the stack trace has changed"));
    }

    for (element, (method, pc)) in elements.iter().flatten().zip(backtrace.frames(env)) {
        describe(element, method, pc)?;
    }
    Ok(())
}
