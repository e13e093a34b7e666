//! Sites and stacks. A *site* is a position in a method's bytecode. Recording one is cheap, because
//! its source file and line are looked up only when it is printed.

use std::borrow::Cow;
use std::fmt::{self, Display};
use std::ops::ControlFlow;

use smallvec::SmallVec;
use vm_dex::disassemble::printable;
use vm_dex::{AccessFlags, DexPc};
use vm_interp::api::{Env, Frame, Method};

/// How many frames are kept for an allocation or a lock. This is usually enough to get from inside
/// the class library to the program's own code.
pub const KEPT_FRAMES: usize = 16;

/// A position in a method's bytecode.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Site {
    pub method: &'static Method,
    pc: DexPc,
}

/// The sites of a thread's frames, innermost first.
pub type Stack = SmallVec<[Site; 1]>;

impl Site {
    pub fn of(frame: &Frame) -> Site {
        Site {
            method: frame.method,
            pc: frame.pc.unwrap_or(0),
        }
    }

    pub fn start_of(method: &'static Method) -> Site {
        Site { method, pc: 0 }
    }

    pub fn file(self) -> Option<Cow<'static, str>> {
        self.method.class().source_file().map(|file| file.to_str())
    }

    /// Returns the source line, or -2 in a native method, or -1 if the method has no line numbers.
    pub fn line(self) -> i32 {
        self.method.line(self.pc)
    }

    /// Formats the site like `Main.f(Main.java:21)`, with `mark` before the line number.
    pub fn marked(self, mark: &str) -> String {
        let place = if self.method.is_native() {
            "Native Method".to_owned()
        } else {
            let file = self.file();
            let file = file.as_deref().unwrap_or("Unknown Source");
            format!("{file}:{mark}{}", self.line())
        };
        printable(&format!(
            "{}.{}({place})",
            self.method.class(),
            self.method.name()
        ))
        .to_string()
    }
}

impl Display for Site {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.marked(""))
    }
}

/// Returns whether a Java stack trace would include the frame.
pub fn is_shown(frame: &Frame) -> bool {
    !frame.is_entering() && !frame.method.flags().contains(AccessFlags::HIDDEN)
}

/// Returns the sites of the calling thread's innermost frames, up to `depth` of them.
pub fn current_stack<S: Default + Extend<Site>>(env: Env, depth: usize) -> S {
    let mut stack = S::default();
    let mut count = 0;
    env.walk_frames(|frame| {
        if is_shown(frame) {
            stack.extend([Site::of(frame)]);
            count += 1;
        }
        if count < depth {
            ControlFlow::Continue(())
        } else {
            ControlFlow::Break(())
        }
    });
    stack
}
