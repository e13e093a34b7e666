//! Stack traces. A throwable keeps only each frame's method and pc; names and lines are looked up if it is asked.

use std::ops::ControlFlow::{self, Break, Continue};

use vm_dex::{AccessFlags, DexPc};
use vm_interp::{ClassNatives, Env, Frame, Method, Obj, ObjArray, Result, errors, natives};

use crate::null;

pub(super) const NATIVES: &[ClassNatives] = natives! {
    "java/lang/Throwable" {
        "fillInStackTrace" "(I)Ljava/lang/Throwable;" => fill_in,
    }
    "java/lang/StackTraceElement" {
        "initStackTraceElements" => describe_backtrace,
    }
    "java/lang/NullPointerException" {
        // The VM gives its exceptions their messages when it throws them.
        "getExtendedNPEMessage" => null,
    }
};

/// As many frames as a JVM keeps.
const MAX_DEPTH: usize = 1024;

/// Two numbers for each frame, innermost first: its method's word, and its pc.
#[derive(Default)]
pub(super) struct Backtrace(Vec<i32>);

impl Backtrace {
    /// Adds a frame, unless stack traces leave it out.
    pub fn push(&mut self, frame: &Frame) -> ControlFlow<()> {
        let method = frame.method;
        if !frame.is_entering() && !is_hidden(method) {
            self.0
                .extend([method.word() as i32, frame.pc.unwrap_or(0) as i32]);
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

    fn frames(
        &self,
        env: Env,
    ) -> impl ExactSizeIterator<Item = (&'static Method, DexPc)> + use<'_> {
        let memory = env.memory();
        // SAFETY: `push` wrote a method's word there, and reflection cannot find the field that keeps a backtrace.
        self.0.chunks_exact(2).map(move |pair| {
            (
                unsafe { Method::from_word(memory, pair[0] as u32) },
                pair[1] as DexPc,
            )
        })
    }

    /// A `StackTraceElement[]`.
    pub fn elements<'e>(&self, env: Env<'e>) -> Result<ObjArray<'e>> {
        let class = env.boot_class("java/lang/StackTraceElement")?;
        env.object_array_from(class, self.frames(env), |env, (method, pc)| {
            let element = env.allocate(class)?;
            describe(element, method, pc).map(|()| element)
        })
    }
}

/// Whether it is machinery that a program did not write, such as a lambda's class.
pub(crate) fn is_hidden(method: &Method) -> bool {
    method.flags().contains(AccessFlags::HIDDEN) || method.class().is_hidden()
}

/// Fills in a `StackTraceElement`.
pub(crate) fn describe(element: Obj, method: &'static Method, pc: DexPc) -> Result<()> {
    let (env, class) = (element.env(), method.class());
    element.set(
        "declaringClass",
        class
            .mirror(env)?
            .call("getName", "()Ljava/lang/String;", &[])?,
    );
    element.set("methodName", env.literal(method.name())?);
    // As on Android, code without line numbers shows its pc, which R8's mapping files can translate.
    let (file, line) = match method.line(pc) {
        -1 if !class.is_boot() => (None, pc as i32),
        line => (class.source_file(), line),
    };
    element.set("fileName", file.map(|file| env.literal(file)).transpose()?);
    element.set("lineNumber", line);
    Ok(())
}

/// The trace starts where the throwable was made, so without its own `fillInStackTrace` and constructors.
fn fill_in<'e>(env: Env<'e>, this: Obj<'e>) -> Result<Obj<'e>> {
    let mut backtrace = Backtrace(Vec::with_capacity(64));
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
    let throwable = env.known().throwable;
    this.set_field(throwable.field("backtrace"), env.array_from(&backtrace.0)?);
    this.set_field(throwable.field("depth"), backtrace.depth() as i32);
    Ok(this)
}

fn describe_backtrace(env: Env, elements: ObjArray, throwable: Obj) -> Result<()> {
    let stored = throwable
        .get_field(env.known().throwable.field("backtrace"))
        .object()
        .and_then(Obj::as_array);
    let backtrace = Backtrace(stored.map(|stored| stored.to_vec()).unwrap_or_default());
    // Another thread may have filled it in anew.
    if backtrace.depth() != elements.len() {
        return Err(env.throw(errors::INDEX_OUT_OF_BOUNDS, "the stack trace has changed"));
    }
    elements
        .iter()
        .flatten()
        .zip(backtrace.frames(env))
        .try_for_each(|(element, (method, pc))| describe(element, method, pc))
}
