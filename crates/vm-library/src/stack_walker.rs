//! The natives behind `java.lang.StackWalker`.
//!
//! The class library fetches frames in batches, and the top of the stack changes between two
//! fetches. The bottom of the stack does not change, so a walker measures its position from there.
//! Its `anchor` field holds the number of frames that it has yet to fetch, plus one.

use std::ops::ControlFlow;

use vm_dex::DexPc;
use vm_interp::api::{
    ClassNatives, Env, Method, Natives, Obj, ObjArray, Result, args, errors, natives,
};

use crate::invoke;
use crate::lang::stack_trace;

// The bits of a walker's mode, as `StackStreamFactory` defines them.
const CLASSES_ONLY: i64 = 0x2;
const SHOW_HIDDEN: i64 = 0x20;
const LIVE_VALUES: i64 = 0x100;

const NATIVES: &[ClassNatives] = natives! {
    "java/lang/StackStreamFactory" {
        "checkStackWalkModes" => check_modes,
    }
    "java/lang/StackStreamFactory$AbstractStackWalker" {
        "callStackWalk" => start,
        "fetchStackFrames" "(JJII[Ljava/lang/Object;)I" => fetch,
    }
    "java/lang/StackTraceElement" {
        "initStackTraceElement" => init_element,
    }
};

pub(crate) fn register(natives: &Natives) {
    natives.register(NATIVES);
}

/// Implements `StackStreamFactory.checkStackWalkModes`. Returns whether the class library and this
/// file agree on the bits of a mode. The constants are static fields, which live in the class's
/// mirror (its `java.lang.Class` object).
fn check_modes(env: Env) -> Result<bool> {
    let factory = env.boot_class("java/lang/StackStreamFactory")?;
    let mirror = factory.mirror(env)?;
    let modes = [
        ("FILL_CLASS_REFS_ONLY", CLASSES_ONLY),
        ("SHOW_HIDDEN_FRAMES", SHOW_HIDDEN),
        ("FILL_LIVE_STACK_FRAMES", LIVE_VALUES),
    ];
    Ok(modes
        .iter()
        .all(|&(name, bit)| i64::from(mirror.get_field(factory.field(name)).int()) == bit))
}

/// Returns the frames that a walker in this mode sees, outermost first.
fn frames(env: Env, mode: i64) -> Vec<(&'static Method, DexPc)> {
    let mut frames = Vec::new();
    env.walk_frames::<()>(|frame| {
        if !frame.is_entering()
            && (mode & SHOW_HIDDEN != 0 || !stack_trace::is_hidden(frame.method))
        {
            frames.push((frame.method, frame.pc.unwrap_or(0)));
        }
        ControlFlow::Continue(())
    });
    frames.reverse();
    frames
}

/// Implements `AbstractStackWalker.callStackWalk`. Leaves out the walker's own frames, and the next
/// `skipped` frames below them. It then fetches the first batch, and calls back into Java to run
/// the walk.
fn start<'e>(
    env: Env<'e>,
    walker: Obj<'e>,
    mode: i64,
    skipped: i32,
    count: i32,
    first: i32,
    buffer: ObjArray<'e>,
) -> Result<Option<Obj<'e>>> {
    if mode & LIVE_VALUES != 0 {
        return Err(env.throw(
            errors::UNSUPPORTED_OPERATION,
            "a dex frame has no locals or operands to show",
        ));
    }

    let is_own = |method: &Method| {
        method.class().is_boot_class("java/lang/StackWalker")
            || walker.is_instance_of(method.class()) && method.class() != env.well_known().object
    };
    let mut frames = frames(env, mode);
    while frames.pop_if(|(method, _)| is_own(method)).is_some() {}
    frames.truncate(frames.len().saturating_sub(skipped as usize));

    let end = fill(&mut frames, mode, count, first, buffer)?;
    let anchor = frames.len() as i64 + 1;
    let arguments = args![anchor, skipped, count, first, end];
    let result = walker.call("doStackWalk", "(JIIII)Ljava/lang/Object;", arguments)?;
    Ok(result.object())
}

/// Implements `AbstractStackWalker.fetchStackFrames`. Fetches the next batch, and returns the index
/// in `buffer` after its last frame.
fn fetch(
    env: Env,
    walker: Obj,
    mode: i64,
    anchor: i64,
    count: i32,
    first: i32,
    buffer: ObjArray,
) -> Result<i32> {
    let mut frames = frames(env, mode);
    frames.truncate((anchor as usize).wrapping_sub(1));
    let end = fill(&mut frames, mode, count, first, buffer)?;
    walker.set("anchor", frames.len() as i64 + 1);
    Ok(end)
}

/// Moves up to `count` of the innermost frames into `buffer`, starting at index `first`. Returns
/// the index after the last frame that it stored.
fn fill(
    frames: &mut Vec<(&'static Method, DexPc)>,
    mode: i64,
    count: i32,
    first: i32,
    buffer: ObjArray,
) -> Result<i32> {
    let mut end = first;
    for index in (first as usize..buffer.len()).take(count as usize) {
        let Some((method, pc)) = frames.pop() else {
            break;
        };
        if mode & CLASSES_ONLY != 0 {
            buffer.store(index, Some(method.class().mirror(buffer.object().env())?))?;
        } else if let Some(info) = buffer.get(index) {
            invoke::describe_method(member_of(info)?, method)?;
            info.set("bci", pc as i32);
        }
        end += 1;
    }
    Ok(end)
}

/// Returns the `MemberName` in which a `StackFrameInfo` records its method.
fn member_of(info: Obj) -> Result<Obj> {
    info.check_cast(info.env().boot_class("java/lang/StackFrameInfo")?)?;
    info.get("memberName")
        .object()
        .ok_or_else(|| info.env().throw_null_pointer())
}

/// Implements `StackTraceElement.initStackTraceElement`, which fills in an element from a
/// `StackFrameInfo`.
fn init_element(_: Env, element: Obj, info: Obj) -> Result<()> {
    stack_trace::describe(
        element,
        invoke::method_of(member_of(info)?)?,
        info.get("bci").int() as DexPc,
    )
}
