//! Places in code. Noting one is cheap; its file and line are looked up only when it is shown.

use std::borrow::Cow;
use std::fmt::{self, Display};
use std::ops::ControlFlow;

use smallvec::SmallVec;
use vm_dex::disassemble::printable;
use vm_dex::{AccessFlags, DexPc};
use vm_interp::{Env, Frame, Method};

/// How much of a stack is kept for an allocation or a lock: enough to get from inside the library to its caller.
pub const KEPT_FRAMES: usize = 16;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Site {
    pub method: &'static Method,
    pc: DexPc,
}

/// Innermost first.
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

    /// -2 in a native method, -1 if the method has no line numbers.
    pub fn line(self) -> i32 {
        self.method.line(self.pc)
    }

    /// `Main.f(Main.java:21)`, with `mark` before the line number.
    pub fn marked(self, mark: &str) -> String {
        let place = match self.method.is_native() {
            true => "Native Method".to_owned(),
            false => format!(
                "{}:{mark}{}",
                self.file().as_deref().unwrap_or("Unknown Source"),
                self.line()
            ),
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

/// Whether a stack trace would have the frame.
pub fn is_shown(frame: &Frame) -> bool {
    !frame.is_entering() && !frame.method.flags().contains(AccessFlags::HIDDEN)
}

/// The calling thread's innermost frames, up to `depth` of them.
pub fn current_stack<S: Default + Extend<Site>>(env: Env, depth: usize) -> S {
    let (mut stack, mut count) = (S::default(), 0);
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
