//! Stalls and lock samples. A *stall* is one wait for a monitor that another thread holds. A
//! *sample* is a stall that was chosen at random to be logged, in Dalvik's format.

use std::fmt::{self, Display};
use std::num::NonZeroU64;
use std::ops::ControlFlow;
use std::time::Duration;

use vm_dex::disassemble::printable;
use vm_interp::api::{Env, Obj, ThreadId};

use crate::site::{Site, is_shown};

const MAIN_THREAD: ThreadId = 1;
/// The length to which Dalvik cuts each string in a sample's line.
const MAX_STRING_BYTES: usize = 32;

/// A finished wait for a monitor.
#[derive(Clone, Copy)]
pub struct Stall {
    pub wait: Duration,
    /// Where the thread waited.
    pub site: Site,
    /// Where the owner took the monitor. `None` if that was not recorded.
    pub owner_site: Option<Site>,
}

impl Stall {
    /// Describes the wait that the calling thread has just finished. Returns `None` if the thread
    /// has no Java frame to attribute it to.
    pub(super) fn ending_now(
        monitor: Obj,
        wait: Duration,
        owner_site: Option<Site>,
    ) -> Option<Stall> {
        // Native frames and the methods of `Object` (the only class without a superclass) are
        // skipped, so a thread that is returning from `Object.wait` is shown at its call of `wait`.
        let site = monitor.env().walk_frames(|frame| {
            let is_callers = is_shown(frame)
                && !frame.method.is_native()
                && frame.method.class().superclass().is_some();
            if is_callers {
                ControlFlow::Break(Site::of(frame))
            } else {
                ControlFlow::Continue(())
            }
        })?;
        Some(Stall {
            wait,
            site,
            owner_site,
        })
    }

    /// Decides whether to log this stall. A wait of `threshold_ms` or more is always sampled, and a
    /// shorter one with a probability in proportion to its length.
    pub fn sample(self, env: Env, process: &str, threshold_ms: NonZeroU64) -> Option<Sample> {
        let wait_ms = self.wait.as_millis() as u64;
        let percent = (100 * wait_ms / threshold_ms).min(100);
        let file_of = |site: Site| {
            site.file()
                .as_deref()
                .unwrap_or("no_method_file")
                .to_owned()
        };
        if fastrand::u64(..100) >= percent {
            return None;
        }
        Some(Sample {
            process: process.to_owned(),
            is_main_thread: env.thread().id() == MAIN_THREAD,
            thread: env.name_of(env.thread()),
            wait_ms,
            file: file_of(self.site),
            line: self.site.line(),
            owner_file: self.owner_site.map_or("no_method".to_owned(), file_of),
            owner_line: self.owner_site.map_or(0, Site::line),
            percent,
        })
    }
}

/// A stall that was chosen to be logged. Its `Display` form is the `dvm_lock_sample` line.
pub struct Sample {
    pub process: String,
    pub is_main_thread: bool,
    pub thread: String,
    pub wait_ms: u64,
    pub file: String,
    pub line: i32,
    pub owner_file: String,
    pub owner_line: i32,
    /// The probability, in percent, with which a wait of this length is sampled.
    pub percent: u64,
}

impl Display for Sample {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Sample {
            wait_ms,
            line,
            owner_line,
            percent,
            ..
        } = self;
        let owner_file = if self.owner_file == self.file {
            "-"
        } else {
            self.owner_file.as_str()
        };
        let [process, thread, file, owner_file] =
            [&self.process, &self.thread, &self.file, owner_file].map(cut);
        let main = u8::from(self.is_main_thread);
        writeln!(
            f,
            "dvm_lock_sample: [{process},{main},{thread},{wait_ms},{file},{line},\
             {owner_file},{owner_line},{percent}]"
        )
    }
}

/// Escapes control characters in `text`, and cuts it to [`MAX_STRING_BYTES`].
fn cut(text: &str) -> String {
    let mut text = printable(text).to_string();
    text.truncate(text.floor_char_boundary(MAX_STRING_BYTES));
    text
}

#[cfg(test)]
mod tests {
    use super::cut;

    #[test]
    fn a_name_stays_on_its_line_and_is_cut_between_characters() {
        assert_eq!(cut("a\nb"), "a\\u000ab");
        assert_eq!(cut(&"€".repeat(11)), "€".repeat(10));
    }
}
