//! Describes a path of references from a root to an object, for the report's list of the objects
//! that keep the most memory alive.

use vm_dex::Shorty;
use vm_heap::{DATA_OFFSET, Host, ObjRef, RootKind};
use vm_interp::api::ThreadId;

use crate::snapshot::{Snapshot, width};

/// The most steps that are shown. The middle of a longer path is replaced by an ellipsis.
const MAX_STEPS: usize = 12;

/// One step of a path, such as a field or an array element.
pub struct Step {
    pub text: String,
    /// How many times in a row the step is taken, as happens along a linked list.
    pub repeats: usize,
}

impl Step {
    fn once(text: String) -> Step {
        Step { text, repeats: 1 }
    }
}

/// Returns the steps from a root to the last object of `chain`. The chain starts with the root's
/// object, and each of its objects refers to the next.
pub fn describe(heap: &Snapshot, root: RootKind, chain: &[ObjRef]) -> Vec<Step> {
    let class_of = |object| heap.object(object).class();
    let links = Vec::from_iter(
        chain
            .windows(2)
            .map(|pair| (pair[0], offset_of(heap, pair[0], pair[1]))),
    );
    let runs = Vec::from_iter(links.chunk_by(|a, b| a.1 == b.1 && class_of(a.0) == class_of(b.0)));
    let step = |run: &&[(ObjRef, usize)]| Step {
        text: describe_link(heap, run[0].0, run[0].1),
        repeats: run.len(),
    };

    let mut steps = Vec::from_iter(describe_root(heap, root).map(Step::once));
    if runs.len() > MAX_STEPS {
        steps.extend(runs[..MAX_STEPS / 2].iter().map(step));
        steps.push(Step::once("…".to_owned()));
        steps.extend(runs[runs.len() - MAX_STEPS / 2..].iter().map(step));
    } else {
        steps.extend(runs.iter().map(step));
    }
    steps.extend(chain.last().map(|&last| match heap.mirrored(last) {
        Some(class) => Step::once(format!("class {class}")),
        None => Step::once(class_of(last).to_string()),
    }));
    steps
}

/// Returns the offset of the first reference in `holder` that points to `target`.
fn offset_of(heap: &Snapshot, holder: ObjRef, target: ObjRef) -> usize {
    let mut found = None;
    heap.for_each_reference(holder, |offset, value| {
        found = found.or((value == target).then_some(offset))
    });
    found.expect("each object of a chain refers to the next")
}

/// Names the field or the array element at `offset` in `holder`.
fn describe_link(heap: &Snapshot, holder: ObjRef, offset: usize) -> String {
    let class = heap.object(holder).class();
    // SAFETY: `holder` is an object of the snapshot, which keeps the other threads suspended.
    let field = || unsafe { heap.env().thread().field_name(holder, offset) };
    match (heap.mirrored(holder), class.component()) {
        (Some(class), _) => format!("static {class}.{}", field()),
        (_, Some(element)) => format!(
            "{element}[{}]",
            (offset - DATA_OFFSET) / width(Shorty::Object)
        ),
        _ => format!("{class}.{}", field()),
    }
}

/// Describes a root. Returns `None` for a class, because the next step names the class along with
/// its static field.
fn describe_root(heap: &Snapshot, root: RootKind) -> Option<String> {
    let env = heap.env();
    let named = |thread| format!("thread \"{}\"", env.thread().thread_name(thread));
    Some(match root {
        RootKind::Class => return None,
        RootKind::Frame { thread, depth } => {
            let stack = heap.stack_of(&*env.vm().threads.get(thread as ThreadId)?);
            format!(
                "a variable of {} on {}",
                stack.get(depth as usize)?,
                named(thread)
            )
        }
        RootKind::ThreadObject { thread } => named(thread),
        RootKind::Local { thread } => format!("native code on {}", named(thread)),
        RootKind::Monitor { thread } => format!("a monitor of {}", named(thread)),
        RootKind::JniGlobal => "a JNI global reference".to_owned(),
        RootKind::InternedString => "the string literals".to_owned(),
        RootKind::Finalizing => "the finalizer's queue".to_owned(),
        RootKind::ReferenceCleanup => "the queue of cleared references".to_owned(),
        RootKind::VmInternal => "the VM".to_owned(),
    })
}
